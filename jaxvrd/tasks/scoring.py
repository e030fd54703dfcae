"""Scores relations against a split's annotations, whether a model or a file gave them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvrd.core.config import IMAGE_DATASETS, VIDEO_DATASETS
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records.vocabulary import Vocabulary, predicates_of, triplet_codes
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.named import image_dataset
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.datasets.videos import VideoDataset, open_videos
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.predictions import read_image_predictions, read_video_predictions
from jaxvrd.metrics import VideoMatch, image_ranks, image_recalls, match_video, recall_by_predicate, video_metrics
from jaxvrd.tasks.task import Evaluation

Ranks = dict[str, np.ndarray]  # task: for each ground-truth row, the rank of the prediction that finds it
PUBLISHED_DATASETS = tuple(
    name for name in IMAGE_DATASETS + VIDEO_DATASETS if not name.startswith(("generated", "joint"))
)
_NO_TRAINING = "absent: there is no training split"


def score_images(dataset: ImageDataset, split: str, ranks: Sequence[Ranks], protocol: dict[str, Any]) -> Evaluation:
    """From the ranks of each of the split's images."""
    triplets = np.concatenate([image.triplets for image in dataset.split(split)])
    require(len(triplets), f"The {split} split has no relations to score against.")
    trained = "train" in dataset.splits
    unseen = ~np.isin(triplet_codes(triplets), triplet_codes(dataset.training_triplets())) if trained else None
    joined = {task: np.concatenate([image[task] for image in ranks]) for task in ranks[0]}
    metrics: dict[str, float] = {}
    for task, rows in joined.items():
        metrics |= image_recalls(task, rows, triplets[:, 1], unseen)
    counts = {"split": split, "images": len(ranks), "rows": len(triplets)}
    counts["zero_shot_rows"] = _NO_TRAINING if unseen is None else int(unseen.sum())
    recalls = _by_predicate(next(iter(joined.values())), triplets[:, 1], dataset.vocabulary.predicates)
    return Evaluation(metrics, protocol | counts, by_predicate=recalls)


def score_videos(
    dataset: VideoDataset, split: str, matches: Sequence[VideoMatch], protocol: dict[str, Any]
) -> Evaluation:
    """From the matches of each of the split's videos."""
    truth = np.concatenate([video.truth for video in matches])
    require(len(truth), f"The {split} split has no relations to score against.")
    trained = dataset.training_triplets
    counts = {"split": split, "videos": sum(len(video.truth) > 0 for video in matches), "relations": len(truth)}
    counts["zero_shot_relations"] = (
        _NO_TRAINING if trained is None else int((~np.isin(truth, triplet_codes(trained))).sum())
    )
    ranks = np.concatenate([video.ranks for video in matches])
    recalls = _by_predicate(ranks, predicates_of(truth), dataset.vocabulary.predicates)
    return Evaluation(video_metrics(matches, trained), protocol | counts, by_predicate=recalls)


def _by_predicate(ranks: np.ndarray, predicates: np.ndarray, names: Sequence[str]) -> dict[str, tuple[float, int]]:
    recalls = recall_by_predicate(ranks < 50, predicates)
    return {names[index]: (recall, int((predicates == index).sum())) for index, recall in recalls.items()}


def evaluate_predictions(
    path: PathLike, dataset: str, data: PathLike | None = None, split: str | None = None
) -> Evaluation:
    """Scores anyone's predictions file, as it stands.

    Args:
        path: JSON in the benchmarks' form.
        dataset: the layout of the annotations: vrd, vg, vcoco, hico, coco, label_studio, vidvrd or vidor.
        data: their folder; without it, the published ones are downloaded.
        split: by default, the public test split.

    Example:
        >>> _ = evaluate(image_workdir, save="saved.json")
        >>> evaluate_predictions("saved.json", "vrd", image_data).metrics["relationship/R@50"] > 50
        True
    """
    require(dataset in PUBLISHED_DATASETS, f"dataset must be one of {', '.join(PUBLISHED_DATASETS)}, not {dataset!r}.")
    score = _score_image_file if dataset in IMAGE_DATASETS else _score_video_file
    return score(path, dataset, data, split)


def _score_image_file(path: PathLike, name: str, data: PathLike | None, split: str | None) -> Evaluation:
    predictions, dataset = read_image_predictions(path), image_dataset(name, data)
    dataset = dataset.with_holdout(0) if split == HOLDOUT else dataset
    images = dataset.split(split or "test")
    found, counts = check_ids(path, predictions, [image.name for image in images], "images")
    counts |= check_labels(path, next(iter(predictions.values())).vocabulary, dataset.vocabulary)
    ranks = []
    for image, predicted in zip(images, found, strict=True):
        truth = image.relations(dataset.vocabulary)
        predicted = truth[:0] if predicted is None else predicted
        ranks.append(
            {"phrase": image_ranks(truth, predicted, phrase=True), "relationship": image_ranks(truth, predicted)}
        )
    return score_images(dataset, split or "test", ranks, {"dataset": name, "boxes": str(path), **counts})


def _score_video_file(path: PathLike, name: str, data: PathLike | None, split: str | None) -> Evaluation:
    predictions, dataset = read_video_predictions(path), open_videos(name, data)
    dataset = dataset.with_holdout(0) if split == HOLDOUT else dataset
    videos = dataset.split(split or dataset.public)
    found, counts = check_ids(path, predictions, videos.names, "videos")
    counts |= check_labels(path, Vocabulary.joined(own.vocabulary for own in predictions.values()), dataset.vocabulary)
    matches = []
    for video, predicted in tracked(zip(videos, found, strict=True), "scoring", len(videos)):
        truth = video.relations(dataset.vocabulary)
        matches.append(match_video(truth, truth[:0] if predicted is None else predicted))
    return score_videos(dataset, split or dataset.public, matches, {"dataset": name, "boxes": str(path), **counts})
