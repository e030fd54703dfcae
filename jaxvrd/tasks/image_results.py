"""Evaluates an image model on each task of the benchmarks."""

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
from jaxvrd.metrics.matching import MIN_OVERLAP
from jaxvrd.relations.image.baseline import FrequencyBaseline
from jaxvrd.relations.image.ranking import PairScores, all_pairs
from jaxvrd.tasks.scoring import ImageVerdicts, Ranks, judge_image

IMAGES_PER_ROUND = 64
_MIN_SCORE = 1e-30  # a score of 0 is no prediction
Example = tuple[ImageAnnotation, ImageSource, Detections | None]  # the detections come from the user's file


class Matches(NamedTuple):
    ranks: Ranks
    verdicts: ImageVerdicts  # on the `top` predictions at k=all, among the detections or else all the annotated objects


class ImageResult(NamedTuple):
    matches: Matches
    baseline: Matches | None  # the frequency baseline's, if there is a training split
    relations: ImageRelations  # of the detected objects if there are any, else of the annotated pairs
    correct_classes: np.ndarray  # for each row's subject and object, whether the model names its class correctly
    errors: Errors | None  # of those relations at k=1


@dataclass(frozen=True)
class ImageBenchmark:
    """Predicts the relations of images, and matches them with the annotations."""

    detector: RelationDetector
    dataset: ImageDataset
    detected: bool = False  # also run the tasks on detections: the example's if it has any, else the detector's
    diagnose: bool = False
    annotated_only: bool = False  # leave out the predicates that the dataset lacks, and spell the rest as it does

    @property
    def names_objects(self) -> bool:
        """Whether the model tells an object's class from its pixels."""
        predictor = self.detector.predictor
        return bool(predictor.features.encoder and predictor.model.NAMES_OBJECTS)

    def results(self, examples: Sequence[Example]) -> Iterator[ImageResult]:
        for batch in batched(examples, IMAGES_PER_ROUND):
            scored = self._scores(*zip(*batch, strict=True))
            for row, (image, _, _) in enumerate(batch):
                yield self._result(image, {task: scores[row] for task, scores in scored.items()})

    def _scores(
        self, images: Sequence[ImageAnnotation], sources: Sequence[ImageSource], given: Sequence[Detections | None]
    ) -> dict[str, list[PairScores]]:
        """Scores the images' pairs for each task. The scores of `relationship` serve for `phrase` too."""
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
            detected = zip(images, scored["relationship"], strict=True)
            named = [_with_detected_classes(image.boxes, scores.objects) for image, scores in detected]
            scored["sgcls"] = score_pairs(sources, named, [all_pairs(len(scene)) for scene in named])
        return scored

    def _result(self, image: ImageAnnotation, scored: dict[str, PairScores]) -> ImageResult:
        tasks = {task: self._with_dataset_names(scores) for task, scores in scored.items()}
        known = tasks["predicate"]
        classes = Labeller(known.vocabulary.objects).number(known.objects.labels)
        correct_classes = (known.classes == classes[known.pairs]).ravel()
        tasks["predicate"] = replace(known, classes=classes[known.pairs], related=np.ones(len(known.pairs)))
        tasks["predcls"] = replace(tasks["predcls"], classes=classes[tasks["predcls"].pairs])

        truth = image.relations(self.dataset.vocabulary)
        main = tasks.get("relationship", tasks["predicate"])
        # The baseline takes its classes from the objects, so it cannot name them.
        counted = [task for task in tasks if not (task == "sgcls" and self.names_objects)]
        baseline = None
        if self._baseline:
            baseline = self._matches(truth, {task: self._baseline_scores(tasks[task]) for task in counted})
        config = self.detector.config
        is_default = config.per_pair in (None, 1) and config.top == max(CUTS)
        relations = main.best(1, max(CUTS)) if is_default else self.detector.rank(main)
        errors = image_errors(truth, main.best(1, 0)) if self.diagnose else None
        return ImageResult(self._matches(truth, tasks), baseline, relations, correct_classes, errors)

    def _matches(self, truth: ImageRelations, tasks: dict[str, PairScores]) -> Matches:
        best = {task: _best_relations(task, scores) for task, scores in tasks.items()}
        ranks: Ranks = {}
        for task, by_k in best.items():
            for name in ("phrase", task) if task == "relationship" else (task,):
                ranks |= {f"{name}/{k}": image_ranks(truth, found, name == "phrase") for k, found in by_k.items()}
        scores = tasks.get("relationship", tasks["predcls"])
        top = self.detector.config.top or 0
        if self.dataset.rare_triplets is not None:
            scores = self._only_annotated_triplets(scores)
        return Matches(ranks, judge_image(self.dataset, truth, scores.best(0, top, _MIN_SCORE)))

    def _only_annotated_triplets(self, scores: PairScores) -> PairScores:
        """Zeroes the triplets that are annotated nowhere. HICO-DET ignores them, so they must not take a rank."""
        vocabulary, known = scores.vocabulary, self.dataset.vocabulary
        # The last row of the table stands for every name that the dataset lacks.
        classes = np.minimum(Labeller(known.objects).number(vocabulary.objects), len(known.objects))[scores.classes]
        predicates = np.minimum(Labeller(known.predicates).number(vocabulary.predicates), len(known.predicates))
        is_annotated = self._is_annotated[classes[:, :1], predicates, classes[:, 1:]]
        return replace(scores, predicates=scores.predicates * is_annotated)

    @cached_property
    def _is_annotated(self) -> np.ndarray:
        """[C + 1, P + 1, C + 1]: whether a triplet is annotated in any split."""
        objects, predicates = len(self.dataset.vocabulary.objects), len(self.dataset.vocabulary.predicates)
        table = np.zeros((objects + 1, predicates + 1, objects + 1), bool)
        for image in chain.from_iterable(self.dataset.splits.values()):
            table[*image.triplets.T] = True
        return table

    def _with_dataset_names(self, scores: PairScores) -> PairScores:
        """The scores under the dataset's names."""
        vocabulary = self._with_dataset_classes(scores.vocabulary)
        if not (self.annotated_only and self._predicate_columns):
            return replace(scores, vocabulary=vocabulary)
        vocabulary = replace(vocabulary, predicates=tuple(self._predicate_columns))
        columns = list(self._predicate_columns.values())
        return replace(scores, vocabulary=vocabulary, predicates=scores.predicates[:, columns])

    @cached_property
    def _predicate_columns(self) -> dict[str, int]:
        """Where the model reports each predicate of the dataset."""
        names = self.dataset.vocabulary.predicates
        rows = predicate_rows(names, self.detector.predictor.predicates).tolist()
        return {name: row for name, row in zip(names, rows, strict=True) if row != NONE}

    @cached_property
    def _baseline(self) -> FrequencyBaseline | None:
        dataset = self.dataset
        return FrequencyBaseline(dataset.vocabulary, dataset.training_triplets()) if "train" in dataset.splits else None

    def _baseline_scores(self, scores: PairScores) -> PairScores:
        assert self._baseline
        return self._baseline(scores, self._with_dataset_classes(Vocabulary(scores.objects.labels, ())).objects)

    def _with_dataset_classes(self, vocabulary: Vocabulary) -> Vocabulary:
        return self.detector.predictor.classes.in_terms_of(vocabulary, self.dataset.vocabulary.objects)


def _with_detected_classes(boxes: np.ndarray, found: Detections) -> Detections:
    """Annotated boxes, each with the class and score of the detection on it whose score times IoU is highest."""
    overlaps = iou(boxes[:, None].astype(float), found.boxes)
    fits = np.where(overlaps >= MIN_OVERLAP, overlaps * found.scores, 0)
    rows = np.flatnonzero(fits.any(1))
    best = fits[rows].argmax(1) if len(rows) else rows
    return Detections(boxes[rows], [found.labels[index] for index in best], found.scores[best])


def _best_relations(task: str, scores: PairScores) -> dict[str, ImageRelations]:
    """The best relations at k=1 and k=all. As in Lu's code, `predicate` at k=1 counts a pair once for each row."""
    distinct = scores
    if task == "predicate":
        distinct = scores.take(np.sort(np.unique(scores.pairs, axis=0, return_index=True)[1]))
    return {"k=1": scores.best(1, max(CUTS)), "k=all": distinct.best(0, max(CUTS))}
