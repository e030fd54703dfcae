"""Segment observations as an .npz file."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import FRAMES, STRIDE, Labeller, Observations, Segment, SegmentTable
from jaxvrd.core.records.checks import whole
from jaxvrd.formats.files import PathLike, read_arrays, read_json, require_version, writing
from jaxvrd.formats.predictions import unwrap, with_arrays
from jaxvrd.formats.segment_predictions import parse_segment_predictions

FORMAT_VERSION = 1


def read_segments(path: PathLike, split: str | None = None) -> dict[str, Observations]:
    """Each video's observations, by id.

    Args:
        path: an .npz file as `write_segments` writes it, or video predictions that are each one segment long.
        split: only this split's videos; without it, everything in the file.

    Example:
        >>> write_segments("segments.npz", {"park": observations}, "test")
        >>> len(read_segments("segments.npz", "test")["park"])
        6
    """
    if str(path).lower().endswith(".npz"):
        arrays = read_arrays(path)
        with located(path):
            return _from_arrays(arrays, split)
    content = read_json(path, with_arrays)
    with located(path):
        require(split is None, "a JSON file has no splits. Drop --split.")
        name = PurePath(str(path).removesuffix(".gz")).stem
        return parse_segment_predictions({name: content} if isinstance(content, list) else unwrap(content))


def _grouped(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows sorted by key, and the position at which each key's rows begin."""
    order = np.argsort(keys, kind="stable")
    return order, np.searchsorted(keys[order], np.arange(groups + 1))


def _from_arrays(arrays: Mapping[str, np.ndarray], split: str | None) -> dict[str, Observations]:
    require_version(int(arrays.get("format_version", 1)), FORMAT_VERSION)
    names, objects, predicates = (
        tuple(arrays[key].astype(str).tolist()) for key in ("video_ids", "objects", "predicates")
    )
    counts, video, start = (whole(arrays[key], key) for key in ("num_segments", "tracklet_video", "tracklet_start"))
    pairs = whole(arrays["tracklets"], "tracklets").reshape(-1, 2)
    boxes = arrays["tracklet_boxes"]
    spans = arrays.get("tracklet_span", np.tile([0, FRAMES], (len(video), 1)))
    ids = arrays.get("tracklet_id", np.full(len(video), NONE))
    features = arrays.get("tracklet_features", np.zeros((len(video), 0)))
    limits.FRAMES.check(STRIDE * int(counts.max(initial=0)))
    require(len(set(names)) == len(names) == len(counts), "video_ids must be distinct, with one of num_segments each.")
    require(
        len(video) == len(start) == len(boxes) == len(spans) == len(ids) == len(features),
        "the tracklet_ arrays must be equally long.",
    )
    require(
        len(pairs) == len(arrays["triplets"]) == len(arrays["scores"]),
        "triplets, tracklets and scores must be equally long.",
    )
    require(
        (video < len(names)).all() and (pairs < len(video)).all(),
        "tracklet_video or tracklets has an index out of range.",
    )
    stray = np.flatnonzero((start % STRIDE != 0) | (start // STRIDE >= counts[video]))
    require(
        not len(stray),
        f"tracklet {stray[:1]}: tracklet_start must be a multiple of {STRIDE} within the video's num_segments.",
    )
    firsts = np.cumsum(counts) - counts  # each video's first segment, counted through the whole file
    segment = firsts[video] + start // STRIDE
    stray = np.flatnonzero(segment[pairs[:, 0]] != segment[pairs[:, 1]])
    require(not len(stray), f"observation {stray[:1]}: its two tracklets must be of one segment.")

    tracklet_order, tracklet_bounds = _grouped(segment, counts.sum())
    row_order, row_bounds = _grouped(segment[pairs[:, 0]], counts.sum())
    slot = np.argsort(tracklet_order) - tracklet_bounds[segment]  # each tracklet's index within its segment
    empty = Segment.empty()
    videos = {}
    for index in _videos_of(arrays, split):
        segments = [empty] * counts[index]
        tracklet_counts = np.diff(tracklet_bounds[firsts[index] :][: counts[index] + 1])
        for number in np.flatnonzero(tracklet_counts).tolist():
            at = firsts[index] + number
            tracklets = tracklet_order[tracklet_bounds[at] : tracklet_bounds[at + 1]]
            rows = row_order[row_bounds[at] : row_bounds[at + 1]]
            with located(f"video {names[index]}, segment {number}"):
                observed = arrays["triplets"][rows], slot[pairs[rows]], arrays["scores"][rows]
                vectors = features[tracklets] if features.size else None
                segments[number] = Segment.from_arrays(
                    boxes[tracklets], *observed, spans[tracklets], ids[tracklets], vectors
                )
        with located(f"video {names[index]}"):
            videos[names[index]] = Observations(segments, objects, predicates)
    return videos


def _videos_of(arrays: Mapping[str, np.ndarray], split: str | None) -> np.ndarray:
    if split is None:
        return np.arange(len(arrays["video_ids"]))
    splits = arrays["splits"].astype(str)
    require(splits.shape == arrays["video_ids"].shape, "splits must name one split for each of video_ids.")
    require(split in splits, f"has no {split!r} split, only {', '.join(np.unique(splits))}. Name one with --split.")
    return np.flatnonzero(splits == split)


def write_segments(path: PathLike, videos: Mapping[str, Observations], split: str = "test") -> None:
    """Writes observations in the .npz form that `read_segments`, `jaxvrd associate` and `jaxvrd sweep` read.

    Args:
        path: the file, whose name ends in .npz.
        videos: by id. Each may have its own names.
        split: the split that they are recorded under.

    Example:
        >>> write_segments("segments.npz", {"park": observations}, "train")
    """
    require(str(path).endswith(".npz"), f"{path}: a segments file's name must end in .npz.")
    require(videos, "There are no videos to write.")
    objects, predicates = Labeller(), Labeller()
    triplets = []
    for video in videos.values():
        classes, verbs = objects.number(video.objects), predicates.number(video.predicates)
        rows = video.table.triplets[video.table.mask]
        triplets.append(np.column_stack([classes[rows[:, 0]], verbs[rows[:, 1]], classes[rows[:, 2]]]))
    table = SegmentTable.joined([video.table for video in videos.values()])
    real = table.spans[:, 1] > 0
    lengths = np.array([len(video) for video in videos.values()])
    segment = table.tracklet_places[0][real]
    video_index = np.searchsorted(np.cumsum(lengths), segment, "right")
    arrays: dict[str, Any] = {
        "tracklet_video": video_index,
        "tracklet_start": STRIDE * (segment - (np.cumsum(lengths) - lengths)[video_index]),
        "tracklet_boxes": table.boxes[real],
        "tracklet_span": table.spans[real],
        "tracklet_id": table.ids[real],
        "triplets": np.concatenate(triplets),
        "scores": table.scores[table.mask],
        "tracklets": (np.cumsum(real) - 1)[table.pairs[table.mask]],
    }
    if table.feature_width:
        arrays["tracklet_features"] = table.features[real]
    arrays |= {
        "objects": objects.names,
        "predicates": predicates.names,
        "video_ids": list(videos),
        "splits": [split] * len(videos),
        "num_segments": lengths,
    }
    with writing(path) as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)
