"""From tracks to the observations of their segments."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from jaxvrd.core import limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log
from jaxvrd.core.records import Observations, Segment, Track
from jaxvrd.core.records.segments import USUAL_TRACKLETS
from jaxvrd.inference.config import DetectConfig
from jaxvrd.relations.clips import Clip, SightOfTracks, make_clip
from jaxvrd.relations.observations import PER_PAIR, PER_SEGMENT, best_observations
from jaxvrd.relations.predictor import Predictor
from jaxvrd.relations.scene.windows import Window

LIKELY = 0.3  # the score under which a track of the default detector's is faint
_FEW_TRACKS = 30  # of the default detector's; all their pairs are scored
_SEGMENTS_A_ROUND = 256
_TELLING = 0.05  # an observation with a lower confidence in its predicate is no loss
# What each cap leaves out, under the setting that raises it.
_LEFT_OUT = {
    "least_confidence": "weak tracklets",
    "objects": "tracklets",
    "repair.gap": "ids of tracks that continue others",
    "neighbours": "distant pairs",
    "per_segment": "segments' weakest observations",
    "association.top": "relations",
}


class Observed(NamedTuple):
    observations: Observations
    left_out: Counter[str]  # by the setting that decides it
    window: Window | None  # of the last segment, for teaching from clips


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
    faint: bool = False,
) -> Observed:
    """What a model predicts in the wanted segments, or in all, with at most `objects` tracklets in each.

    `sight` and `faint` are those of a `Clip`.
    """
    sure = [track for track in tracks if faint or track.score >= (config.least_confidence or 0)]
    classes = predictor.classes.resolve(track.label for track in sure)
    neighbours = 0 if faint and min(len(sure), objects) <= _FEW_TRACKS else config.neighbours
    clip = make_clip(sure, classes.number(track.label for track in sure), frames, objects)._replace(
        neighbours=neighbours, sight=sight, faint=faint
    )
    segments = dict.fromkeys(
        range(len(clip.classes)) if wanted is None else wanted, Segment.empty(predictor.feature_width)
    )
    left_out = Counter(
        least_confidence=len(tracks) - len(sure), objects=int(clip.tracklets.left_out[list(segments)].sum())
    )
    if faint:
        left_out["objects"] = max(sum(track.score >= LIKELY for track in sure) - objects, 0)
    per_pair = PER_PAIR if config.per_pair is None else config.per_pair
    window = None
    for some in batched([index for index in segments if len(clip.pairs(index))], _SEGMENTS_A_ROUND):
        for index, scores in zip(some, predictor.score_segments(clip, classes, some), strict=True):
            window = scores.window
            most = most_observations(config, int((clip.tracklets.track[index] >= 0).sum()))
            segments[index] = segment = best_observations(clip, index, scores, per_pair, most)
            left_out["per_segment"] += bool(segment.mask.sum() == most and segment.scores[most - 1, 1] > _TELLING)
            left_out["neighbours"] += _distant_pairs(clip, index)
    observations = Observations([*segments.values()], classes.vocabulary.objects, predictor.predicates)
    return Observed(observations, +left_out, window)


def _distant_pairs(clip: Clip, segment: int) -> int:
    """The pairs that `neighbours` leaves out. One with a faint track is no loss."""
    least_score = LIKELY if clip.faint else 0
    is_likely = clip.tracklets.scores[segment] >= least_score
    every, near = (is_likely[some.pairs(segment)].all(1).sum() for some in (clip._replace(neighbours=0), clip))
    return int(every - near)


def report_left_out(counts: Counter[str]) -> None:
    for key, count in counts.items():
        log.warning(f"{count:,} {_LEFT_OUT[key]} are left out. The setting {key} decides.")
