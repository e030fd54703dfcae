"""The data types that all other packages exchange. Each is checked once, where it enters."""

from jaxvrd.records.images import Detections, ImageAnnotation, ImageRelation, ImageRelations
from jaxvrd.records.segments import FRAMES, STRIDE, Observations, Segment, stack_segments
from jaxvrd.records.videos import Track, VideoAnnotation, VideoRelation, VideoRelations
from jaxvrd.records.vocabulary import Labeller, Vocabulary, label_key

__all__ = [
    "FRAMES",
    "STRIDE",
    "Detections",
    "ImageAnnotation",
    "ImageRelation",
    "ImageRelations",
    "Labeller",
    "Observations",
    "Segment",
    "Track",
    "VideoAnnotation",
    "VideoRelation",
    "VideoRelations",
    "Vocabulary",
    "label_key",
    "stack_segments",
]
