"""The data types that all other packages exchange. Each is checked once, where it enters."""

from jaxvrd.core.records.images import Detection, Detections, ImageAnnotation, ImageRelation, ImageRelations
from jaxvrd.core.records.observations import Observations, SegmentTable
from jaxvrd.core.records.segments import FRAMES, STRIDE, Segment, stack_segments
from jaxvrd.core.records.videos import FrameDetections, Track, VideoAnnotation, VideoRelation, VideoRelations
from jaxvrd.core.records.vocabulary import Labeller, Ontology, Scope, Vocabulary, label_key

__all__ = [
    "FRAMES",
    "STRIDE",
    "Detection",
    "Detections",
    "FrameDetections",
    "ImageAnnotation",
    "ImageRelation",
    "ImageRelations",
    "Labeller",
    "Observations",
    "Ontology",
    "Scope",
    "Segment",
    "SegmentTable",
    "Track",
    "VideoAnnotation",
    "VideoRelation",
    "VideoRelations",
    "Vocabulary",
    "label_key",
    "stack_segments",
]
