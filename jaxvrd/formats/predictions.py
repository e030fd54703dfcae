"""Predicted relations in the benchmarks' JSON form."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import ImageRelations, Labeller, Track, VideoRelation, VideoRelations, Vocabulary
from jaxvrd.core.records.checks import as_boxes, finite, known_ids, whole
from jaxvrd.core.records.videos import TRACK_KEYS
from jaxvrd.formats.files import PathLike, read_json, to_json, writing
from jaxvrd.formats.imperfections import require_coordinates

VERSION = "VERSION 1.0"
TRAJECTORIES = ("sub_traj", "obj_traj")
_LONG_SECONDS = 600  # past this, a video's relations refer to its tracks and do not repeat their boxes


class TripletNumbering:
    """Builds a file's vocabulary while its records are read."""

    def __init__(self) -> None:
        self._objects, self._predicates = Labeller(), Labeller()

    def __call__(self, record: Any) -> tuple[int, int, int]:
        names = parse_triplet(record)
        return self._objects(names[0]), self._predicates(names[1]), self._objects(names[2])

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self._objects.names), tuple(self._predicates.names))


def with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    """Converts a record's trajectories to arrays. As lists of Python floats, those of a split take gigabytes."""
    for key in record.keys() & set(TRAJECTORIES):
        with suppress(ValueError, TypeError, OverflowError):  # it is reported later, with its place in the file
            record[key] = np.array(record[key], np.float64)
    return record


def unwrap(content: Any, what: str = "relations") -> dict[str, Any]:
    """Returns the lists by image or video, with or without the wrapper `results`. A video may have that name too."""
    form = f'must be {{"results": {{id: [{what}]}}}}.'
    require(isinstance(content, dict), form)
    if isinstance(content.get("results"), dict):
        return content["results"]
    require("results" not in content or all(isinstance(value, list) for value in content.values()), form)
    return content


def parse_records(name: str, records: Any, parse: Callable[[Any], Any]) -> list[Any]:
    require(isinstance(records, list), f"{name}: must be a list of relations.")
    parsed = []
    for number, record in enumerate(records):
        with located(f"{name}, relation {number}"):
            parsed.append(parse(record))
    return parsed


def parse_triplet(record: Any) -> tuple[str, str, str]:
    names = record["triplet"]
    require(isinstance(names, list) and len(names) == 3, "triplet must be [subject, predicate, object].")
    for name in names:
        require(isinstance(name, str) and name.strip(), f"the label {name!r} must be a name, in quotes.")
    return tuple(names)


def parse_duration(record: Any) -> tuple[int, int]:
    begin, end = whole(record["duration"], "duration").tolist()
    require(begin < end, f"duration [{begin}, {end}) is empty. The end is exclusive.")
    limits.FRAMES.check(end)
    return begin, end


def parse_trajectory(record: Any, key: str) -> np.ndarray:
    """The boxes [frames, 4] under one of the `TRAJECTORIES`."""
    begin, end = parse_duration(record)
    count = len(record[key])
    require(
        count == end - begin,
        f"{key} has {count} boxes, but duration [{begin}, {end}) has {end - begin} frames. The end is exclusive.",
    )
    return as_boxes(record[key])


def parse_score(record: Any) -> float:
    return float(finite(record["score"], "the score"))


def parse_ids(record: Any) -> tuple[int, int]:
    """Returns the subject's and the object's id. Anything but a whole number from 0 becomes NONE."""
    return _parse_id(record.get("subject_id")), _parse_id(record.get("object_id"))


def _parse_id(value: Any) -> int:
    if type(value) is not int:
        digits = re.fullmatch(r"([0-9]{1,10})(\.0)?", str(value))
        value = int(digits[1]) if digits else NONE
    return value if 0 <= value < 2**31 else NONE


def read_image_predictions(path: PathLike) -> dict[str, ImageRelations]:
    """Each image's relations from a predictions file.

    Args:
        path: JSON in the benchmarks' form, which may be gzipped.

    Example:
        >>> write_predictions("ride.json", {"ride.jpg": image_relations})
        >>> read_image_predictions("ride.json")["ride.jpg"][0].object
        'horse'
    """
    content = read_json(path)
    numbering = TripletNumbering()

    def parse(record: Any) -> tuple:
        triplet = numbering(record)
        score = parse_score(record)
        return triplet, score, as_boxes([record["sub_box"], record["obj_box"]]), parse_ids(record)

    def relations(rows: list[tuple]) -> ImageRelations:
        triplets, scores, boxes, ids = (np.array([row[field] for row in rows]) for field in range(4))
        triplets = triplets.reshape(-1, 3).astype(int)
        return ImageRelations(vocabulary, triplets, scores, boxes.reshape(-1, 2, 4), ids.reshape(-1, 2).astype(int))

    with located(path):
        parsed = {name: parse_records(f"image {name}", records, parse) for name, records in unwrap(content).items()}
        vocabulary = numbering.vocabulary
        images = {name: relations(rows) for name, rows in parsed.items()}
        require_coordinates(*(image.boxes for image in images.values()))
    return images


def read_video_predictions(path: PathLike) -> dict[str, VideoRelations]:
    """Each video's relations from a predictions file.

    Args:
        path: JSON in the benchmarks' form, which may be gzipped.

    Example:
        >>> write_predictions("park.json", associate({"park": observations}))
        >>> read_video_predictions("park.json")["park"][0].subject_boxes.shape
        (105, 4)
    """
    content = read_json(path, with_arrays)
    videos = {}
    with located(path):
        results = unwrap(content)
        for name, records in results.items():
            with located(f"video {name}, objects"):
                listed = content.get("objects", {}).get(name, ()) if results is not content else ()
                tracks = {entry["id"]: Track(*(entry[key] for key in TRACK_KEYS)) for entry in listed}
            rows = parse_records(f"video {name}", records, partial(_video_relation, tracks=tracks))
            videos[name] = VideoRelations.from_rows(rows, tracks)
            records.clear()  # a split's trajectories are too large to hold twice
        require_coordinates(*(video.boxes for video in videos.values()))
    return videos


def _video_relation(record: Any, tracks: Mapping[int, Track]) -> VideoRelation:
    ids = parse_ids(record)
    begin, end = parse_duration(record)
    boxes = [
        np.zeros((0, 4)) if key not in record and track_id in tracks else parse_trajectory(record, key)
        for key, track_id in zip(TRAJECTORIES, ids, strict=True)
    ]
    subject_id, object_id = known_ids(np.array(ids), 2)
    return VideoRelation(
        *parse_triplet(record), parse_score(record), begin, end, boxes[0], boxes[1], None, subject_id, object_id
    )


def write_predictions(
    path: PathLike, results: Mapping[str, ImageRelations | VideoRelations], head: Mapping[str, Any] | None = None
) -> None:
    """Writes relations in the benchmarks' form, which their evaluators read.

    Args:
        path: the file; a name that ends in .gz is gzipped.
        results: by image file name, or by video id.
        head: further keys, which come first. With them, the objects are always written too.

    Example:
        >>> write_predictions("relations.json.gz", {"ride.jpg": image_relations})
    """
    long_videos = {name: rows for name, rows in results.items() if isinstance(rows, VideoRelations) and _is_long(rows)}

    def records(name: str) -> Iterator[dict[str, Any]]:
        rows = (row.without_known_boxes() for row in long_videos[name]) if name in long_videos else results[name]
        return (relation.record() for relation in rows)

    def objects(relations: ImageRelations | VideoRelations) -> Iterator[dict[str, Any]]:
        if isinstance(relations, ImageRelations):
            yield from relations[:0].to_dict()["objects"]
            return
        for track in relations.objects.values():
            yield {key: getattr(track, key) for key in TRACK_KEYS} | {"boxes": track.boxes.round(2)}

    with writing(path) as file:
        file.write(to_json({"version": VERSION, **(head or {})})[:-1] + b',"results":')
        file.writelines(_json_chunks({name: records(name) for name in results}))
        with_objects = results if head else long_videos
        if with_objects:
            file.write(b',"objects":')
            file.writelines(_json_chunks({name: objects(rows) for name, rows in with_objects.items()}))
        file.write(b"}\n")


def _is_long(relations: VideoRelations) -> bool:
    return bool(relations.objects) and (relations.clock is None or relations.clock[-1] > _LONG_SECONDS)


def _json_chunks(lists: Mapping[str, Iterable[Any]]) -> Iterator[bytes]:
    """Yields {name: [items]} as JSON, one item at a time. A split's trajectories are hundreds of megabytes of text."""
    yield b"{"
    for list_index, (name, items) in enumerate(lists.items()):
        yield (b"," if list_index else b"") + to_json(name) + b":["
        for index, item in enumerate(items):
            yield (b"," if index else b"") + to_json(item)
        yield b"]"
    yield b"}"
