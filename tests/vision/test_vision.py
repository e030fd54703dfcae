import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxvrd.core.arrays import NONE, pad_to
from jaxvrd.core.geometry import nms
from jaxvrd.vision.backbones import Backbone
from jaxvrd.vision.boxes import anchors, decode, encode, to_inclusive
from jaxvrd.vision.detr.model import Detr, DetrConfig
from jaxvrd.vision.regions import pool_regions, roi_align

seeds = st.integers(0, 2**16)


def random_boxes(rng, count, low, high):
    corners = rng.uniform(low, high, (count, 2))
    return np.hstack([corners, corners + rng.uniform(0.2, high, (count, 2))]).astype(np.float32)


def bilinear(features, y, x):
    height, width, _ = features.shape
    if not (-1 <= y <= height and -1 <= x <= width):
        return 0 * features[0, 0]
    y, x = np.clip(y, 0, height - 1), np.clip(x, 0, width - 1)
    rows, columns = (
        ((int(at), 1 - at % 1), (min(int(at) + 1, size - 1), at % 1)) for at, size in ((y, height), (x, width))
    )
    return sum(a * b * features[row, column] for row, a in rows for column, b in columns)


@given(seeds)
def test_roi_align_equals_plain_sampling(seed):
    rng = np.random.default_rng(seed)
    features, boxes = rng.normal(size=(7, 9, 2)).astype(np.float32), random_boxes(rng, 3, -2, 8)
    steps = (np.arange(6) + 0.5) / 6
    samples = [
        [[bilinear(features, y1 + dy * (y2 - y1) - 0.5, x1 + dx * (x2 - x1) - 0.5) for dx in steps] for dy in steps]
        for x1, y1, x2, y2 in boxes
    ]
    wanted = np.reshape(samples, (3, 3, 2, 3, 2, 2)).mean((2, 4))
    np.testing.assert_allclose(roi_align(features, boxes, bins=3), wanted, atol=1e-4)
    pooled = jax.jit(pool_regions)(
        np.pad(features, ((0, 3), (0, 3), (0, 0)), constant_values=9)[None], boxes[None], np.array([[7, 9]])
    )
    np.testing.assert_allclose(pooled[0], roi_align(features, boxes).mean((1, 2)), atol=1e-4)


@given(seeds, st.sampled_from([0.1, 0.3, 0.7]))
def test_nms_equals_the_plain_loop(seed, threshold):
    rng = np.random.default_rng(seed)
    boxes, classes, scores = (
        random_boxes(rng, 24, 0, 30),
        rng.integers(2, size=24),
        rng.integers(6, size=24).astype(np.float32),
    )
    scores[rng.random(24) < 0.2] = -np.inf

    def iou(a, b):
        shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
        return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)

    kept = []
    for row in np.argsort(-scores, kind="stable"):
        if scores[row] > -np.inf and all(
            classes[row] != classes[other] or iou(boxes[row], boxes[other]) <= threshold for other in kept
        ):
            kept.append(row)
    assert nms(to_inclusive(boxes), scores, threshold, 16, classes).tolist() == (kept + [NONE] * 16)[:16]


def test_box_coding_and_anchors():
    assert encode(np.array([20.0, 0, 60, 10]), np.array([0.0, 0, 20, 10])).tolist() == pytest.approx(
        [1.5, 0, np.log(2), 0]
    )
    priors = anchors(2, 3, 16, (32.0,))
    assert priors.shape == (18, 4)
    assert priors[4].tolist() == [8, -8, 40, 24]
    boxes = random_boxes(np.random.default_rng(0), 18, 0, 50)
    np.testing.assert_allclose(decode(encode(boxes, priors), priors), boxes, atol=1e-3)


def outputs_alone_and_padded(model):
    picture, sizes = np.random.default_rng(0).integers(256, size=(1, 45, 70, 3), dtype=np.uint8), np.array([[45, 70]])
    shapes, rng = jax.eval_shape(model.init, jax.random.key(0), picture, sizes), np.random.default_rng(1)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype(np.float32), shapes)
    return (jax.jit(model.apply)(params, canvas, sizes) for canvas in (picture, pad_to(picture, (1, 128, 96))))


def test_padding_changes_no_backbone_feature():
    alone, padded = outputs_alone_and_padded(Backbone(((4, 4), (4,), (4,))))
    assert alone.values.any()
    np.testing.assert_allclose(padded.values[:, :11, :17], alone.values, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_padding_changes_nothing_in_isolated_detr():
    alone, padded = outputs_alone_and_padded(Detr(DetrConfig(3, (1, 1, 1, 1), 2, 16, 16, 2, 1, 4), isolated=True))
    np.testing.assert_allclose(padded.features.values[:, :2, :3], alone.features.values, atol=1e-3)
    np.testing.assert_allclose(padded.logits, alone.logits, atol=1e-3)
