"""Segment observations in the benchmarks' JSON form: video predictions that are each one segment long."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import FRAMES, STRIDE, Observations, Segment
from jaxvrd.core.records.checks import as_rows
from jaxvrd.formats.predictions import (
    TRAJECTORIES,
    TripletNumbering,
    parse_duration,
    parse_ids,
    parse_records,
    parse_score,
    parse_trajectory,
)


def parse_segment_predictions(results: Mapping[str, Any]) -> dict[str, Observations]:
    """Converts each video's records to observations. A lone `score` becomes three equal confidences, at most 1."""
    numbering = TripletNumbering()

    def parse(record: Any) -> dict[str, Any]:
        begin, end = parse_duration(record)
        tubes = np.stack([parse_trajectory(record, key) for key in TRAJECTORIES])
        segment = begin // STRIDE
        span = begin - STRIDE * segment, end - STRIDE * segment
        require(
            span[1] <= FRAMES,
            f"duration [{begin}, {end}) fits no segment. They are {FRAMES} frames long and start every {STRIDE}.",
        )
        scores = as_rows([record["scores"]], 3, "scores")[0] if "scores" in record else parse_score(record)
        require(np.min(scores) >= 0, "scores must not be negative. Give probabilities, not logits.")
        tubes = tubes[:, np.clip(np.arange(FRAMES) - span[0], 0, end - begin - 1)]
        tracklets = [(tube.tobytes(), span, track_id) for tube, track_id in zip(tubes, parse_ids(record), strict=True)]
        return {"segment": segment, "tracklets": tracklets, "triplet": numbering(record), "scores": scores}

    videos = {}
    for name, records in results.items():
        rows = parse_records(f"video {name}", records, parse)
        by_segment = defaultdict(list)
        largest = max([1, *(row["scores"] for row in rows if isinstance(row["scores"], float))])
        for row in rows:
            if isinstance(row["scores"], float):
                row["scores"] = np.full(3, np.cbrt(row["scores"] / largest))
            by_segment[row["segment"]].append(row)
        segments = [Segment.empty()] * (max(by_segment, default=-1) + 1)
        for segment, segment_rows in by_segment.items():
            with located(f"video {name}, segment {segment}"):
                segments[segment] = _segment(segment_rows)
        videos[name] = segments
    return {
        name: Observations(segments, numbering.vocabulary.objects, numbering.vocabulary.predicates)
        for name, segments in videos.items()
    }


def _segment(rows: list[dict[str, Any]]) -> Segment:
    """Builds a segment. Trajectories with equal boxes and ids are one tracklet. An id on several tracklets is lost."""
    limits.OBSERVATIONS.check(len(rows))
    places: dict[tuple[bytes, tuple[int, int], int], int] = {}
    pairs = [[places.setdefault(tracklet, len(places)) for tracklet in row["tracklets"]] for row in rows]
    boxes = [np.frombuffer(tube).reshape(FRAMES, 4) for tube, _, _ in places]
    uses = Counter(track_id for _, _, track_id in places)
    ids = [track_id if uses[track_id] == 1 else NONE for _, _, track_id in places]
    triplets, scores = [row["triplet"] for row in rows], [row["scores"] for row in rows]
    return Segment.from_arrays(boxes, triplets, pairs, scores, [span for _, span, _ in places], ids)
