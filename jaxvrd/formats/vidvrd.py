"""The annotation files of ImageNet-VidVRD and VidOR, and a detector's tracks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, located, parsing, require
from jaxvrd.core.records import Track, VideoAnnotation
from jaxvrd.core.records.checks import as_rows, whole
from jaxvrd.formats.files import PathLike, read_json, write_json
from jaxvrd.formats.imperfections import (
    Notes,
    as_id,
    as_probabilities,
    declared_size,
    empty_boxes,
    given_score,
    noting,
    require_coordinates,
)
from jaxvrd.formats.predictions import unwrap

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_BOX_ADVICE = "A box is xmin, ymin, xmax, ymax."
# The share of flipped boxes that is tolerated. It is low, since x, y, w, h read as corners flips only some boxes.
_MAX_FLIPPED = 0.05


def read_annotation(path: Path) -> VideoAnnotation:
    content = read_json(path)
    with noting(path) as notes, parsing():
        require(isinstance(content, dict), "must be one video's annotations. See docs/data.md.")
        if not any(key.lower().startswith("relation") for key in content):  # a video without labels
            content = {"subject/objects": [], "trajectories": [], "relation_instances": []} | content
        labels = _labels(content["subject/objects"])
        tracks = _annotated_tracks(content["trajectories"], labels, notes)
        position = {track.id: index for index, track in enumerate(tracks)}
        predicates, rows = [], []
        for number, record in enumerate(content["relation_instances"]):
            with located(f"relation {number}"):
                pair = whole([record["subject_tid"], record["object_tid"]], "subject_tid and object_tid").tolist()
                begin, end = whole([record["begin_fid"], record["end_fid"]], "begin_fid and end_fid").tolist()
                require(begin < end, f"frames {begin} to {end} are empty. end_fid is exclusive.")
                limits.FRAMES.check(end)
                require(labels.keys() >= set(pair), f"its tids {pair} are not both in subject/objects. Add them there.")
                require(record["predicate"].strip(), "the predicate is blank. Name it or drop the relation.")
                ends = [tracks[position[tid]] for tid in pair if tid in position]
                if len(ends) == 2 and all(begin < track.end and track.begin < end for track in ends):
                    predicates.append(record["predicate"].strip())
                    rows.append((position[pair[0]], position[pair[1]], begin, end))
        left_out = len(content["relation_instances"]) - len(rows)
        notes.leave_out("relation", "whose subject or object has no box in those frames", left_out)
        table = np.array(rows, np.int32).reshape(-1, 4)
        declared = int(whole(content.get("frame_count") or 0, "frame_count"))
        frames = max(declared, len(content["trajectories"]), int(table[:, 3].max(initial=0)))
        limits.FRAMES.check(frames)
        name = as_id(content["video_id"])
        size = declared_size(content) or (0, 0)
        return VideoAnnotation(name, frames, tracks, tuple(predicates), table[:, :2], table[:, 2:], size, left_out)


def _labels(objects: Any) -> dict[int, str]:
    labels: dict[int, str] = {}
    with located("subject/objects"):
        for item in objects:
            tid = int(whole(item["tid"], "tids"))
            known = labels.setdefault(tid, item["category"])
            require(known == item["category"], f"tid {tid} has two categories. Give each object its own tid.")
    return labels


def _annotated_tracks(trajectories: Any, labels: Mapping[int, str], notes: Notes) -> tuple[Track, ...]:
    with located("trajectories"):
        require(isinstance(trajectories, list), "must be a list, with a list of boxes for each frame.")
        rows = [
            (item["tid"], frame, *(item["bbox"][side] for side in _SIDES))
            for frame, items in enumerate(trajectories)
            for item in items or ()
        ]
        table = _sighting_table(rows)
        require_coordinates(table[:, 2:])
        empty = empty_boxes(table[:, 2:], _BOX_ADVICE, _MAX_FLIPPED)
        notes.leave_out("sighting", "with an empty box", empty.sum())
        tids = whole(table[~empty, 0], "tids")
        table = table[~empty, 1:]
    tracks = []
    for tid in np.unique(tids).tolist():
        with located(f"tid {tid}"):
            require(tid in labels, "it has boxes but is not listed in subject/objects. Add it there.")
            sightings = table[tids == tid]
            tracks.append(Track(tid, labels[tid], 1, sightings[:, 0], sightings[:, 1:]))
    return tuple(tracks)


def _sighting_table(rows: list[tuple[Any, ...]]) -> np.ndarray:
    """Converts rows of tid, frame and box to [N, 6]. After a fault, it checks each row to name the bad one."""
    try:
        return as_rows(rows, 6, "the tids and boxes")
    except InputError:
        for row in rows:
            with located(f"frame {row[1]}, tid {row[0]}"):
                as_rows([row], 6, "the tid and the box")
        raise


def write_annotation(path: Path, video: VideoAnnotation) -> None:
    trajectories: list[list[Any]] = [[] for _ in range(video.frames)]
    for track in video.tracks:
        for frame, box in zip(track.frames, track.boxes.tolist(), strict=True):
            trajectories[frame].append({"tid": track.id, "bbox": dict(zip(_SIDES, box, strict=True))})
    tids = np.array([track.id for track in video.tracks])[video.pairs].tolist()
    relations = [
        {"subject_tid": s, "object_tid": o, "predicate": predicate, "begin_fid": begin, "end_fid": end}
        for (s, o), predicate, (begin, end) in zip(tids, video.predicates, video.durations.tolist(), strict=True)
    ]
    content = {
        "video_id": video.name,
        "frame_count": video.frames,
        **({"width": video.size[0], "height": video.size[1]} if all(video.size) else {}),
        "subject/objects": [{"tid": track.id, "category": track.label} for track in video.tracks],
        "trajectories": trajectories,
        "relation_instances": relations,
    }
    write_json(path, content)


def read_tracks(path: PathLike) -> dict[str, tuple[Track, ...]]:
    """Reads each video's tracks. If its tids are not distinct whole numbers from 0, they are numbered in order."""
    content = read_json(path)
    with noting(path) as notes, parsing():
        videos = unwrap(content, "tracks")
        parsed = []
        renumbered = 0
        for name, records in videos.items():
            listed = isinstance(records, list) and all(isinstance(record, dict) for record in records)
            require(listed, f"video {name}: must be a list of tracks. See docs/formats.md.")
            tids = _distinct_tids(records)
            if tids is None:
                tids = list(range(len(records)))
                renumbered += 1
            for number, (tid, record) in enumerate(zip(tids, records, strict=True)):
                with located(f"video {name}, track {number}"):
                    parsed.append(_given_track(name, number, tid, record))
        if renumbered:
            notes.assume(f"in {renumbered} videos the tids repeat or are not numbers from 0, so their order is used")

        boxes = np.concatenate([np.zeros((0, 4)), *(given.boxes for given in parsed)])
        require_coordinates(boxes)
        empty = empty_boxes(boxes, _BOX_ADVICE, _MAX_FLIPPED)
        notes.leave_out("sighting", "with an empty box", empty.sum())
        usable = np.split(~empty, np.cumsum([len(given.boxes) for given in parsed], dtype=int))[:-1]
        scores = as_probabilities(np.array([given.score for given in parsed]), notes)
        tracks: dict[str, list[Track]] = {name: [] for name in videos}
        for given, kept, score in zip(parsed, usable, scores, strict=True):
            with located(f"video {given.video}, track {given.number}"):
                if kept.any():
                    track = Track(given.tid, given.label, score, given.frames[kept], given.boxes[kept])
                    tracks[given.video].append(track)
                else:
                    notes.leave_out("track", "without a box")
    return {name: tuple(tracks[name]) for name in videos}


class _GivenTrack(NamedTuple):
    """A track as the file gives it. Its boxes and score are checked later, with those of the whole file."""

    video: str
    number: int
    tid: int
    label: str
    score: float  # NaN if there is none
    frames: np.ndarray
    boxes: np.ndarray


def _given_track(video: str, number: int, tid: int, record: Any) -> _GivenTrack:
    trajectory = record["trajectory"]
    require(isinstance(trajectory, dict), 'trajectory must have a box for each frame number: {"0": BOX, "1": BOX}.')
    frames = whole(list(trajectory), "frame numbers")
    boxes = as_rows(list(trajectory.values()), 4, "the boxes")
    require(len(frames) == len(boxes), f"each frame needs a box. {_BOX_ADVICE}")
    return _GivenTrack(video, number, tid, record["category"], given_score(record), frames, boxes)


def _distinct_tids(records: Sequence[Any]) -> list[int] | None:
    """Returns the records' tids, or None unless they are distinct whole numbers from 0."""
    try:
        tids = whole([record.get("tid", number) for number, record in enumerate(records)], "tids")
    except InputError:
        return None
    return tids.tolist() if tids.ndim == 1 and len(np.unique(tids)) == len(records) else None


def write_tracks(path: PathLike, videos: Mapping[str, Sequence[Track]]) -> None:
    def record(track: Track) -> dict[str, Any]:
        trajectory = dict(zip(map(str, track.frames), track.boxes.round(2).tolist(), strict=True))
        return {"tid": track.id, "category": track.label, "score": track.score, "trajectory": trajectory}

    write_json(path, {name: [record(track) for track in tracks] for name, tracks in videos.items()})
