"""Scores relations against a split's annotations, whether a model or a file gave them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.config import IMAGE_DATASETS, VIDEO_DATASETS
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import ImageRelations
from jaxvrd.core.records.vocabulary import Vocabulary, triplet_codes
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.named import image_dataset
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.datasets.videos import VideoDataset, open_videos
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.predictions import read_image_predictions, read_video_predictions
from jaxvrd.metrics import VideoMatch, image_ranks, match_video
from jaxvrd.metrics.actions import Verdicts, action_ap, judge_actions
from jaxvrd.metrics.causes import Errors, diagnose
from jaxvrd.metrics.images import image_errors, image_samples
from jaxvrd.metrics.interactions import interaction_maps, judge_interactions
from jaxvrd.metrics.samples import Sample
from jaxvrd.tasks.evaluation import NO_TRAINING, Evaluation, by_predicate, evaluate_matches

Ranks = dict[str, np.ndarray]  # task: for each ground-truth row, the rank of the prediction that finds it
PUBLISHED_DATASETS = tuple(
    name for name in IMAGE_DATASETS + VIDEO_DATASETS if not name.startswith(("generated", "joint"))
)


class ImageVerdicts(NamedTuple):
    actions: Verdicts
    interactions: Verdicts | None  # for HICO-DET


def judge_image(dataset: ImageDataset, truth: ImageRelations, predicted: ImageRelations) -> ImageVerdicts:
    interactions = None if dataset.rare_triplets is None else judge_interactions(truth, predicted)
    return ImageVerdicts(judge_actions(truth, predicted), interactions)


def average_precisions(dataset: ImageDataset, verdicts: Sequence[ImageVerdicts]) -> dict[str, float]:
    """The metrics that rank the predictions of all the images together."""
    metrics = {"action/AP": action_ap(Verdicts.joined(image.actions for image in verdicts))}
    if dataset.rare_triplets is not None:
        interactions = Verdicts.joined(image.interactions for image in verdicts if image.interactions)
        metrics |= interaction_maps(interactions, dataset.rare_triplets)
    return metrics


def score_images(
    dataset: ImageDataset,
    split: str,
    ranks: Sequence[Ranks],
    trained: np.ndarray | None,
    protocol: dict[str, Any],
    errors: Sequence[Errors] = (),
) -> Evaluation:
    """Computes the recalls from the ranks of each of the split's images.

    A triplet is zero-shot unless it is among `trained` [N, 3]. `errors` are those of detection, or of the first task.
    """
    names = [image.name for image in dataset.split(split)]
    triplets = np.concatenate([image.triplets for image in dataset.split(split)])
    require(len(triplets), f"The {split} split has no relations to score against.")
    unseen = None if trained is None else ~np.isin(triplet_codes(triplets), triplet_codes(trained))
    samples: dict[str, Sample] = {}
    for task in ranks[0]:
        samples |= image_samples(task, [image[task] for image in ranks], triplets[:, 1], unseen)
    counts = {"split": split, "images": len(ranks), "rows": len(triplets)}
    counts["zero_shot_rows"] = NO_TRAINING if unseen is None else int(unseen.sum())
    first = next(iter(ranks[0]))
    first_ranks = np.concatenate([image[first] for image in ranks])
    recalls = by_predicate(first_ranks, triplets[:, 1], dataset.vocabulary.predicates)
    diagnosed = next((task for task in ranks[0] if task.startswith("relationship")), first)
    diagnosis = diagnose(diagnosed, names, errors, videos=False) if errors else None
    return Evaluation.of(names, samples, protocol | counts, by_predicate=recalls, diagnosis=diagnosis)


def score_videos(
    dataset: VideoDataset,
    split: str,
    matches: Sequence[VideoMatch],
    trained: np.ndarray | None,
    protocol: dict[str, Any],
) -> Evaluation:
    """Computes the scores from the matches of each of the split's videos."""
    named = dict(zip(dataset.split(split).names, matches, strict=True))
    return evaluate_matches(named, dataset.vocabulary, trained, protocol | {"split": split})


def evaluate_predictions(
    path: PathLike, dataset: str, data: PathLike | None = None, split: str | None = None, diagnose: bool = False
) -> Evaluation:
    """Scores anyone's predictions file, as it stands.

    Args:
        path: JSON in the benchmarks' form.
        dataset: the layout of the annotations: vrd, vg, vg150, psg, vcoco, hico, coco, label_studio, vidvrd or vidor.
        data: their folder; without it, the published ones are downloaded.
        split: by default, the public test split.
        diagnose: also find why each relation was missed, as `diagnosis`.

    Example:
        >>> _ = evaluate(image_workdir, save="saved.json")
        >>> evaluate_predictions("saved.json", "vrd", image_data).metrics["relationship/R@50"] > 50
        True
    """
    require(dataset in PUBLISHED_DATASETS, f"dataset must be one of {', '.join(PUBLISHED_DATASETS)}, not {dataset!r}.")
    score = _score_image_file if dataset in IMAGE_DATASETS else _score_video_file
    return score(path, dataset, data, split, diagnose)


def _score_image_file(path: PathLike, name: str, data: PathLike | None, split: str | None, explain: bool) -> Evaluation:
    split = split or "test"
    predictions = read_image_predictions(path)
    dataset = image_dataset(name, data)
    dataset = dataset.with_holdout(0) if split == HOLDOUT else dataset
    images = dataset.split(split)
    found, counts = check_ids(path, predictions, [image.name for image in images], "images")
    counts |= check_labels(path, next(iter(predictions.values())).vocabulary, dataset.vocabulary)
    ranks, verdicts, errors = [], [], []
    for image, predicted in zip(images, found, strict=True):
        truth = image.relations(dataset.vocabulary)
        predicted = truth[:0] if predicted is None else predicted
        ranks.append(
            {"phrase": image_ranks(truth, predicted, phrase=True), "relationship": image_ranks(truth, predicted)}
        )
        verdicts.append(judge_image(dataset, truth, predicted))
        if explain:
            errors.append(image_errors(truth, predicted))
    protocol = {"dataset": name, "boxes": str(path), "k": max(map(_most_predicates, predictions.values())), **counts}
    trained = dataset.training_triplets() if "train" in dataset.splits else None
    evaluation = score_images(dataset, split, ranks, trained, protocol, errors)
    evaluation.metrics.update(average_precisions(dataset, verdicts))
    return evaluation


def _most_predicates(relations: ImageRelations) -> int:
    """The largest number of predicates that any one pair of objects has."""
    offered = np.unique(np.column_stack([relations.boxes.reshape(-1, 8), relations.triplets[:, [0, 2, 1]]]), axis=0)
    return int(np.unique(offered[:, :-1], axis=0, return_counts=True)[1].max(initial=0))


def _score_video_file(path: PathLike, name: str, data: PathLike | None, split: str | None, explain: bool) -> Evaluation:
    predictions = read_video_predictions(path)
    dataset = open_videos(name, data)
    dataset = dataset.with_holdout(0) if split == HOLDOUT else dataset
    videos = dataset.split(split or dataset.public)
    found, counts = check_ids(path, predictions, videos.names, "videos")
    labels = Vocabulary.joined(relations.vocabulary for relations in predictions.values())
    counts |= check_labels(path, labels, dataset.vocabulary)
    matches = []
    for video, predicted in tracked(zip(videos, found, strict=True), "scoring", len(videos)):
        truth = video.relations(dataset.vocabulary)
        matches.append(match_video(truth, truth[:0] if predicted is None else predicted, explain))
    protocol = {"dataset": name, "boxes": str(path), **counts}
    return score_videos(dataset, split or dataset.public, matches, dataset.training_triplets, protocol)
