"""Position, size and motion of a subject's tracklet against an object's. Nothing depends on the frame's size."""

import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.core.geometry import area, centre, size, viou
from jaxvrd.core.records import FRAMES, STRIDE
from jaxvrd.relations.layout import box_offsets, pair_layout
from jaxvrd.relations.video.inputs import CURRENT, Window, rows_of


def pair_rows(window: Window, segment: int) -> tuple[Array, Array]:
    """The places [B, P, 2] of the pairs' tracks in one of the three segments, and whether both are there [B, P]."""
    same = rows_of(window.track[:, CURRENT], window.pairs)[..., None] == window.track[:, segment, None, None]
    return same.argmax(-1), same.any(-1).all(-1)


def pair_tubes(window: Window, segment: int = CURRENT) -> tuple[Array, Array, Array]:
    """The pairs' boxes [B, P, 2, 30, 4] and spans in one of the three segments, and whether both tracks are there."""
    rows, present = pair_rows(window, segment)
    return rows_of(window.boxes[:, segment], rows), rows_of(window.spans[:, segment], rows), present


def relativity(tubes: Array) -> Array:
    """[..., 12]: the subject's offsets at the start, at the end, and their difference (Shang et al., 2017)."""
    start, end = (box_offsets(tubes[..., 0, frame, :], tubes[..., 1, frame, :]) for frame in (0, -1))
    return jnp.concatenate([start, end, end - start], -1)


def length(vectors: Array) -> Array:
    return jnp.sqrt(jnp.square(vectors).sum(-1, keepdims=True) + 1e-12)


def scale(boxes: Array) -> Array:
    """[..., 1]: the side of a square of each box's area."""
    return jnp.sqrt(area(boxes))[..., None]


def tracklet_motion(tubes: Array, spans: Array) -> Array:
    """[..., 9]: how a tracklet [..., 30, 4] moves and grows, relative to its size."""
    mean_boxes = tubes.mean(-2)
    pace = FRAMES / jnp.maximum(spans[..., 1:] - spans[..., :1], 1)  # scales a short tracklet's motion to a segment
    moved = (centre(tubes[..., -1, :]) - centre(tubes[..., 0, :])) * pace / scale(mean_boxes)
    halves = (
        (centre(tubes[..., STRIDE:, :].mean(-2)) - centre(tubes[..., :STRIDE, :].mean(-2))) * pace / scale(mean_boxes)
    )
    grown = jnp.log(size(tubes[..., -1, :]) / size(tubes[..., 0, :]))
    speeds = [jnp.log(length(shift) + 0.02) + 2 for shift in (moved, halves)]
    return jnp.concatenate([jnp.arcsinh(4 * moved), jnp.arcsinh(8 * halves), *speeds, 3 * grown, pace - 1], -1)


def pair_motion(tubes: Array, spans: Array) -> Array:
    """Describes the layout and motion of a pair's tubes [..., 2, 30, 4] by coordinates, lengths and angles."""
    mean_boxes = tubes.mean(-2)
    first, last = tubes[..., 0, :], tubes[..., -1, :]
    unit = scale(mean_boxes).mean(-2)

    def apart(boxes: Array) -> Array:
        return (centre(boxes[..., 0, :]) - centre(boxes[..., 1, :])) / unit

    def cosine(a: Array, b: Array) -> Array:
        return (a * b).sum(-1, keepdims=True) / ((length(a) + 0.02) * (length(b) + 0.02))

    moved = (centre(last) - centre(first)) / unit[..., None, :]
    subject, object_ = moved[..., 0, :], moved[..., 1, :]
    lengths = [
        jnp.log(length(vector) + 0.02) + 1 for vector in (subject, object_, subject - object_, apart(mean_boxes))
    ]
    return jnp.concatenate(
        [
            pair_layout(mean_boxes[..., 0, :], mean_boxes[..., 1, :]),
            tracklet_motion(tubes, spans).reshape(*unit.shape[:-1], -1),
            jnp.arcsinh(2 * apart(mean_boxes)),
            jnp.arcsinh(4 * (apart(last) - apart(first))),
            jnp.arcsinh(4 * (length(apart(last)) - length(apart(first)))),
            jnp.log((length(apart(last)) + 0.05) / (length(apart(first)) + 0.05)),
            jnp.log(scale(mean_boxes)[..., 0, :] / scale(mean_boxes)[..., 1, :]) * 2,
            2 * viou(tubes[..., 0, :, :], tubes[..., 1, :, :])[..., None],
            *lengths,
            lengths[0] - lengths[1],
            cosine(subject, object_),
            cosine(subject, apart(first)),
            cosine(object_, apart(first)),
            jnp.arcsinh(4 * subject),
            jnp.arcsinh(4 * object_),
        ],
        -1,
    )
