"""The scores of one run, and how they come from each example's matches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary
from jaxvrd.core.records.vocabulary import predicates_of, triplet_codes
from jaxvrd.formats.files import PathLike, write_json
from jaxvrd.metrics import VideoMatch, recall_by_predicate
from jaxvrd.metrics.causes import CUT, Diagnosis, diagnose
from jaxvrd.metrics.samples import Sample, means
from jaxvrd.metrics.videos import video_samples

NO_TRAINING = "absent: the triplets of training are not known"


@dataclass(frozen=True)
class Evaluation:
    """The scores of a model, of a predictions file or of some relations.

    Example:
        >>> evaluation = evaluate(image_workdir)
        >>> evaluation.protocol["split"], evaluation.metrics["predicate/k=1/R@50"] > 50
        ('test', True)
    """

    metrics: dict[str, float]  # in percent; empty if the split has no labels
    protocol: dict[str, Any]  # what was scored, and with which settings
    baselines: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    by_predicate: dict[str, tuple[float, int]] = field(default_factory=dict, repr=False)  # name: recall at 50, rows
    diagnosis: Diagnosis | None = field(default=None, repr=False, compare=False)  # if it was asked for
    examples: tuple[str, ...] = field(default=(), repr=False)  # the images or videos
    samples: Mapping[str, Sample] = field(default_factory=dict, repr=False, compare=False)  # what `compare` draws from

    @classmethod
    def of(cls, examples: Sequence[str], samples: Mapping[str, Sample], protocol: dict[str, Any], **rest: Any) -> Self:
        """Averages the samples of each metric."""
        return cls(means(samples), protocol, examples=tuple(examples), samples=samples, **rest)

    @property
    def per_video(self) -> dict[str, dict[str, float]]:
        """Each video's, or image's, own metrics. One that has no ground truth for a metric lacks it."""
        columns = {key: sample.by_example(len(self.examples)).tolist() for key, sample in self.samples.items()}
        return {
            name: {key: column[row] for key, column in columns.items() if not math.isnan(column[row])}
            for row, name in enumerate(self.examples)
        }

    def write(self, path: PathLike) -> None:
        """Writes it as JSON, in the form of a workdir's metrics.json."""
        parts = {name: getattr(self, name) for name in ("protocol", "baselines", "by_predicate")}
        if self.diagnosis:
            parts["diagnosis"] = {row.cause: {"missed": row.missed, **row.gains} for row in self.diagnosis.causes}
        content = {"metrics": self.metrics} | {name: part for name, part in parts.items() if part}
        write_json(path, content | {"format_version": 1}, indent=True)


def evaluate_matches(
    matches: Mapping[str, VideoMatch], vocabulary: Vocabulary, trained: np.ndarray | None, protocol: dict[str, Any]
) -> Evaluation:
    """Computes the scores from each video's match. `trained` [N, 3] are the training triplets, if known."""
    videos = list(matches.values())
    require(any(len(video.truth) for video in videos), "The ground truth has no relations to score against.")
    truth = np.concatenate([video.truth for video in videos])
    counts = {
        "videos": sum(len(video.truth) > 0 for video in videos),
        "relations": len(truth),
        "zero_shot_relations": NO_TRAINING if trained is None else int((~np.isin(truth, triplet_codes(trained))).sum()),
    }
    ranks = np.concatenate([video.ranks for video in videos])
    errors = [video.errors for video in videos if video.errors]
    return Evaluation.of(
        list(matches),
        video_samples(videos, trained),
        protocol | counts,
        by_predicate=by_predicate(ranks, predicates_of(truth), vocabulary.predicates),
        diagnosis=diagnose("detection", list(matches), errors, videos=True) if errors else None,
    )


def by_predicate(ranks: np.ndarray, predicates: np.ndarray, names: Sequence[str]) -> dict[str, tuple[float, int]]:
    """Maps each predicate's name to its recall at 50 and its number of rows."""
    recalls = recall_by_predicate(ranks < CUT, predicates)
    return {names[index]: (recall, int((predicates == index).sum())) for index, recall in recalls.items()}
