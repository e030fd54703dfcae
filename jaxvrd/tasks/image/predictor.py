"""A trained image model, ready to predict and to answer questions about its classes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxvrd.devices import map_rows, on_local_devices
from jaxvrd.errors import require
from jaxvrd.records import Detections, ImageRelations
from jaxvrd.relations.image.inputs import Pairs
from jaxvrd.relations.image.ranking import all_pairs, best_relations
from jaxvrd.tasks.contract import Trained
from jaxvrd.tasks.image.network import Network
from jaxvrd.tasks.knowledge import ClassNames, trained_embedding

_PAIRS_A_DEVICE = 1024
_PAIRS_A_ROUND = 16 * _PAIRS_A_DEVICE


class PairScores(NamedTuple):
    logits: np.ndarray  # [n, predicates + 1]
    classes: np.ndarray  # [n, 2], in the predictor's vocabulary

    @property
    def probabilities(self) -> np.ndarray:
        """[n, predicates]. What they leave of 1 is the chance of no relation."""
        return _softmax(self.logits)[:, :-1]

    @property
    def given_related(self) -> np.ndarray:
        return _softmax(self.logits[:, :-1])


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


class ImagePredictor:
    def __init__(self, trained: Trained) -> None:
        self.trained = trained
        self.names = ClassNames(trained.card)
        self.network = Network(trained.config, trained.card.vocabulary)
        self._params = on_local_devices(trained.params)
        self._predict = jax.jit(self.network.predict)

    def score_pairs(self, scenes: Sequence[Detections], pairs: Sequence[np.ndarray]) -> Iterator[PairScores]:
        """For each scene, the scores of its listed pairs [n, 2]. Small scenes share a batch."""
        start, waiting = 0, 0
        for end, own in enumerate(pairs, 1):
            waiting += len(own)
            if waiting >= _PAIRS_A_ROUND or end == len(pairs):
                yield from self._score_together(scenes[start:end], pairs[start:end])
                start, waiting = end, 0

    def relate(self, scene: Detections, top: int = 100, each: int | None = 1) -> ImageRelations:
        """A scene's best relations, each scored by its two detections times its predicate's probability."""
        pairs = all_pairs(len(scene))
        scored = next(self.score_pairs([scene], [pairs]))
        scores = scored.probabilities * scene.scores[pairs].prod(1, keepdims=True)
        return best_relations(self.names.vocabulary, scored.classes, scene.boxes[pairs], scores, each, top)

    def nearest_classes(self, name: str, count: int = 5) -> list[tuple[str, float]]:
        """The seen classes nearest to any class in the graph's embedding, with their cosines."""
        card, index = self.trained.card, self.names.number([name])[0]
        embedding = trained_embedding(self.trained.params, card.vocabulary)
        require(embedding is not None, "This model was trained without a graph, so its classes have no neighbours.")
        entities, table = np.asarray(embedding.entities), self.names.table  # type: ignore[union-attr]
        vector = entities[table.own[index]] if table.own[index] >= 0 else table.relatives[index] @ entities
        require(vector.any(), f"{name!r} is neither among the model's classes nor placed by WordNet.")
        cosines = entities @ vector / np.linalg.norm(vector)
        rows = [row for row in np.argsort(-cosines) if card.ontology.seen[row] and row != index]
        return [(card.vocabulary.objects[row], float(cosines[row])) for row in rows[:count]]

    def likely_predicates(self, subject: str, object: str, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest predicates between two classes, seen or not, over the layouts that could relate them."""
        require(
            self.trained.config.appearance == "none", "This model predicts from pixels; class names are not enough."
        )
        boxes = np.array(self.trained.card.layouts, np.float64).reshape(-1, 4)
        scene = Detections(boxes, (subject, object) * (len(boxes) // 2), np.ones(len(boxes)))
        probabilities = next(self.score_pairs([scene], [np.arange(len(boxes)).reshape(-1, 2)])).probabilities
        totals = (probabilities * probabilities.sum(1, keepdims=True) ** 3).sum(0)  # favours the layouts that suit them
        return [
            (self.names.vocabulary.predicates[p], float(totals[p] / totals.sum())) for p in np.argsort(-totals)[:count]
        ]

    def _score_together(self, scenes: Sequence[Detections], pairs: Sequence[np.ndarray]) -> Iterator[PairScores]:
        classes = self.names.number(label for scene in scenes for label in scene.labels)
        boxes = np.concatenate([scene.boxes for scene in scenes]).astype(np.float32)
        firsts = np.cumsum([0, *map(len, scenes)])
        rows = np.concatenate([own + first for own, first in zip(pairs, firsts, strict=False)])
        logits, named = np.zeros((len(rows), len(self.names.vocabulary.predicates) + 1), np.float32), classes[rows]
        features = self._features(scenes) if len(rows) else None
        table = on_local_devices(self.names.table)
        for start in range(0, len(rows), _PAIRS_A_ROUND):
            part = slice(start, start + _PAIRS_A_ROUND)
            batch = Pairs(classes[rows[part]], boxes[rows[part]], None if features is None else features[rows[part]])
            logits[part], named[part] = map_rows(
                lambda some: self._predict(self._params, table, some), batch, _PAIRS_A_DEVICE
            )
        bounds = np.cumsum([len(own) for own in pairs])[:-1]
        return map(PairScores, np.split(logits, bounds), np.split(named, bounds))

    def _features(self, scenes: Sequence[Detections]) -> np.ndarray | None:
        if self.trained.config.appearance == "none":
            return None
        features = [scene.features for scene in scenes if len(scene)]
        widths = {None if own is None else own.shape[1] for own in features}
        width = self.trained.card.appearance_width
        require(widths == {width}, f"This model needs {width} appearance features for each box, as it had in training.")
        return np.concatenate(features)  # type: ignore[arg-type]
