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

LIKELY_TRACK_SCORE = 0.3  # the score under which a track of the default detector's is faint
_FEW_TRACKS = 30  # with no more of the default detector's tracks than this, all pairs are scored
_SEGMENTS_PER_BATCH = 256
_NEGLIGIBLE_SCORE = 0.05  # dropping an observation whose predicate scores less gets no message
# What each setting can leave out, and how to keep it.
_LEFT_OUT = {
    "least_confidence": "weak tracklets are left out. To keep them, lower the setting least_confidence.",
    "objects": "tracklets are left out. To keep more, raise the setting objects.",
    "repair.gap": "tracks were joined to the tracks that they continue. To keep their ids, set repair.gap to 0.",
    "neighbours": "distant pairs are left out. To keep more, raise the setting neighbours.",
    "per_segment": "segments lost their weakest observations. To keep more, raise the setting per_segment.",
    "association.top": "relations are left out. To keep more, raise the setting association.top.",
}


class Observed(NamedTuple):
    observations: Observations
    left_out: Counter[str]  # by the setting that decides it
    window: Window | None  # of the last segment, for teaching from clips


def most_observations(config: DetectConfig, tracklets: int) -> int:
    """The most observations kept for a segment: `per_segment` for every 20 tracklets."""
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
    kept = [track for track in tracks if faint or track.score >= (config.least_confidence or 0)]
    classes = predictor.classes.resolve(track.label for track in kept)
    neighbours = 0 if faint and min(len(kept), objects) <= _FEW_TRACKS else config.neighbours
    clip = make_clip(kept, classes.number(track.label for track in kept), frames, objects)
    clip = clip._replace(neighbours=neighbours, sight=sight, faint=faint, is_excerpt=wanted is not None)
    if wanted is None:
        wanted = range(len(clip.classes))
    segments = dict.fromkeys(wanted, Segment.empty(predictor.feature_width))
    left_out = Counter(least_confidence=len(tracks) - len(kept))
    if faint:
        left_out["objects"] = max(sum(track.score >= LIKELY_TRACK_SCORE for track in kept) - objects, 0)
    else:
        left_out["objects"] = int(clip.tracklets.left_out[list(segments)].sum())
    per_pair = PER_PAIR if config.per_pair is None else config.per_pair
    window = None
    for batch in batched([index for index in segments if len(clip.pairs(index))], _SEGMENTS_PER_BATCH):
        for index, scores in zip(batch, predictor.score_segments(clip, classes, batch), strict=True):
            window = scores.window
            most = most_observations(config, int((clip.tracklets.track[index] >= 0).sum()))
            segments[index] = segment = best_observations(clip, index, scores, per_pair, most)
            if segment.mask.sum() == most and segment.scores[most - 1, 1] > _NEGLIGIBLE_SCORE:
                left_out["per_segment"] += 1
            left_out["neighbours"] += _distant_pairs(clip, index)
    observations = Observations([*segments.values()], classes.vocabulary.objects, predictor.predicates)
    return Observed(observations, +left_out, window)


def _distant_pairs(clip: Clip, segment: int) -> int:
    """Counts the pairs that `neighbours` leaves out. Pairs with a faint track do not count."""
    least_score = LIKELY_TRACK_SCORE if clip.faint else 0
    is_likely = clip.tracklets.scores[segment] >= least_score
    every_pair = clip._replace(neighbours=0).pairs(segment)
    return int(is_likely[every_pair].all(1).sum() - is_likely[clip.pairs(segment)].all(1).sum())


def report_left_out(counts: Counter[str]) -> None:
    for key, count in counts.items():
        log.warning(f"{count:,} {_LEFT_OUT[key]}")
