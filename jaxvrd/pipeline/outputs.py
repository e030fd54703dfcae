"""One input's results on disk: its predictions, and its picture or video with the relations drawn."""

import math
from typing import Any

from jaxvrd.console import tracked
from jaxvrd.formats.pictures import read_picture, write_picture
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.videos import VideoSource, writing_video
from jaxvrd.pipeline.detect import RelationDetector, is_video
from jaxvrd.pipeline.inputs import Input
from jaxvrd.report.highlights import Entry, entries_of, highlights
from jaxvrd.report.overlays import Painter
from jaxvrd.report.page import Section, relation_rows


def process(detector: RelationDetector, item: Input, detections: Any = None) -> tuple[Section, list[Entry]]:
    """Returns the input's part of the report, and the relations that were drawn."""
    relations = detector(item.path, detections)
    write_predictions(item.predictions, {item.key: relations})
    source = VideoSource(item.path, detector.config.fps) if is_video(item.path) else None
    picture, entries = next(source.pictures_at([0]))[1] if source else read_picture(item.path), entries_of(relations)
    drawn = highlights(entries, math.hypot(*picture.shape[:2]))
    painter, seconds = Painter(drawn), float(relations.clock[-1]) if source else None
    if source:
        with writing_video(item.drawn, source.fps) as write:
            for frame in tracked(source.frames(), f"{item.key}: drawing", len(relations.clock) - 1):
                write(painter.paint(frame.picture(), frame.index), frame.second)
    else:
        write_picture(item.drawn, painter.paint(picture))
    title = item.key if item.path.is_dir() else item.path.name
    return Section(title, media=item.drawn, relations=relation_rows(entries, drawn), seconds=seconds), drawn
