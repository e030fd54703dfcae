"""Faster R-CNN (Ren et al., NeurIPS 2015): a proposal network and a box head on one feature map."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.geometry import nms
from jaxvrd.vision.backbones import BACKBONES, Backbone, FeatureMap
from jaxvrd.vision.boxes import PaddedDetections, anchors, clip, decode, encode, overlap, to_inclusive
from jaxvrd.vision.faster_rcnn.config import RcnnConfig
from jaxvrd.vision.regions import inside, roi_align

_DELTA_SCALE = (0.1, 0.1, 0.2, 0.2)  # the box head's targets are divided by these
_CANDIDATES_PER_PROPOSAL = 8  # how many of the best anchors enter non-maximum suppression
_PROPOSAL_NMS_IOU, _DETECTION_NMS_IOU = 0.7, 0.3
_POSITIVE_ANCHOR_IOU, _NEGATIVE_ANCHOR_IOU = 0.7, 0.3  # anchors between the two are not trained on
_POSITIVE_REGION_IOU = 0.5


class Targets(NamedTuple):
    boxes: Array  # [B, G, 4]
    classes: Array  # [B, G]
    mask: Array  # [B, G]


class FasterRcnn(nn.Module):
    """Takes uint8 images [B, H, W, 3] at the top left of their canvas, and their sizes [B, 2]."""

    config: RcnnConfig
    classes: int  # the background is one more, the last

    def setup(self) -> None:
        self.backbone = Backbone(*BACKBONES[self.config.backbone])
        small = nn.initializers.normal(0.01)
        per_cell = 3 * self.config.anchor_sizes
        self.proposal_hidden = nn.Conv(self.backbone.blocks[-1][-1], (3, 3))
        self.proposal_output = nn.Dense(5 * per_cell, kernel_init=small)
        self.head_hidden = [nn.Dense(self.config.width) for _ in range(2)]
        self.head_classes = nn.Dense(self.classes + 1, kernel_init=small)
        self.head_boxes = nn.Dense(4 * self.classes, kernel_init=small)

    def __call__(self, images: Array, sizes: Array) -> tuple[PaddedDetections, FeatureMap]:
        features = self.backbone(images, sizes)
        proposals, valid = jax.vmap(self._proposals)(*self._score_anchors(features), sizes)
        logits, deltas = self._head(features, proposals)
        scores = nn.softmax(logits)[..., :-1] * valid[..., None]
        boxes = jax.vmap(clip)(decode(deltas * jnp.array(_DELTA_SCALE), proposals[:, :, None]), sizes)
        return PaddedDetections(*jax.vmap(self._detections)(boxes, scores)), features

    def losses(self, images: Array, sizes: Array, targets: Targets, key: Array) -> dict[str, Array]:
        """The classification and box losses of the proposal network and of the box head."""
        anchor_keys, region_keys = (jax.random.split(half, len(images)) for half in jax.random.split(key))
        features = self.backbone(images, sizes)
        priors, objectness, shifts, usable = self._score_anchors(features)
        objectness_loss, anchor_loss = jax.vmap(_proposal_losses)(
            anchor_keys, priors, objectness, shifts, usable, targets
        )

        proposals, valid = jax.vmap(self._proposals)(
            priors, *jax.lax.stop_gradient((objectness, shifts)), usable, sizes
        )
        regions, classes, wanted, valid = jax.vmap(self._sample_regions)(region_keys, proposals, valid, targets)
        logits, deltas = self._head(features, regions)
        class_deltas = (deltas * jax.nn.one_hot(classes, self.classes)[..., None]).sum(-2)
        box_losses = optax.huber_loss(class_deltas, wanted).sum(-1) * (classes < self.classes)
        class_losses = optax.softmax_cross_entropy_with_integer_labels(logits, classes)
        return {
            "objectness": objectness_loss.mean(),
            "proposal_box": anchor_loss.mean(),
            "class": _mean(class_losses, valid),
            "box": _mean(box_losses, valid),
        }

    def _score_anchors(self, features: FeatureMap) -> tuple[Array, Array, Array, Array]:
        """The anchors, their objectness logits, their deltas, and whether each lies on the unpadded image."""
        batch, height, width, _ = features.values.shape
        sides = tuple(
            self.config.size * self.config.smallest_anchor * 2**step for step in range(self.config.anchor_sizes)
        )
        priors = anchors(height, width, self.backbone.stride, sides)
        hidden = nn.relu(self.proposal_hidden(_unit_scale(features.values)))
        output = self.proposal_output(hidden).reshape(batch, len(priors), 5)
        usable = inside(features.sizes, height, width).reshape(batch, -1).repeat(3 * len(sides), 1)
        return jnp.broadcast_to(priors, (batch, *priors.shape)), output[..., 0], output[..., 1:], usable

    @nn.nowrap
    def _proposals(
        self, priors: Array, objectness: Array, shifts: Array, usable: Array, size: Array
    ) -> tuple[Array, Array]:
        count = min(len(priors), _CANDIDATES_PER_PROPOSAL * self.config.proposals)
        scores, best = jax.lax.top_k(jnp.where(usable, objectness, -jnp.inf), count)
        boxes = clip(decode(shifts[best], priors[best]), size)
        kept = _suppress(boxes, scores, _PROPOSAL_NMS_IOU, self.config.proposals)
        return boxes[kept], kept != NONE

    @nn.nowrap
    def _sample_regions(self, key: Array, proposals: Array, valid: Array, targets: Targets) -> tuple[Array, ...]:
        """Draws regions to train on. Returns their boxes, classes and target deltas, and which are not padding."""
        boxes = jnp.concatenate([proposals, targets.boxes])
        valid = jnp.concatenate([valid, targets.mask])
        overlaps = overlap(boxes[:, None], targets.boxes) * targets.mask
        positive = overlaps.max(1) >= _POSITIVE_REGION_IOU
        rows, drawn = _sample(key, valid & positive, valid & ~positive, self.config.regions, share=0.25)
        nearest = overlaps.argmax(1)[rows]
        wanted = encode(targets.boxes[nearest], boxes[rows]) / jnp.array(_DELTA_SCALE)
        return boxes[rows], jnp.where(positive[rows], targets.classes[nearest], self.classes), wanted, drawn

    def _head(self, features: FeatureMap, regions: Array) -> tuple[Array, Array]:
        align = jax.vmap(lambda *image: roi_align(*image, bins=self.config.bins))
        hidden = align(_unit_scale(features.values), regions / self.backbone.stride, features.sizes)
        hidden = hidden.reshape(*regions.shape[:2], -1)
        for layer in self.head_hidden:
            hidden = nn.relu(layer(hidden))
        return self.head_classes(hidden), self.head_boxes(hidden).reshape(*regions.shape[:2], self.classes, 4)

    @nn.nowrap
    def _detections(self, boxes: Array, scores: Array) -> tuple[Array, Array, Array]:
        scores, best = jax.lax.top_k(scores.ravel(), min(scores.size, 10 * self.config.detections))
        boxes = boxes.reshape(-1, 4)[best]
        classes = best % self.classes
        kept = _suppress(boxes, scores, _DETECTION_NMS_IOU, self.config.detections, classes)
        return boxes[kept], classes[kept], jnp.where(kept != NONE, scores[kept], 0)


def _proposal_losses(
    key: Array, priors: Array, objectness: Array, shifts: Array, usable: Array, targets: Targets
) -> tuple[Array, Array]:
    overlaps = overlap(priors[:, None], targets.boxes) * targets.mask * usable[:, None]
    best_for_a_box = ((overlaps == overlaps.max(0)) & (overlaps > 0)).any(1)
    positive = best_for_a_box | (overlaps.max(1) >= _POSITIVE_ANCHOR_IOU)
    negative = usable & ~positive & (overlaps.max(1) < _NEGATIVE_ANCHOR_IOU)
    rows, drawn = _sample(key, positive, negative, count=256, share=0.5)
    wanted = encode(targets.boxes[overlaps.argmax(1)[rows]], priors[rows])
    classification = optax.sigmoid_binary_cross_entropy(objectness[rows], positive[rows])
    regression = 9 * optax.huber_loss(shifts[rows], wanted, delta=1 / 9).sum(-1)
    return _mean(classification, drawn), _mean(regression, drawn & positive[rows])


def _sample(key: Array, positive: Array, negative: Array, count: int, share: float) -> tuple[Array, Array]:
    """Draws `count` rows, with at most that share positive. Returns them and which are real."""
    count = min(count, len(positive))
    noise = jax.random.uniform(key, positive.shape)
    least = jax.lax.top_k(jnp.where(positive, noise, -1), max(int(count * share), 1))[0].min()
    priorities = jnp.where(negative, noise, -1)
    priorities = jnp.where(positive & (noise >= least), 1 + noise, priorities)
    priority, rows = jax.lax.top_k(priorities, count)
    return rows, priority >= 0


def _mean(values: Array, mask: Array) -> Array:
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)


def _suppress(boxes: Array, scores: Array, threshold: float, keep: int, classes: Array | None = None) -> Array:
    """Non-maximum suppression that also drops the boxes that are less than a pixel wide or high."""
    has_pixels = jnp.all(boxes[:, 2:] - boxes[:, :2] >= 1, 1)
    return nms(to_inclusive(boxes), jnp.where(has_pixels, scores, -jnp.inf), threshold, keep, classes)


def _unit_scale(values: Array) -> Array:
    """Scales each cell to a root mean square of 1. A new head learns badly from VGG's large, uneven values."""
    return values * jax.lax.rsqrt(jnp.square(values).mean(-1, keepdims=True) + 1e-2)
