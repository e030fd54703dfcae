"""The annotation files of ImageNet-VidVRD and VidOR, and a detector's tracks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.console import log
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import Track, VideoAnnotation
from jaxvrd.core.records.checks import as_boxes, as_rows, require_pixels, whole
from jaxvrd.formats.files import PathLike, read_json, write_json

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def read_annotation(path: Path) -> VideoAnnotation:
    content = read_json(path)
    with located(path):
        if not any(key.lower().startswith("relation") for key in content):  # a video without labels
            content = {"subject/objects": [], "trajectories": [], "relation_instances": []} | content
        tracks = _annotated_tracks(content)
        require_pixels(*(track.boxes for track in tracks))
        position = {track.id: index for index, track in enumerate(tracks)}
        predicates, rows = [], []
        for number, record in enumerate(content["relation_instances"]):
            with located(f"relation {number}"):
                pair = [int(record["subject_tid"]), int(record["object_tid"])]
                begin, end = whole([record["begin_fid"], record["end_fid"]], "begin_fid and end_fid").tolist()
                require(begin < end, f"frames {begin} to {end} are empty. end_fid is exclusive.")
                limits.FRAMES.check(end)
                for tid in pair:
                    require(tid in position, f"tid {tid} has no boxes in trajectories. Add them or drop the relation.")
                    track = tracks[position[tid]]
                    require(
                        begin < track.end and track.begin < end, f"tid {tid} has no box in frames {begin} to {end}."
                    )
                require(record["predicate"].strip(), "the predicate is blank. Name it or drop the relation.")
                predicates.append(record["predicate"].strip())
                rows.append((position[pair[0]], position[pair[1]], begin, end))
        table = np.array(rows, np.int32).reshape(-1, 4)
        frames = max(int(content.get("frame_count", 0)), len(content["trajectories"]), int(table[:, 3].max(initial=0)))
        limits.FRAMES.check(frames)
        return VideoAnnotation(str(content["video_id"]), frames, tracks, tuple(predicates), table[:, :2], table[:, 2:])


def _annotated_tracks(content: Any) -> tuple[Track, ...]:
    labels = {int(item["tid"]): item["category"] for item in content["subject/objects"]}
    rows = defaultdict(list)
    with located("trajectories"):
        for frame, items in enumerate(content["trajectories"]):
            for item in items:
                box = item["bbox"]
                rows[int(item["tid"])].append((frame, box["xmin"], box["ymin"], box["xmax"], box["ymax"]))
    tracks = []
    for tid in sorted(rows):
        with located(f"tid {tid}"):
            require(tid in labels, "it has boxes but is not listed in subject/objects. Add it there.")
            table = as_rows(rows[tid], 5, "the boxes")
            tracks.append(Track(tid, labels[tid], 1, table[:, 0], table[:, 1:]))
    return tuple(tracks)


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
        "subject/objects": [{"tid": track.id, "category": track.label} for track in video.tracks],
        "trajectories": trajectories,
        "relation_instances": relations,
    }
    write_json(path, content)


def read_tracks(path: PathLike) -> dict[str, tuple[Track, ...]]:
    """Each video's tracks. Where a video's tids are not distinct whole numbers from 0, their order numbers them."""
    content, videos, renumbered = read_json(path), {}, 0
    with located(path):
        for name, records in content.items():
            ids = [str(record.get("tid", number)) for number, record in enumerate(records)]
            if len(set(ids)) < len(ids) or not all(tid.isdecimal() and int(tid) < 2**31 for tid in ids):
                ids = list(map(str, range(len(records))))
                renumbered += 1
            tracks = []
            for number, (tid, record) in enumerate(zip(ids, records, strict=True)):
                with located(f"video {name}, track {number}"):
                    frames, boxes = np.array(list(record["trajectory"])), list(record["trajectory"].values())
                    tracks.append(Track(int(tid), record["category"], record["score"], frames, as_boxes(boxes)))
            videos[name] = tuple(tracks)
        require_pixels(*(track.boxes for tracks in videos.values() for track in tracks))
    if renumbered:
        log.info(f"{path}: in {renumbered} videos the tids repeat or are not numbers from 0; their order is used.")
    return videos


def write_tracks(path: PathLike, videos: Mapping[str, Sequence[Track]]) -> None:
    def record(track: Track) -> dict[str, Any]:
        trajectory = dict(zip(map(str, track.frames), track.boxes.round(2).tolist(), strict=True))
        return {"tid": track.id, "category": track.label, "score": track.score, "trajectory": trajectory}

    write_json(path, {name: [record(track) for track in tracks] for name, tracks in videos.items()})
