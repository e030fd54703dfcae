"""Labels the pairs of a picture's objects: its annotated ones, or a detector's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import ImageAnnotation
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.knowledge.telling import informativeness
from jaxvrd.metrics.matching import MIN_OVERLAP
from jaxvrd.relations.scene.batches import Scene
from jaxvrd.relations.scene.loss import CANDIDATE
from jaxvrd.relations.scopes import ScopeTable


class Labelled(NamedTuple):
    """A scene with its labels [n, q]: 1, 0, CANDIDATE, or NONE if not judged."""

    name: str
    scene: Scene
    labels: np.ndarray
    of_actions: bool  # whether its picture only names its actions


class Objects(NamedTuple):
    boxes: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]
    classes: np.ndarray  # [N], in the dataset's vocabulary


class Labelling:
    """Labels pairs of objects. A predicate that a pair lacks is false only within its image's scope.

    Args:
        dataset: its scopes say what was judged.
        animate: [classes], whether each is a person or an animal.
        all_predicates: give every scene all the predicates, and not only those of its scope.
    """

    def __init__(self, dataset: ImageDataset, animate: np.ndarray, all_predicates: bool = False) -> None:
        classes, predicates = len(dataset.vocabulary.objects), len(dataset.vocabulary.predicates)
        self._scopes = ScopeTable.of(dataset.scopes, np.arange(classes), predicates)
        self._animate, self._all_predicates = animate, all_predicates
        self._has_examples = np.zeros((classes, predicates, classes), bool)
        for image in dataset.split("train"):
            if image.actions is not None:
                self._has_examples[*image.actions.T] = True
        self._is_state = np.array([informativeness(name) < 1 for name in dataset.vocabulary.predicates])

    def annotated(self, image: ImageAnnotation, bystanders: Sequence[ImageAnnotation] = ()) -> Labelled:
        """Labels the annotated objects. The last object of each of the `bystanders` is added, with no relation."""
        boxes = np.concatenate([image.boxes, *(other.boxes[-1:] for other in bystanders)])
        classes = np.concatenate([image.classes, *(other.classes[-1:] for other in bystanders)])
        objects = Objects(boxes, np.ones(len(boxes)), classes)
        pairs = _pairs_of(np.asarray(self._scopes.subjects)[classes, image.source])
        labels = self._default_labels(image, len(pairs))
        places = np.full((len(boxes), len(boxes)), NONE)
        places[*pairs.T] = np.arange(len(pairs))
        for value, rows in ((0, image.refuted), (1, image.rows)):
            found = places[rows[:, 0], rows[:, 2]]
            labels[found[found != NONE], rows[found != NONE, 1]] = value
        return self._labelled(image, objects, pairs, labels)

    def matched(self, image: ImageAnnotation, objects: Objects, subjects: np.ndarray | None = None) -> Labelled:
        """Labels other boxes than the annotated ones. Each row goes to the pair that overlaps it most.

        `subjects` [N] are by default the objects that lie on the subject of a row.
        """
        overlaps = _overlaps(objects, image.boxes, image.classes)
        if subjects is None:
            subjects = overlaps[:, image.rows[:, 0]].max(1, initial=0) >= MIN_OVERLAP
        pairs = _pairs_of(subjects)
        labels = self._default_labels(image, len(pairs))
        for subject, predicate, object_ in image.rows:
            both = np.minimum(overlaps[pairs[:, 0], subject], overlaps[pairs[:, 1], object_])
            if both.max(initial=0) >= MIN_OVERLAP:
                labels[both.argmax(), predicate] = 1
        return self._labelled(image, objects, pairs, labels)

    def of_bystanders(self, image: ImageAnnotation, objects: Objects, subjects: np.ndarray, boxed: Objects) -> Labelled:
        """Labels negatives: overlapping pairs whose subject is a thing, or a false detection that is not in `boxed`.

        Only `subjects` [N] are used. An action stays unjudged if another dataset allows it for such a subject.
        """
        same = _overlaps(objects, boxed.boxes, boxed.classes) >= MIN_OVERLAP
        could_act = same.any(1) & self._animate[objects.classes]
        pairs = _pairs_of(subjects & ~could_act)
        pairs = pairs[iou(*objects.boxes[pairs.T]) > 0]
        classes = objects.classes[pairs[:, 0]]
        in_scope = np.asarray(self._scopes.subjects)[classes, image.source]
        labels = self._default_labels(image, len(pairs))
        labels[self._scopes.for_subjects(classes) & ~in_scope[:, None]] = NONE
        return self._labelled(image, objects, pairs, labels)

    def of_actions(self, image: ImageAnnotation, objects: Objects, subjects: np.ndarray) -> Labelled:
        """Labels a picture that only names its actions. `subjects` [N] are the objects whose score is high enough."""
        assert image.actions is not None
        subjects = subjects & self._has_examples[objects.classes].any((1, 2))
        if len(image.boxes):
            subjects &= iou(objects.boxes, image.boxes[0]) >= MIN_OVERLAP
        pairs = _pairs_of(subjects)
        ends = objects.classes[pairs]
        labels = self._default_labels(image, len(pairs))
        candidates = [(ends == action[::2]).all(1) for action in image.actions]
        for rows, (subject, _, object_) in zip(candidates, image.actions, strict=True):
            # Someone who plays a guitar holds it too, unless the examples set the two apart.
            labels[np.ix_(rows, self._is_state & ~self._has_examples[subject, :, object_])] = NONE
        for rows, predicate in zip(candidates, image.actions[:, 1], strict=True):
            labels[rows, predicate] = CANDIDATE
        return self._labelled(image, objects, pairs, labels)

    def _default_labels(self, image: ImageAnnotation, pairs: int) -> np.ndarray:
        """[n, P]: the labels of pairs that have no row."""
        return np.where(self._scopes.predicates[image.source], np.zeros((pairs, 1)), NONE).astype(np.int8)

    def _labelled(self, image: ImageAnnotation, objects: Objects, pairs: np.ndarray, labels: np.ndarray) -> Labelled:
        if image.actions is None:
            ends = objects.classes[pairs]
            labels[self._scopes.overruled(ends[:, 0], ends[:, 1], image.source)] = NONE
        columns = np.flatnonzero(self._scopes.predicates[image.source] | self._all_predicates)
        return Labelled(image.name, Scene(*objects, pairs, columns), labels[:, columns], image.actions is not None)


def _overlaps(objects: Objects, boxes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """[N, boxes]: each object's IoU with the boxes of its class, and 0 with the others."""
    return iou(objects.boxes[:, None], boxes) * (objects.classes[:, None] == classes)


def _pairs_of(subjects: np.ndarray) -> np.ndarray:
    """[n, 2]: each of the subjects [N] with every other object."""
    return np.argwhere(subjects[:, None] & ~np.eye(len(subjects), dtype=bool))
