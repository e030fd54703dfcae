"""Finds (subject, predicate, object) relations in images and videos."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxvrd.association.config import EntityConfig, GreedyConfig, MHAConfig
from jaxvrd.association.forest import Forest, StepRecord
from jaxvrd.association.greedy import greedy_paths
from jaxvrd.association.methods import associate, find_paths, to_relations
from jaxvrd.association.mha import mha_finalize, mha_init, mha_step
from jaxvrd.association.paths import Paths
from jaxvrd.errors import InputError
from jaxvrd.formats.predictions import read_image_predictions, read_video_predictions, write_predictions
from jaxvrd.formats.segments import read_segments
from jaxvrd.records import (
    Detections,
    ImageRelation,
    ImageRelations,
    Observations,
    Segment,
    VideoRelation,
    VideoRelations,
    stack_segments,
)

if TYPE_CHECKING:
    from jaxvrd.pipeline.detect import DetectConfig, RelationDetector
    from jaxvrd.report.association_plots import plot_timeline, plot_trees
    from jaxvrd.tasks.detectors import load_detector

# These need Flax, or a video or plotting library, so they load on first use.
_LAZY = {
    "DetectConfig": "jaxvrd.pipeline.detect",
    "RelationDetector": "jaxvrd.pipeline.detect",
    "load_detector": "jaxvrd.tasks.detectors",
    "plot_timeline": "jaxvrd.report.association_plots",
    "plot_trees": "jaxvrd.report.association_plots",
}

__all__ = [
    "DetectConfig",
    "Detections",
    "EntityConfig",
    "Forest",
    "GreedyConfig",
    "ImageRelation",
    "ImageRelations",
    "InputError",
    "MHAConfig",
    "Observations",
    "Paths",
    "RelationDetector",
    "Segment",
    "StepRecord",
    "VideoRelation",
    "VideoRelations",
    "associate",
    "find_paths",
    "greedy_paths",
    "load_detector",
    "mha_finalize",
    "mha_init",
    "mha_step",
    "plot_timeline",
    "plot_trees",
    "read_image_predictions",
    "read_segments",
    "read_video_predictions",
    "stack_segments",
    "to_relations",
    "write_predictions",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'jaxvrd' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
