"""Puts an image model to each of the benchmarks' tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE, batched
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Detections, ImageAnnotation, ImageRelations, Labeller, Vocabulary
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.formats.images import ImageSource
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.predicates import predicate_rows
from jaxvrd.metrics.causes import Errors
from jaxvrd.metrics.images import CUTS, image_errors, image_ranks
from jaxvrd.metrics.matching import LEAST_OVERLAP
from jaxvrd.relations.image.baseline import FrequencyBaseline
from jaxvrd.relations.image.ranking import PairScores, all_pairs
from jaxvrd.tasks.scoring import ImageVerdicts, Ranks, judge_image

IMAGES_A_ROUND = 64
_LEAST_JUDGED = 1e-30  # a score of 0 is no prediction
Example = tuple[ImageAnnotation, ImageSource, Detections | None]  # the last are the boxes of a file, if one is given


class Matches(NamedTuple):
    ranks: Ranks
    verdicts: ImageVerdicts  # on the `top` predictions at k=all, among the detections or else all the annotated objects


class ImageResult(NamedTuple):
    matches: Matches
    baseline: Matches | None  # the frequency baseline's, if there is a training split
    relations: ImageRelations  # of the detected objects if there are any, else of the annotated pairs
    named: np.ndarray  # for each end of each row, whether the model gives it its annotated class
    errors: Errors | None  # of those relations at k=1


@dataclass(frozen=True)
class ImageBenchmark:
    """With `detected`, the tasks on detections run too: on each example's own boxes, or else on the detector's."""

    detector: RelationDetector
    dataset: ImageDataset
    detected: bool = False
    diagnose: bool = False
    annotated_only: bool = False  # leave out the predicates that the dataset lacks, and spell the rest as it does

    @property
    def names_objects(self) -> bool:
        """Whether the model tells an object's class from its pixels."""
        predictor = self.detector.predictor
        return bool(predictor.features.encoder and predictor.model.NAMES_OBJECTS)

    def results(self, examples: Sequence[Example]) -> Iterator[ImageResult]:
        for batch in batched(examples, IMAGES_A_ROUND):
            scored = self._scores(*zip(*batch, strict=True))
            for row, (image, _, _) in enumerate(batch):
                yield self._result(image, {task: scores[row] for task, scores in scored.items()})

    def _scores(
        self, images: Sequence[ImageAnnotation], sources: Sequence[ImageSource], given: Sequence[Detections | None]
    ) -> dict[str, list[PairScores]]:
        """By task. `relationship` serves for `phrase` too."""
        score_pairs = self.detector.score_pairs
        annotated = [image.detections(self.dataset.vocabulary) for image in images]
        scored = {
            "predicate": score_pairs(sources, annotated, [image.pairs for image in images]),
            "predcls": score_pairs(sources, annotated, [all_pairs(len(scene)) for scene in annotated]),
        }
        if self.detected:
            scored["relationship"] = score_pairs(sources, given)
        if self.names_objects:
            scored["sgcls"] = scored["predcls"]
        elif self.detected:
            named = [
                _named(image.boxes, own.objects) for image, own in zip(images, scored["relationship"], strict=True)
            ]
            scored["sgcls"] = score_pairs(sources, named, [all_pairs(len(scene)) for scene in named])
        return scored

    def _result(self, image: ImageAnnotation, scored: dict[str, PairScores]) -> ImageResult:
        tasks = {task: self._comparable(scores) for task, scores in scored.items()}
        known, every = tasks["predicate"], tasks["predcls"]
        classes = Labeller(known.vocabulary.objects).number(known.objects.labels)
        named = (known.classes == classes[known.pairs]).ravel()
        tasks["predicate"] = replace(known, classes=classes[known.pairs], related=np.ones(len(known.pairs)))
        tasks["predcls"] = replace(every, classes=classes[every.pairs])

        truth, main = image.relations(self.dataset.vocabulary), tasks.get("relationship", tasks["predicate"])
        # The baseline takes its classes from the objects, so it cannot name them.
        counted = [task for task in tasks if not (task == "sgcls" and self.names_objects)]
        baseline = None
        if self._baseline:
            baseline = self._matches(truth, {task: self._by_frequency(tasks[task]) for task in counted})
        config = self.detector.config
        usual = config.per_pair in (None, 1) and config.top == max(CUTS)
        relations = main.best(1, max(CUTS)) if usual else self.detector.rank(main)
        errors = image_errors(truth, main.best(1, 0)) if self.diagnose else None
        return ImageResult(self._matches(truth, tasks), baseline, relations, named, errors)

    def _matches(self, truth: ImageRelations, tasks: dict[str, PairScores]) -> Matches:
        best = {task: _best_relations(task, scores) for task, scores in tasks.items()}
        ranks: Ranks = {}
        for task, by_k in best.items():
            for name in ("phrase", task) if task == "relationship" else (task,):
                ranks |= {f"{name}/{k}": image_ranks(truth, found, name == "phrase") for k, found in by_k.items()}
        scores, top = tasks.get("relationship", tasks["predcls"]), self.detector.config.top or 0
        if self.dataset.rare_triplets is not None:
            scores = self._of_annotated_classes(scores)
        return Matches(ranks, judge_image(self.dataset, truth, scores.best(0, top, _LEAST_JUDGED)))

    def _of_annotated_classes(self, scores: PairScores) -> PairScores:
        """HICO-DET ignores any other triplet, so none may take a place among an image's best."""
        vocabulary, known = scores.vocabulary, self.dataset.vocabulary
        # The last row of the table stands for every name that the dataset lacks.
        classes = np.minimum(Labeller(known.objects).number(vocabulary.objects), len(known.objects))[scores.classes]
        predicates = np.minimum(Labeller(known.predicates).number(vocabulary.predicates), len(known.predicates))
        is_class = self._is_class[classes[:, :1], predicates, classes[:, 1:]]
        return replace(scores, predicates=scores.predicates * is_class)

    @cached_property
    def _is_class(self) -> np.ndarray:
        """[C + 1, P + 1, C + 1]: whether a triplet is annotated in any split."""
        objects, predicates = len(self.dataset.vocabulary.objects), len(self.dataset.vocabulary.predicates)
        table = np.zeros((objects + 1, predicates + 1, objects + 1), bool)
        for image in chain.from_iterable(self.dataset.splits.values()):
            table[*image.triplets.T] = True
        return table

    def _comparable(self, scores: PairScores) -> PairScores:
        """The scores under the dataset's names."""
        vocabulary = self._in_truths_terms(scores.vocabulary)
        if not (self.annotated_only and self._columns):
            return replace(scores, vocabulary=vocabulary)
        predicates = scores.predicates[:, list(self._columns.values())]
        return replace(scores, vocabulary=replace(vocabulary, predicates=tuple(self._columns)), predicates=predicates)

    @cached_property
    def _columns(self) -> dict[str, int]:
        """Where the model reports each predicate of the dataset."""
        names = self.dataset.vocabulary.predicates
        rows = predicate_rows(names, self.detector.predictor.predicates).tolist()
        return {name: row for name, row in zip(names, rows, strict=True) if row != NONE}

    @cached_property
    def _baseline(self) -> FrequencyBaseline | None:
        dataset = self.dataset
        return FrequencyBaseline(dataset.vocabulary, dataset.training_triplets()) if "train" in dataset.splits else None

    def _by_frequency(self, scores: PairScores) -> PairScores:
        assert self._baseline
        return self._baseline(scores, self._in_truths_terms(Vocabulary(scores.objects.labels, ())).objects)

    def _in_truths_terms(self, vocabulary: Vocabulary) -> Vocabulary:
        return self.detector.predictor.classes.in_terms_of(vocabulary, self.dataset.vocabulary.objects)


def _named(boxes: np.ndarray, found: Detections) -> Detections:
    """Annotated boxes, each with the class and score of the detection on it whose score times IoU is highest."""
    overlaps = iou(boxes[:, None].astype(float), found.boxes)
    fits = np.where(overlaps >= LEAST_OVERLAP, overlaps * found.scores, 0)
    rows = np.flatnonzero(fits.any(1))
    best = fits[rows].argmax(1) if len(rows) else rows
    return Detections(boxes[rows], [found.labels[own] for own in best], found.scores[best])


def _best_relations(task: str, scores: PairScores) -> dict[str, ImageRelations]:
    """In `predicate` at k=1 every annotated row puts forward a predicate, as in Lu's code; at k=all each pair does."""
    distinct = scores
    if task == "predicate":
        distinct = scores.take(np.sort(np.unique(scores.pairs, axis=0, return_index=True)[1]))
    return {"k=1": scores.best(1, max(CUTS)), "k=all": distinct.best(0, max(CUTS))}
