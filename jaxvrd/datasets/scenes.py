"""Labelled scenes as the batches of a scene model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.datasets.labelling import Labelled
from jaxvrd.datasets.rehearsal import TypicalPairs
from jaxvrd.relations.scene.batches import Capacity, Scene, pad_scenes
from jaxvrd.relations.scene.loss import SceneBatch

PAIRS, PREDICATES = 16, 32  # of a scene, in one step
MAX_OBJECTS = 2 * PAIRS
_MIN_SHARE_WITH_PIXELS = 0.45  # of a batch, if some scenes have pixels
_ACTIONS_WEIGHT = 2  # of a picture that only names its actions, against one with boxes
_DROP_PIXELS_CHANCE = 0.15  # how often a scene loses its pixels, so that the model works without them too
_REHEARSED_SHARE = 0.5  # of a batch, in teaching


@dataclass(frozen=True, eq=False)
class SceneTable:
    """Makes batches of scenes. From each it samples pairs and predicates, and weighs them to stand for all."""

    examples: Sequence[Labelled]
    capacity: Capacity
    mirrored: np.ndarray | None = None  # [P], from `mirror_map`, if half the scenes are flipped
    typical: TypicalPairs | None = None  # for made-up scenes, on which a taught model must stay as it was

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Rows [count, 2]: an example, or NONE for a made-up one; and a seed."""
        examples = np.searchsorted(self._cumulative, rng.random(count))
        if self.typical:
            examples[: int(_REHEARSED_SHARE * count)] = NONE
        return np.column_stack([examples, rng.integers(2**31, size=count)])

    def load(self, rows: np.ndarray) -> SceneBatch:
        shape = len(rows), self.capacity.pairs, self.capacity.predicates
        scenes = []
        labels = np.full(shape, NONE, np.int8)
        weights = np.zeros(shape, np.float32)
        for row, (example, seed) in enumerate(rows):
            rng = np.random.default_rng(seed)
            if example == NONE:
                scenes.append(self._made_up(rng))
                weights[row] = 1
                continue
            scene, part_labels, part_weights = self._sample_part(self.examples[example], rng)
            scenes.append(scene)
            place = row, slice(len(scene.pairs)), slice(len(scene.predicates))
            labels[place], weights[place] = part_labels, part_weights
        return SceneBatch(pad_scenes(scenes, self.capacity), labels, weights, rows[:, 0] == NONE)

    def _sample_part(self, example: Labelled, rng: np.random.Generator) -> tuple[Scene, np.ndarray, np.ndarray]:
        """A scene that fits the capacity, with its labels and their weights."""
        rows, row_weights = _draw(rng, example.labels.max(1) > 0, self.capacity.pairs)
        labels = example.labels[rows]
        columns, column_weights = _draw(rng, labels.max(0) > 0, self.capacity.predicates)
        scene = example.scene.part(rows, columns).within(self.capacity.objects)
        labels = labels[:, columns]
        if scene.sight and rng.random() < _DROP_PIXELS_CHANCE:
            scene = scene._replace(sight=None)
        if self.mirrored is not None and rng.random() < 0.5:
            predicates = self.mirrored[scene.predicates]
            labels = np.where(predicates == NONE, NONE, labels)
            scene = scene.flipped()._replace(predicates=predicates.clip(0))
        return scene, labels, np.outer(row_weights, column_weights)

    def _made_up(self, rng: np.random.Generator) -> Scene:
        assert self.typical
        classes, boxes = self.typical.make_up(self.typical.sample(rng, self.capacity.pairs))
        pairs = np.arange(classes.size).reshape(-1, 2)
        predicates = np.arange(self.capacity.predicates)
        return Scene(boxes.reshape(-1, 4), np.ones(classes.size), classes.ravel(), pairs, predicates)

    @cached_property
    def _cumulative(self) -> np.ndarray:
        """The running sum of each example's chance of being drawn."""
        has_pixels = np.array([example.scene.sight is not None for example in self.examples])
        share = max(_MIN_SHARE_WITH_PIXELS, has_pixels.mean())
        weights = has_pixels * np.where([example.of_actions for example in self.examples], _ACTIONS_WEIGHT, 1)
        with_pixels = share * weights / max(weights.sum(), 1)
        without_pixels = (1 - share) * ~has_pixels / max((~has_pixels).sum(), 1)
        sums = np.cumsum(with_pixels + without_pixels)
        return sums / sums[-1]


def _draw(rng: np.random.Generator, positive: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws at most `most` rows, about three quarters of them `positive`. Also returns each row's weight."""
    if len(positive) <= most:
        return np.arange(len(positive)), np.ones(len(positive))
    positives, others = (rng.permutation(np.flatnonzero(mask)) for mask in (positive, ~positive))
    taken = min(len(positives), max(3 * most // 4, most - len(others)))
    weights = np.repeat([len(positives) / max(taken, 1), len(others) / max(most - taken, 1)], [taken, most - taken])
    return np.concatenate([positives[:taken], others[: most - taken]]), weights
