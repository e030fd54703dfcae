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

_PAIRS_PER_DEVICE = 512
_CLASSES_TRIED = 3


# It runs as fast with less optimising, and compiles sooner.
@partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 1})
def _predict(
    model: SegmentModel, params: Params, table: ClassTable, word_vectors: Array | None, window: Window
) -> tuple[Array, Array | None, Array | None]:
    """Returns probabilities of predicates [B, P, predicates] and of classes [B, K, C], and embeddings [B, K, E].

    The last two are None if the model does not give them.
    """
    logits: Any = model.apply({"params": params[PREDICTOR]}, window_inputs(model, params, table, word_vectors, window))
    classes = None if logits.classes is None else nn.softmax(logits.classes)
    embeddings = None if logits.embeddings is None else logits.embeddings[:, CURRENT]
    return nn.sigmoid(logits.predicates).mean(0), classes, embeddings


class SegmentPredictor(Predictor[SegmentModel]):
    """Runs a trained video model. It can report only predicates that the model was trained on."""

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
        most_pairs = max(map(len, pairs.values()))
        padded_pairs = min(width * (width - 1), capacity(most_pairs, _PAIRS_PER_DEVICE))
        windows = stack([cut_window(clip, index, width, pad_to(pairs[index], [padded_pairs])) for index in pairs])
        words = np.array(self.metadata.word_vectors, np.float32) if self.metadata.word_vectors else None
        predict = partial(_predict, self.model, self.params, classes.table, words)
        batch_size = 1 if clip.is_excerpt else max(_PAIRS_PER_DEVICE // padded_pairs, 1)
        predicates, class_probabilities, embeddings = map_rows(predict, windows, batch_size)
        seen_rows = np.asarray(classes.table.seen_rows)
        results = []
        for row, segment in enumerate(segments):
            given = clip.classes[segment]
            if class_probabilities is None:
                likely, shares = given[:, None], np.ones((len(given), 1), np.float32)
            else:
                likely, shares = _likely_classes(given, seen_rows, class_probabilities[row, : len(given)])
            probabilities = np.asarray(predicates[row, : len(pairs[segment])])[:, self._columns]
            features = None if embeddings is None else np.asarray(embeddings[row, : len(given)])
            results.append(SegmentScores(probabilities, likely, shares, features))
        return results


def _likely_classes(given: np.ndarray, seen_rows: np.ndarray, probabilities: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each tracklet's likeliest classes and their probabilities. A class that training never saw stays as given."""
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :_CLASSES_TRIED]
    is_seen = (seen_rows[given] == given)[:, None]
    is_first = np.arange(best.shape[1]) == 0
    shares = np.where(is_seen, np.take_along_axis(probabilities, best, 1), is_first)
    return np.where(is_seen, best, given[:, None]), shares
