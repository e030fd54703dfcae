"""A model's relations for each image of a split, matched with the annotations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.console import tracked
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.metrics import image_ranks
from jaxvrd.metrics.images import CUTS
from jaxvrd.records import Detections, ImageAnnotation, ImageRelations, Labeller, Vocabulary
from jaxvrd.relations.image.ranking import FrequencyBaseline, all_pairs, best_relations
from jaxvrd.tasks.image.predictor import ImagePredictor
from jaxvrd.tasks.image.scoring import Ranks


class Outcome(NamedTuple):
    ranks: Ranks
    baseline: Ranks  # the frequency baseline's; empty without a training split
    relations: ImageRelations  # the best at k=1: of the detected pairs if there are detections, else of the annotated
    named: np.ndarray  # for each end of each row, whether the model gives it its annotated class


class _Candidates(NamedTuple):
    vocabulary: Vocabulary
    scene: Detections
    pairs: np.ndarray  # [n, 2]
    classes: np.ndarray  # [n, 2]
    chances: np.ndarray  # [n, predicates]

    def best(self, each: int | None, rows: slice | np.ndarray = slice(None)) -> ImageRelations:
        pairs = self.pairs[rows]
        scores = self.chances[rows] * self.scene.scores[pairs].prod(1, keepdims=True)
        return best_relations(self.vocabulary, self.classes[rows], self.scene.boxes[pairs], scores, each, max(CUTS))


def score_images(
    predictor: ImagePredictor,
    dataset: ImageDataset,
    images: Sequence[ImageAnnotation],
    annotated: Sequence[Detections],
    detected: Sequence[Detections] = (),
) -> Iterator[Outcome]:
    names, every_pair = predictor.names, [all_pairs(len(scene)) for scene in detected]
    baseline = FrequencyBaseline(dataset.vocabulary, dataset.training_triplets()) if "train" in dataset.splits else None
    given_scores = predictor.score_pairs(annotated, [image.pairs for image in images])
    found_scores = predictor.score_pairs(detected, every_pair)

    def by_frequency(own: _Candidates, baseline: FrequencyBaseline) -> _Candidates:
        labeller = Labeller(dataset.vocabulary.objects)
        classes = labeller.number(own.scene.labels)[own.pairs]
        vocabulary = Vocabulary(tuple(labeller.names), dataset.vocabulary.predicates)
        return _Candidates(vocabulary, own.scene, own.pairs, classes, baseline(classes))

    for index, image in tracked(enumerate(images), "evaluating", len(images)):
        truth, scores = image.relations(dataset.vocabulary), next(given_scores)
        classes = names.number(annotated[index].labels)[image.pairs]
        named = (scores.classes == classes).ravel()
        candidates = [_Candidates(names.vocabulary, annotated[index], image.pairs, classes, scores.given_related)]
        if detected:
            scores = next(found_scores)
            candidates.append(
                _Candidates(names.vocabulary, detected[index], every_pair[index], scores.classes, scores.probabilities)
            )
        plain = _ranks(truth, *(by_frequency(own, baseline) for own in candidates)) if baseline else {}
        yield Outcome(_ranks(truth, *candidates), plain, candidates[-1].best(1), named)


def _ranks(truth: ImageRelations, given: _Candidates, found: _Candidates | None = None) -> Ranks:
    """At k=1 every annotated row puts forward a predicate, as in Lu's code; at k=all each distinct pair does."""
    distinct = np.sort(np.unique(given.pairs, axis=0, return_index=True)[1])
    ranks = {
        "predicate/k=1": image_ranks(truth, given.best(1)),
        "predicate/k=all": image_ranks(truth, given.best(None, distinct)),
    }
    ranked = {"k=1": found.best(1), "k=all": found.best(None)} if found else {}
    for task in ("phrase", "relationship"):
        ranks |= {f"{task}/{k}": image_ranks(truth, best, task == "phrase") for k, best in ranked.items()}
    return ranks
