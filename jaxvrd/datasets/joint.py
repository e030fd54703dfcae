"""Joins VRD, V-COCO and HICO-DET into one dataset. Each gives labels only for its own classes and predicates."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import ImageAnnotation, Labeller, Scope, Vocabulary
from jaxvrd.datasets.images import ImageDataset, open_images
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.interactions import PERSON
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.predicates import usual_predicate

# The splits of each folder that are trained on. Where two judge the same triplet, the earlier is trusted.
JOINT_SPLITS = {"vcoco": ("train", "test"), "hico": ("train", "test"), "vrd": ("train",)}
_HUMAN_ACTION_DATASETS = ("vcoco", "hico")  # only people are subjects there
_NO_RELATION = "no interaction"
_SAME_OBJECT_IOU = 0.7  # HICO-DET draws an object anew for each of its verbs


def open_joint(data: PathLike | None) -> ImageDataset:
    """Opens the folders vcoco, hico and vrd in `data`. The test split is VRD's."""
    objects, predicates = Labeller(), Labeller()
    splits: dict[str, list[ImageAnnotation]] = {"train": [], "test": []}
    scopes = []
    for source, (name, trained) in enumerate(JOINT_SPLITS.items()):
        part = open_images(name, Path(data, name) if data else None)
        classes = objects.number(map(usual_class, part.vocabulary.objects))
        verbs = [
            NONE if verb == _NO_RELATION else predicates(usual_predicate(verb)) for verb in part.vocabulary.predicates
        ]
        judged = sorted(set(verbs) - {NONE}), sorted(set(classes.tolist()))
        scopes.append(Scope(*judged, objects(PERSON) if name in _HUMAN_ACTION_DATASETS else NONE))
        for split, images in part.splits.items():
            kept = [_renamed(image, classes, np.array(verbs), source) for image in images]
            if name == "hico":
                kept = list(map(_merge_duplicate_boxes, kept))
            splits["train" if split in trained else "test"] += kept
    vocabulary = Vocabulary(tuple(objects.names), tuple(predicates.names))
    ordered = {split: sorted(images, key=lambda image: image.name) for split, images in splits.items() if images}
    return ImageDataset(Path(data or part.folder), vocabulary, ordered, scopes=scopes, files={})


def _renamed(image: ImageAnnotation, classes: np.ndarray, predicates: np.ndarray, source: int) -> ImageAnnotation:
    """Renumbers the labels. A row whose predicate becomes NONE is dropped; its boxes stay as an unrelated pair."""
    rows = np.column_stack([image.rows[:, 0], predicates[image.rows[:, 1]], image.rows[:, 2]]).astype(np.int32)
    return replace(image, classes=classes[image.classes], rows=rows[rows[:, 1] != NONE], source=source)


def _merge_duplicate_boxes(image: ImageAnnotation) -> ImageAnnotation:
    """Boxes of one class that nearly coincide become the first of them."""
    if not len(image.boxes):
        return image
    same = (iou(image.boxes[:, None], image.boxes) > _SAME_OBJECT_IOU) & (image.classes[:, None] == image.classes)
    kept, places = np.unique(same.argmax(1), return_inverse=True)
    rows = np.column_stack([places[image.rows[:, 0]], image.rows[:, 1], places[image.rows[:, 2]]]).astype(np.int32)
    return replace(image, boxes=image.boxes[kept], classes=image.classes[kept], rows=rows[rows[:, 0] != rows[:, 2]])
