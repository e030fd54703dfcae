"""A trained segment predictor."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxvrd.core.arrays import NONE, Array, Params, capacity, pad_to, stack
from jaxvrd.core.devices import map_rows
from jaxvrd.core.errors import require
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.predicates import predicate_rows
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.predictor import Predictor
from jaxvrd.relations.video.inputs import CURRENT, PREDICTOR, SegmentModel, Window, cut_window, window_inputs

_PAIRS_A_DEVICE = 512
_CLASSES_TRIED = 3


@partial(jax.jit, static_argnums=0)
def _predict(
    model: SegmentModel, params: Params, table: ClassTable, word_vectors: Array | None, window: Window
) -> tuple[Array, Array | None, Array | None]:
    """The predicates' probabilities [B, P, predicates]; and any of the classes' [B, K, C] and embeddings [B, K, E]."""
    logits: Any = model.apply({"params": params[PREDICTOR]}, window_inputs(model, params, table, word_vectors, window))
    classes = None if logits.classes is None else nn.softmax(logits.classes)
    embeddings = None if logits.embeddings is None else logits.embeddings[:, CURRENT]
    return nn.sigmoid(logits.predicates).mean(0), classes, embeddings


class SegmentPredictor(Predictor[SegmentModel]):
    """It can report only predicates that it was trained on."""

    def __init__(self, trained: TrainedModel[Any], named: Sequence[str] = (), **options: Any) -> None:
        super().__init__(trained, named, **options)
        rows = predicate_rows(self.active_predicates, self.metadata.vocabulary.predicates)
        unknown = ", ".join(np.compress(rows == NONE, self.predicates))
        require(not unknown, f"This video model was not trained on {unknown}. An image model takes any predicate.")
        self._columns = rows if named else slice(None)

    @property
    def feature_width(self) -> int:
        return self.model.embedding_width

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        self.require_width(clip.appearance)
        width = capacity(clip.classes.shape[1], 5)
        pairs = {segment: clip.pairs(segment) for segment in segments}
        rows = min(width * (width - 1), capacity(max(map(len, pairs.values())), _PAIRS_A_DEVICE))
        windows = stack([cut_window(clip, segment, width, pad_to(own, [rows])) for segment, own in pairs.items()])
        words = np.array(self.metadata.word_vectors, np.float32) if self.metadata.word_vectors else None
        predict = partial(_predict, self.model, self.params, classes.table, words)
        size = max(_PAIRS_A_DEVICE // rows, 1) if segments[1:] else 1
        predicates, probabilities, embeddings = map_rows(predict, windows, size)
        own_rows = np.asarray(classes.table.own)
        return [
            SegmentScores(
                np.asarray(predicates[row, : len(pairs[segment])])[:, self._columns],
                *_likely_classes(
                    clip.classes[segment], own_rows, None if probabilities is None else probabilities[row]
                ),
                None if embeddings is None else np.asarray(embeddings[row, : clip.classes.shape[1]]),
            )
            for row, segment in enumerate(segments)
        ]


def _likely_classes(given: np.ndarray, own: np.ndarray, probabilities: Any) -> tuple[np.ndarray, np.ndarray]:
    """A model may reconsider the classes that it was trained on. Any other keeps its name."""
    if probabilities is None:
        return given[:, None], np.ones((len(given), 1), np.float32)
    best = np.argsort(-probabilities[: len(given)], axis=1, kind="stable")[:, :_CLASSES_TRIED]
    seen = (own[given] == given)[:, None]
    shares = np.where(seen, np.take_along_axis(probabilities[: len(given)], best, 1), np.arange(best.shape[1]) == 0)
    return np.where(seen, best, given[:, None]), shares
