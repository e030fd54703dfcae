"""A model's relations for each video of a split, matched with the annotations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxvrd.association.methods import associate
from jaxvrd.console import tracked
from jaxvrd.datasets.videos import VideoSplit
from jaxvrd.metrics import VideoMatch, match_video
from jaxvrd.records import Observations, Track, VideoRelations, Vocabulary
from jaxvrd.tasks.appearance import batches
from jaxvrd.tasks.contract import Request
from jaxvrd.tasks.video.predictor import SegmentPredictor
from jaxvrd.tasks.video.stages import Features

_VIDEOS_A_ROUND = 32


class Outcome(NamedTuple):
    """The observations and relations are kept only if they are to be saved."""

    match: VideoMatch
    observations: Observations | None
    relations: VideoRelations | None
    left_out: int


def score_videos(
    predictor: SegmentPredictor,
    truth: Vocabulary,
    split: VideoSplit,
    tracks: dict[str, Sequence[Track]] | None,
    features: Features,
    request: Request,
) -> Iterator[Outcome]:
    """Works through a few videos at a time, so that memory does not grow with their number."""
    association = predictor.trained.config.association
    for videos in batches(tracked(split, "evaluating", len(split)), _VIDEOS_A_ROUND):
        observed, left_out = {}, {}
        for video in videos:
            before = predictor.left_out
            observed[video.name] = predictor.observe(
                video.tracks if tracks is None else tracks[video.name], video.frames, features(video.name)
            )
            left_out[video.name] = predictor.left_out - before
        for video, relations in zip(
            videos, associate(observed, association.chosen, association.top).values(), strict=True
        ):
            kept = observed[video.name] if request.save_segments else None, relations if request.save else None
            yield Outcome(match_video(video.relations(truth), relations), *kept, left_out[video.name])
