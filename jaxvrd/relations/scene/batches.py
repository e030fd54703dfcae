"""One picture as a scene model's example, and several as a padded batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.relations.scene.inputs import Pixels, Scenes, Sight
from jaxvrd.relations.scene.names import CLASS_FITS, FITS


class Scene(NamedTuple):
    """N objects, n pairs of them and q predicates. Names are rows of a `NameTable`."""

    boxes: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]
    labels: np.ndarray  # [N]
    pairs: np.ndarray  # [n, 2]
    predicates: np.ndarray  # [q]
    sight: Sight | None = None
    class_fits: np.ndarray | None = None  # [n, 6], with a sight
    fits: np.ndarray | None = None  # [n, q, 7], with a sight

    @property
    def size(self) -> Sequence[float]:
        """The picture's width and height or, without a sight, as far as the boxes reach."""
        return self.sight.size if self.sight else self.boxes[:, 2:].max(0) + 1

    def part(self, rows: np.ndarray, columns: np.ndarray) -> "Scene":
        """Keeps only these rows of its pairs, and these columns of its predicates."""
        scene = self._replace(pairs=self.pairs[rows], predicates=self.predicates[columns])
        if self.class_fits is None or self.fits is None:
            return scene
        return scene._replace(class_fits=self.class_fits[rows], fits=self.fits[rows[:, None], columns])

    def within(self, most: int) -> "Scene":
        """Keeps at most this many objects: first those that are in a pair, and then others of their classes."""
        if len(self.boxes) <= most:
            return self
        paired = np.isin(np.arange(len(self.boxes)), self.pairs)
        rivals = np.isin(self.labels, self.labels[paired])
        rows = np.sort(np.lexsort((~rivals, ~paired))[:most])
        sight = self.sight
        if sight:
            sight = sight._replace(vectors=sight.vectors[np.append(0, 1 + rows)], close=sight.close[rows])
        objects = {name: getattr(self, name)[rows] for name in ("boxes", "scores", "labels")}
        return self._replace(**objects, pairs=np.searchsorted(rows, self.pairs), sight=sight)

    def flipped(self) -> "Scene":
        """Mirrors the scene from left to right. The patches change places, but their vectors stay the same."""
        right = self.size[0] - 1
        boxes = np.column_stack(
            [right - self.boxes[:, 2], self.boxes[:, 1], right - self.boxes[:, 0], self.boxes[:, 3]]
        )
        sight = self.sight
        if sight and sight.patches is not None:
            sight = sight._replace(patches=sight.patches[:, ::-1])
        return self._replace(boxes=boxes, sight=sight)


class Capacity(NamedTuple):
    """The sizes of a batch."""

    objects: int
    pairs: int
    predicates: int
    grid: Sequence[int]  # the encoder's rows, columns and width
    patches: bool  # whether the model reads them


def pad_scenes(scenes: Sequence[Scene], capacity: Capacity) -> Scenes:
    """The scenes as one batch."""
    count = len(scenes)
    objects, pairs, predicates = capacity.objects, capacity.pairs, capacity.predicates
    width = capacity.grid[-1]
    pixels = Pixels(
        seen=np.zeros(count, bool),
        patches=np.zeros((count, *capacity.grid), np.float16) if capacity.patches else None,
        picture=np.zeros((count, width), np.float32),
        regions=np.zeros((count, objects, width), np.float32),
        close=np.zeros((count, objects), bool),
        class_fits=np.zeros((count, pairs, CLASS_FITS), np.float16),
        fits=np.zeros((count, pairs, predicates, FITS), np.float16),
    )
    batch = Scenes(
        size=np.ones((count, 2), np.float32),
        boxes=np.zeros((count, objects, 4), np.float32),
        scores=np.zeros((count, objects), np.float32),
        labels=np.zeros((count, objects), np.int32),
        mask=np.zeros((count, objects), bool),
        pairs=np.zeros((count, pairs, 2), np.int32),
        pair_mask=np.zeros((count, pairs), bool),
        predicates=np.zeros((count, predicates), np.int32),
        pixels=pixels,
    )
    for row, scene in enumerate(scenes):
        _copy_scene(batch, row, scene)
    return batch


def _copy_scene(batch: Any, row: int, scene: Scene) -> None:
    """Writes a scene into one row of a `Scenes` of NumPy arrays."""
    objects, pairs, predicates = len(scene.boxes), len(scene.pairs), len(scene.predicates)
    batch.size[row] = scene.size
    batch.boxes[row, :objects] = scene.boxes
    batch.scores[row, :objects] = scene.scores
    batch.labels[row, :objects] = scene.labels
    batch.mask[row, :objects] = True
    batch.pairs[row, :pairs] = scene.pairs
    batch.pair_mask[row, :pairs] = True
    batch.predicates[row, :predicates] = scene.predicates
    if scene.sight is None:
        return
    pixels = batch.pixels
    pixels.seen[row] = True
    pixels.picture[row] = scene.sight.vectors[0]
    pixels.regions[row, :objects] = scene.sight.vectors[1:]
    pixels.close[row, :objects] = scene.sight.close
    pixels.class_fits[row, :pairs] = scene.class_fits
    pixels.fits[row, :pairs, :predicates] = scene.fits
    if pixels.patches is not None:
        pixels.patches[row] = scene.sight.patches
