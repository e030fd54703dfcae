"""From tracks to the observations of their segments."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from jaxvrd.core import limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log
from jaxvrd.core.records import Observations, Segment, Track
from jaxvrd.core.records.segments import USUAL_TRACKLETS
from jaxvrd.inference.config import DetectConfig
from jaxvrd.relations.clips import SightOfTracks, make_clip
from jaxvrd.relations.observations import PER_PAIR, PER_SEGMENT, best_observations
from jaxvrd.relations.predictor import Predictor

_SEGMENTS_A_ROUND = 256
_TELLING = 0.05  # an observation with a lower confidence in its predicate is no loss
# What each cap leaves out, under the setting that raises it.
_LEFT_OUT = {
    "least_confidence": "weak tracklets",
    "objects": "tracklets",
    "neighbours": "distant pairs",
    "per_segment": "segments' weakest observations",
    "association.top": "relations",
}


def most_observations(config: DetectConfig, tracklets: int) -> int:
    """`per_segment` is for every 20 tracklets."""
    return min((config.per_segment or PER_SEGMENT) * -(-tracklets // USUAL_TRACKLETS), limits.OBSERVATIONS.most)


def observe(
    predictor: Predictor[Any],
    config: DetectConfig,
    tracks: Sequence[Track],
    frames: int,
    objects: int,
    wanted: Iterable[int] | None = None,
    sight: SightOfTracks | None = None,
) -> tuple[Observations, Counter[str]]:
    """What a model predicts in the wanted segments, or in all, with at most `objects` tracklets in each.

    Also counts what was left out, by the setting that decides it.
    """
    sure = [track for track in tracks if track.score >= (config.least_confidence or 0)]
    classes = predictor.classes.resolve(track.label for track in sure)
    clip = make_clip(sure, classes.number(track.label for track in sure), frames, objects)._replace(
        neighbours=config.neighbours, sight=sight
    )
    segments = dict.fromkeys(
        range(len(clip.classes)) if wanted is None else wanted, Segment.empty(predictor.feature_width)
    )
    left_out = Counter(
        least_confidence=len(tracks) - len(sure), objects=int(clip.tracklets.left_out[list(segments)].sum())
    )
    per_pair = PER_PAIR if config.per_pair is None else config.per_pair
    for some in batched([index for index in segments if len(clip.pairs(index))], _SEGMENTS_A_ROUND):
        for index, scores in zip(some, predictor.score_segments(clip, classes, some), strict=True):
            most = most_observations(config, int((clip.tracklets.track[index] >= 0).sum()))
            segments[index] = segment = best_observations(clip, index, scores, per_pair, most)
            left_out["per_segment"] += bool(segment.mask.sum() == most and segment.scores[most - 1, 1] > _TELLING)
            left_out["neighbours"] += len(clip._replace(neighbours=0).pairs(index)) - len(scores.predicates)
    return Observations([*segments.values()], classes.vocabulary.objects, predictor.predicates), +left_out


def report_left_out(counts: Counter[str]) -> None:
    for key, count in counts.items():
        log.warning(f"{count:,} {_LEFT_OUT[key]} are left out. The setting {key} decides.")
