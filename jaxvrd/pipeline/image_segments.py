"""The image model as a segment predictor: its probabilities for a pair, averaged over a few frames."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.records import Detections, Observations, Segment, Track, stack_segments
from jaxvrd.relations.video.observations import Labels, best_observations
from jaxvrd.tasks.configs import VideoConfig
from jaxvrd.tasks.image.predictor import ImagePredictor
from jaxvrd.tasks.video.clips import TrackletFeatures, make_clip

_FRAMES = [4, 14, 25]


def observe_with_images(
    predictor: ImagePredictor, tracks: Sequence[Track], frames: int, most: int, features: TrackletFeatures | None
) -> Observations:
    clip = make_clip(tracks, predictor.names.number(track.label for track in tracks), frames, most, features)
    tracklets, vocabulary = clip.tracklets, predictor.names.vocabulary
    width, pairs = clip.classes.shape[1], [clip.pairs(segment) for segment in range(len(clip.classes))]

    def scene(segment: int) -> Detections:
        """The segment's tracklets in each sampled frame, frame after frame."""
        boxes = tracklets.boxes[segment][:, _FRAMES].swapaxes(0, 1).reshape(-1, 4)
        labels = tuple(vocabulary.objects[index] for index in clip.classes[segment]) * len(_FRAMES)
        looks = None if clip.appearance is None else np.tile(clip.appearance[segment], (len(_FRAMES), 1))
        return Detections(boxes, labels, np.ones(len(boxes)), looks)

    in_frames = [np.concatenate([own + width * frame for frame in range(len(_FRAMES))]) for own in pairs]
    segments: list[Segment] = []
    for segment, scored in enumerate(
        predictor.score_pairs([scene(segment) for segment in range(len(pairs))], in_frames)
    ):
        chances = np.mean(np.split(scored.probabilities, len(_FRAMES)), 0)
        labels = Labels(clip.classes[segment, :, None], tracklets.scores[segment, :, None])
        tubes = tracklets.boxes[segment], tracklets.spans[segment]
        segments.append(
            best_observations(*tubes, labels, pairs[segment], chances, VideoConfig.per_pair, VideoConfig.per_segment)
        )
    return Observations(stack_segments(segments), vocabulary.objects, vocabulary.predicates)
