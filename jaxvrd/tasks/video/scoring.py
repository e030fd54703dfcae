"""Scores video relations against a split's annotations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvrd.console import tracked
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.datasets.videos import VideoDataset, open_videos
from jaxvrd.errors import require
from jaxvrd.formats.predictions import read_video_predictions
from jaxvrd.metrics import VideoMatch, match_video, recall_by_predicate, video_metrics
from jaxvrd.records.vocabulary import predicates_of, triplet_codes
from jaxvrd.tasks.contract import Evaluation, Request
from jaxvrd.tasks.matching import check_ids, check_labels


def summarise(matches: Sequence[VideoMatch], dataset: VideoDataset, protocol: dict[str, Any]) -> Evaluation:
    trained = dataset.training_triplets()
    truth, ranks = (np.concatenate([getattr(video, field) for video in matches]) for field in ("truth", "ranks"))
    require(len(truth), f"The {protocol['split']} split has no relations to score against.")
    counts = {"videos": sum(len(video.truth) > 0 for video in matches), "relations": len(truth)}
    zero_shot = (
        "absent: there is no training split"
        if trained is None
        else int((~np.isin(truth, triplet_codes(trained))).sum())
    )
    predicates, names = predicates_of(truth), dataset.vocabulary.predicates
    recalls = {
        names[p]: (recall, int((predicates == p).sum()))
        for p, recall in recall_by_predicate(ranks < 50, predicates).items()
    }
    return Evaluation(
        video_metrics(matches, trained), protocol | counts | {"zero_shot_relations": zero_shot}, by_predicate=recalls
    )


def score_file(path: str, dataset_name: str, request: Request) -> Evaluation:
    """Scores anyone's predictions, as they stand."""
    predictions = read_video_predictions(path)
    dataset = open_videos(dataset_name, request.data)
    dataset = dataset.with_holdout(0) if request.split == HOLDOUT else dataset
    name = request.split or dataset.public
    split = dataset.split(name)
    found, counts = check_ids(path, predictions, split.names, "videos")
    counts |= check_labels(path, next(iter(predictions.values())).vocabulary, dataset.vocabulary)
    matches = []
    for video, predicted in tracked(zip(split, found, strict=True), "scoring", len(split)):
        truth = video.relations(dataset.vocabulary)
        matches.append(match_video(truth, truth[:0] if predicted is None else predicted))
    return summarise(matches, dataset, {"dataset": dataset_name, "split": name, "boxes": path, **counts})
