"""The examples of retraining: the user's pairs, and made-up ones on which the model must stay as it was."""

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.pairs import MultiLabelTable
from jaxvrd.formats.saved_model import Metadata
from jaxvrd.relations.image.loss import RetrainingBatch

_REHEARSED_SHARE = 0.6  # of a batch
_SWAP_CHANCE = 0.3  # how often a rehearsed object takes any class, and a rehearsed pair another's layout


class TypicalPairs:
    """Variations on the related pairs that a model was saved with, so that its training data is not needed."""

    def __init__(self, start: Metadata) -> None:
        self._layouts = np.array(start.layouts, np.float32)
        self._classes = len(start.vocabulary.objects)
        self._typical = np.array(start.layout_classes, np.int32).reshape(-1, 2)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Rows [count, 3]: two classes and a layout."""
        layouts, others = rng.integers(len(self._layouts), size=(2, count))
        classes = rng.integers(self._classes, size=(count, 2))
        swapped = rng.random((count, 3)) < _SWAP_CHANCE
        if len(self._typical):
            classes = np.where(swapped[:, :2], classes, self._typical[layouts])
        return np.column_stack([classes, np.where(swapped[:, 2], others, layouts)])

    def make_up(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes [n, 2] and the boxes [n, 2, 4] of some rows."""
        return rows[:, :2], self._layouts[rows[:, 2]]


class RehearsalTable:
    """Mixes the user's pairs with made-up ones, to retrain an image model."""

    def __init__(self, dataset: ImageDataset, start: Metadata, features: np.ndarray | None, negatives: float) -> None:
        self._labelled = MultiLabelTable(dataset, features)
        self._negatives = negatives
        self._typical = TypicalPairs(start)
        self._share = _REHEARSED_SHARE if features is None else 0  # features cannot be made up

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws rows [count, 4]. The last column is 0 for a row of `MultiLabelTable`, and 1 for `TypicalPairs`."""
        rehearsed = int(self._share * count)
        labelled = self._labelled.sample(rng, count - rehearsed, self._negatives)
        rows = np.concatenate([labelled, self._typical.sample(rng, rehearsed)])
        return np.column_stack([rows, np.arange(len(rows)) >= len(labelled)])

    def load(self, rows: np.ndarray) -> RetrainingBatch:
        rehearsed = rows[:, 3] == 1
        pairs, labels = self._labelled.load(np.where(rehearsed[:, None], self._labelled.rows[0], rows[:, :3]))
        pairs.classes[rehearsed], pairs.boxes[rehearsed] = self._typical.make_up(rows[rehearsed])
        labels[rehearsed] = NONE
        return RetrainingBatch(pairs, labels, rehearsed)
