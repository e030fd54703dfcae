"""Scores how well a search would find actions, in pictures and clips that have a label and no boxes."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import ImageAnnotation, ImageRelations, Vocabulary
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.relation_detector import RelationDetector, Relations
from jaxvrd.metrics.matching import MIN_OVERLAP
from jaxvrd.metrics.search import search_metrics
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.task import EvalOptions
from jaxvrd.vision import DEFAULT_DETECTOR


def score_examples(
    model: TrainedModel[ImageConfig], dataset: ImageDataset, split: str, options: EvalOptions
) -> Evaluation:
    """Runs `detect` with the dataset's names, at the settings that users get."""
    unsupported = options.detections or options.save_segments or options.diagnose
    require(not unsupported, "Examples have no boxes, so --detections, --save-segments and --diagnose do not apply.")
    names = dataset.vocabulary
    finder = options.detector or DEFAULT_DETECTOR
    detector = RelationDetector(
        model, finder, options.settings, classes=names.objects, predicates=names.predicates, cache_features=True
    )

    def predict(share: Sequence[ImageSource | VideoSource]) -> list[Relations]:
        return [detector(source) for source in tracked(share, "evaluating", len(share))]

    images = dataset.split(split)
    pictures = iter(dataset.without_clips().pictures(split))
    sources = [VideoSource(dataset.clips[i.name]) if i.name in dataset.clips else next(pictures) for i in images]
    found = hosts.map_shares(predict, sources)
    if path := options.save:
        by_name = {image.name: relations for image, relations in zip(images, found, strict=True)}
        hosts.by_leader(lambda: write_predictions(path, by_name))
    protocol = {"dataset": "examples", "split": split, "images": len(images), "boxes": "detected"}
    return Evaluation(search_metrics(*search_table(dataset, images, found)), protocol)


def search_table(
    dataset: ImageDataset, images: Sequence[ImageAnnotation], found: Sequence[Relations]
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and truth [images, triplets], for every combination of the dataset's subjects, predicates and objects."""
    triplets = np.concatenate([image.triplets for split in dataset.splits.values() for image in split])
    shape = len(images), *np.add(triplets.max(0), 1)
    scores, truth = np.zeros(shape), np.zeros(shape, bool)
    for row, (image, relations) in enumerate(zip(images, found, strict=True)):
        truth[row, *image.triplets.T] = True
        if len(image.boxes) and isinstance(relations, ImageRelations):
            relations = relations[iou(relations.boxes[:, 0], image.boxes[0]) >= MIN_OVERLAP]
        _keep_best(scores[row], relations, dataset.vocabulary)
    asked = np.ix_(np.arange(len(images)), *(np.unique(names) for names in triplets.T))
    return scores[asked].reshape(len(images), -1), truth[asked].reshape(len(images), -1)


def _keep_best(best: np.ndarray, relations: Relations, vocabulary: Vocabulary) -> None:
    """Raises each cell of `best` [subjects, predicates, objects] to the top score of its triplet."""
    triplets = vocabulary.translate(relations.triplets, relations.vocabulary)
    inside = (triplets < best.shape).all(1)
    np.maximum.at(best, tuple(triplets[inside].T), relations.scores[inside])
