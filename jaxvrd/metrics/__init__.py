"""The benchmarks' scores, in percent. NumPy on the host, in float64."""

from jaxvrd.metrics.boxes import detection_ap
from jaxvrd.metrics.images import image_ranks, image_samples, recall_by_predicate
from jaxvrd.metrics.videos import VideoMatch, match_video, video_metrics

__all__ = [
    "VideoMatch",
    "detection_ap",
    "image_ranks",
    "image_samples",
    "match_video",
    "recall_by_predicate",
    "video_metrics",
]
