"""The examples of retraining: the user's pairs, and made-up ones on which the model must stay as it was."""

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.pairs import MultiLabelTable
from jaxvrd.formats.saved_model import Metadata
from jaxvrd.relations.image.loss import RetrainingBatch

_REHEARSED = 0.6  # of a batch
_SWAPPED = 0.3  # how often a rehearsed object takes any class, and a rehearsed pair another's layout


class RehearsalTable:
    """Rehearsed pairs are variations on the typical ones that the model was saved with, so its data is not needed."""

    def __init__(self, dataset: ImageDataset, start: Metadata, features: np.ndarray | None, negatives: float) -> None:
        self._own, self._negatives = MultiLabelTable(dataset, features), negatives
        self._layouts, self._classes = np.array(start.layouts, np.float32), len(start.vocabulary.objects)
        self._typical = np.array(start.layout_classes, np.int32).reshape(-1, 2)
        self._share = _REHEARSED if features is None else 0  # features cannot be made up

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Rows [count, 4]: those of `MultiLabelTable` and NONE, or two classes, any row of it, and a layout."""
        rehearsed = int(self._share * count)
        own = self._own.sample(rng, count - rehearsed, self._negatives)
        layouts, others = rng.integers(len(self._layouts), size=(2, rehearsed))
        classes, swapped = rng.integers(self._classes, size=(rehearsed, 2)), rng.random((rehearsed, 3)) < _SWAPPED
        if len(self._typical):
            classes = np.where(swapped[:, :2], classes, self._typical[layouts])
        made_up = np.column_stack([classes[:, 0], 0 * layouts, classes[:, 1], np.where(swapped[:, 2], others, layouts)])
        return np.concatenate([np.pad(own, ((0, 0), (0, 1)), constant_values=NONE), made_up])

    def load(self, rows: np.ndarray) -> RetrainingBatch:
        rehearsed = rows[:, 3] != NONE
        pairs, labels = self._own.load(np.where(rehearsed[:, None], self._own.rows[0], rows[:, :3]))
        pairs.classes[rehearsed], labels[rehearsed] = rows[rehearsed][:, [0, 2]], NONE
        pairs.boxes[rehearsed] = self._layouts[rows[rehearsed, 3]]
        return RetrainingBatch(pairs, labels, rehearsed)
