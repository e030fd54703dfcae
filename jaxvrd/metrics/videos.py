"""Detection and tagging of relations in videos (Shang et al., ACM MM 2017)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import VideoRelations
from jaxvrd.core.records.vocabulary import triplet_codes
from jaxvrd.metrics.causes import Errors, explain
from jaxvrd.metrics.matching import MISSED, average_precision, match, ranking
from jaxvrd.metrics.samples import Sample, means
from jaxvrd.metrics.trajectories import matching_overlaps


class VideoMatch(NamedTuple):
    """All that the metrics need of one video, so that its boxes need not be kept."""

    predicted: np.ndarray  # [R], triplet codes, best first
    truth: np.ndarray  # [G], triplet codes
    ranks: np.ndarray  # [G], the rank of the prediction that takes each row
    errors: Errors | None = None  # if they were asked for


def match_video(truth: VideoRelations, predicted: VideoRelations, diagnose: bool = False) -> VideoMatch:
    """Matches one video's predictions to its ground truth. With `diagnose`, it also explains the misses."""
    ranked = predicted[ranking(predicted.scores)]
    codes = triplet_codes(truth.vocabulary.translate(ranked.triplets, ranked.vocabulary))
    true_codes = triplet_codes(truth.triplets)
    ranks, rows = np.nonzero(codes[:, None] == true_codes)
    overlaps = matching_overlaps(ranked, truth, ranks, rows)
    taken = match(ranks, rows, overlaps, len(truth))
    if not diagnose:
        return VideoMatch(codes, true_codes, taken)
    overlapping = np.zeros((len(ranked), len(truth)), bool)
    overlapping[ranks, rows] = overlaps > 0
    return VideoMatch(codes, true_codes, taken, explain(truth, ranked, taken, _on_objects(ranked, truth), overlapping))


def _on_objects(ranked: VideoRelations, truth: VideoRelations) -> np.ndarray:
    """[R, G]: whether both trajectories agree in the frames that a prediction and a row share."""
    begins = np.maximum(ranked.durations[:, None, 0], truth.durations[:, 0])
    ends = np.minimum(ranked.durations[:, None, 1], truth.durations[:, 1])
    agree = begins < ends
    ranks, rows = agree.nonzero()
    common = np.column_stack([begins[agree], ends[agree]])
    pairs = np.arange(len(common))
    overlaps = matching_overlaps(_cut_to(ranked[ranks], common), _cut_to(truth[rows], common), pairs, pairs)
    agree[ranks, rows] = overlaps > 0
    return agree


def _cut_to(relations: VideoRelations, durations: np.ndarray) -> VideoRelations:
    starts = relations.starts + durations[:, :1] - relations.durations[:, :1]
    return replace(relations, starts=starts, durations=durations)


def video_metrics(matches: Sequence[VideoMatch], trained: np.ndarray | None = None) -> dict[str, float]:
    """A split's scores. Given the training split's triplets [N, 3], it adds both zero-shot protocols."""
    return means(video_samples(matches, trained))


def video_samples(matches: Sequence[VideoMatch], trained: np.ndarray | None = None) -> dict[str, Sample]:
    """The scores of `video_metrics`, as samples that can be resampled."""
    samples = _protocol_samples(matches, "")
    if trained is not None and samples:
        unseen = np.setdiff1d(np.concatenate([video.truth for video in matches]), triplet_codes(trained))
        generalized = [_only_truth(video, unseen) for video in matches]
        samples |= _protocol_samples([_only_predictions(video, unseen) for video in generalized], "zero_shot/")
        samples |= _protocol_samples(generalized, "generalized_zero_shot/")
    return samples


def _only_truth(video: VideoMatch, codes: np.ndarray) -> VideoMatch:
    kept = np.isin(video.truth, codes)
    return VideoMatch(video.predicted, video.truth[kept], video.ranks[kept])


def _only_predictions(video: VideoMatch, codes: np.ndarray) -> VideoMatch:
    kept = np.isin(video.predicted, codes)
    ranks = video.ranks.copy()
    hit = ranks != MISSED
    ranks[hit] = np.cumsum(kept)[ranks[hit]] - 1
    return VideoMatch(video.predicted[kept], video.truth, ranks)


def _protocol_samples(matches: Sequence[VideoMatch], prefix: str) -> dict[str, Sample]:
    videos = np.flatnonzero([len(video.truth) for video in matches])
    if not len(videos):
        return {}
    matches = [matches[video] for video in videos.tolist()]
    ranks = np.concatenate([video.ranks for video in matches])
    rows = videos.repeat([len(video.ranks) for video in matches])
    tag_hits = [_tag_hits(video) for video in matches]
    samples = {"detection/mAP": Sample.of([average_precision(video.ranks) for video in matches], videos)}
    samples |= {f"detection/R@{cut}": Sample.of(ranks < cut, rows) for cut in (50, 100)}
    for cut in (1, 5, 10):
        precisions = [sum(hits[:cut]) / max(len(hits[:cut]), 1) for hits in tag_hits]
        samples[f"tagging/P@{cut}"] = Sample.of(precisions, videos)
    return {prefix + key: sample for key, sample in samples.items()}


def _tag_hits(video: VideoMatch) -> list[bool]:
    """Whether each of the ten best distinct triplets occurs in the ground truth."""
    known = set(video.truth.tolist())
    return [code in known for code in list(dict.fromkeys(video.predicted.tolist()))[:10]]
