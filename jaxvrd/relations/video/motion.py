"""How tracklets move and change shape within one segment. Nothing depends on the frame's size or a track's length."""

import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.core.geometry import centre, iou, size
from jaxvrd.core.records import FRAMES
from jaxvrd.relations.layout import pair_layout
from jaxvrd.relations.video.features import length, pair_motion, scale, tracklet_motion

_FRAMES_PER_STEP = 3  # frames averaged into one step, which damps a detector's jitter
_END_FRAMES = FRAMES // 3  # frames averaged into a tube's start or end


def fill_out(tubes: Array, spans: Array) -> Array:
    """Continues tubes [..., 30, 4] past their spans by point reflection, which keeps their speed and their wobble."""
    first, last = spans[..., :1], jnp.maximum(spans[..., 1:] - 1, spans[..., :1])
    frames = jnp.arange(FRAMES)
    nearest = jnp.clip(frames, first, last)
    reflected = jnp.clip(2 * nearest - frames, first, last)
    pivot = jnp.take_along_axis(tubes, nearest[..., None], -2)
    source = jnp.take_along_axis(tubes, reflected[..., None], -2)
    middle = 2 * centre(pivot) - centre(source)
    half = (size(pivot) * (size(pivot) / size(source)) - 1) / 2
    return jnp.concatenate([middle - half, middle + half], -1)


def tracklet_features(tubes: Array) -> Array:
    """[..., 32]: a tube's shape, its motion, its wobble, and the motion of each side of its box."""
    mean_boxes = tubes.mean(-2)
    steps = _pool_steps(tubes)
    sides = jnp.tile(size(mean_boxes), 2)
    sizes = jnp.log(size(steps))
    aspects = sizes[..., :1] - sizes[..., 1:]
    return jnp.concatenate(
        [
            tracklet_motion(tubes, _whole_spans(tubes))[..., :-1],
            2 * aspects.mean(-2),
            _wobble(jnp.concatenate([centre(steps) / scale(mean_boxes)[..., None], sizes, aspects], -1)),
            0.7 * jnp.arcsinh(15 * _start_to_end(tubes) / sides),
            _log_scale((steps / sides[..., None, :]).std(-2), 0.003),
        ],
        -1,
    )


def edge_features(tubes: Array) -> Array:
    """[B, K, K, 33]: each tracklet's layout and motion against each other's. Motion they share may be the camera's."""
    mean_boxes = tubes.mean(-2)
    moved = centre(_start_to_end(tubes))
    unit = scale(mean_boxes)[:, :, None]
    against = (moved[:, :, None] - moved[:, None]) / unit
    return jnp.concatenate(
        [
            pair_layout(mean_boxes[:, :, None], mean_boxes[:, None]),
            jnp.arcsinh(8 * against),
            _log_scale(length(against), 0.01),
            jnp.arcsinh(8 * moved[:, None] / unit),
        ],
        -1,
    )


def pair_features(tubes: Array) -> Array:
    """[..., 108], from a subject's and an object's tubes [..., 2, 30, 4]."""
    return jnp.concatenate([pair_motion(tubes, _whole_spans(tubes)), _gaps(tubes), _joint_motion(tubes)], -1)


def _gaps(tubes: Array) -> Array:
    """[..., 17]: the room between two boxes, where each is heading, and which is larger."""
    mean_boxes = tubes.mean(-2)
    moved = centre(_start_to_end(tubes))
    subject, object_ = mean_boxes[..., 0, :], mean_boxes[..., 1, :]
    unit = jnp.sqrt(scale(subject) * scale(object_))
    smaller = size(mean_boxes).min(-2)
    gaps = mean_boxes[..., :2].max(-2) - mean_boxes[..., 2:].min(-2)
    headings = moved / (length(moved) + 0.03 * scale(mean_boxes))
    apart = (centre(subject) - centre(object_)) / unit
    return jnp.concatenate(
        [
            jnp.arcsinh(2 * gaps / smaller),
            jnp.arcsinh(3 * gaps / unit),
            0.6 * jnp.arcsinh(6 * (subject - object_) / jnp.tile(smaller, 2)),
            jnp.arcsinh(3 * (headings * apart[..., None, :]).sum(-1)),
            headings.reshape(*headings.shape[:-2], 4),
            jnp.arcsinh(6 * jnp.log(size(subject) / size(object_))),
            jnp.arcsinh(4 * jnp.log(scale(subject) / scale(object_))),
        ],
        -1,
    )


def _joint_motion(tubes: Array) -> Array:
    """[..., 25]: how a pair's layout varies from step to step, and whether the two move in time with each other."""
    steps = _pool_steps(tubes)
    scales = scale(tubes.mean(-2))[..., None]
    subject, object_ = steps[..., 0, :, :], steps[..., 1, :, :]
    apart = (centre(subject) - centre(object_)) / jnp.sqrt(scales.prod(-3))
    speeds = jnp.diff(centre(steps), axis=-2) / scales
    overlaps = iou(subject, object_)[..., None]
    return jnp.concatenate(
        [
            _wobble(jnp.concatenate([apart, jnp.log(size(subject) / size(object_))], -1)),
            _correlation(speeds),
            _correlation(speeds - speeds.mean(-2, keepdims=True)),
            _log_scale(length(apart).min(-2), 0.1),
            3 * overlaps.max(-2),
            3 * overlaps.min(-2),
            jnp.arcsinh(2 * apart[..., 0, :]),
            jnp.arcsinh(2 * apart[..., -1, :]),
            jnp.tanh(3 * apart).mean(-2),
        ],
        -1,
    )


def _wobble(series: Array) -> Array:
    """[..., 3 * F]: the mean speed, mean acceleration and spread of series [..., steps, F]."""
    speeds = jnp.diff(series, axis=-2)
    accelerations = series[..., 4:, :] - 2 * series[..., 2:-2, :] + series[..., :-4, :]
    return jnp.concatenate(
        [
            _log_scale(jnp.abs(speeds).mean(-2), 0.004),
            _log_scale(jnp.abs(accelerations).mean(-2), 0.008),
            _log_scale(series.std(-2), 0.005),
        ],
        -1,
    )


def _correlation(series: Array) -> Array:
    """[..., F]: the uncentred correlation of two series [..., 2, steps, F]."""
    return series.prod(-3).mean(-2) / (jnp.sqrt(jnp.square(series).mean(-2).prod(-2)) + 1e-5)


def _log_scale(amounts: Array, floor: float) -> Array:
    """Maps amounts to a log scale with a spread of about 1. Amounts below `floor` get almost the same value."""
    return 0.6 * jnp.log((amounts + floor) / (5 * floor))


def _pool_steps(tubes: Array) -> Array:
    return tubes.reshape(*tubes.shape[:-2], FRAMES // _FRAMES_PER_STEP, _FRAMES_PER_STEP, 4).mean(-2)


def _start_to_end(tubes: Array) -> Array:
    return tubes[..., -_END_FRAMES:, :].mean(-2) - tubes[..., :_END_FRAMES, :].mean(-2)


def _whole_spans(tubes: Array) -> Array:
    return jnp.broadcast_to(jnp.array([0, FRAMES]), (*tubes.shape[:-2], 2))
