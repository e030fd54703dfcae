"""Predicted relations in the benchmarks' JSON form."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import ImageRelations, Labeller, VideoRelations, Vocabulary
from jaxvrd.core.records.checks import as_boxes, finite, require_pixels, whole
from jaxvrd.formats.files import PathLike, read_json, to_json, writing

VERSION = "VERSION 1.0"


class TripletNumbering:
    """Builds a file's vocabulary while its records are read."""

    def __init__(self) -> None:
        self._objects, self._predicates = Labeller(), Labeller()

    def __call__(self, record: Any) -> tuple[int, int, int]:
        names = record["triplet"]
        require(isinstance(names, list) and len(names) == 3, "triplet must be [subject, predicate, object].")
        return self._objects(names[0]), self._predicates(names[1]), self._objects(names[2])

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self._objects.names), tuple(self._predicates.names))


def with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    """As lists of Python floats, a split's trajectories take gigabytes."""
    for key in record.keys() & {"sub_traj", "obj_traj"}:
        with suppress(ValueError, TypeError):  # it is reported later, with its place in the file
            record[key] = np.array(record[key], np.float64)
    return record


def unwrap(content: Any) -> dict[str, Any]:
    results = content.get("results", content) if isinstance(content, dict) else None
    require(isinstance(results, dict), 'must be {"results": {id: [relations]}}.')
    return dict(results)  # type: ignore[arg-type]


def parse_records(name: str, records: Any, parse: Callable[[Any], Any]) -> list[Any]:
    require(isinstance(records, list), f"{name}: must be a list of relations.")
    parsed = []
    for number, record in enumerate(records):
        with located(f"{name}, relation {number}"):
            parsed.append(parse(record))
    return parsed


def parse_trajectories(record: Any) -> tuple[int, int, np.ndarray]:
    """A video record's begin, end and boxes [2, frames, 4]."""
    begin, end = whole(record["duration"], "duration").tolist()
    require(begin < end, f"duration [{begin}, {end}) is empty. The end is exclusive.")
    limits.FRAMES.check(end)
    for key in ("sub_traj", "obj_traj"):
        count = len(record[key])
        require(
            count == end - begin,
            f"{key} has {count} boxes, but duration [{begin}, {end}) has {end - begin} frames. The end is exclusive.",
        )
    return begin, end, np.stack([as_boxes(record["sub_traj"]), as_boxes(record["obj_traj"])])


def parse_score(record: Any) -> float:
    return float(finite(record["score"], "the score"))


def parse_ids(record: Any) -> tuple[int, int]:
    """Other tools name objects in their own ways, so anything but a whole number from 0 counts as unknown."""
    subject, object_ = (record.get(key) for key in ("subject_id", "object_id"))
    return _known(subject), _known(object_)


def _known(value: Any) -> int:
    return value if type(value) is int and 0 <= value < 2**31 else NONE


def read_image_predictions(path: PathLike) -> dict[str, ImageRelations]:
    """Each image's relations from a predictions file.

    Args:
        path: JSON in the benchmarks' form, which may be gzipped.

    Example:
        >>> write_predictions("ride.json", {"ride.jpg": image_relations})
        >>> read_image_predictions("ride.json")["ride.jpg"][0].object
        'horse'
    """
    content, number = read_json(path), TripletNumbering()

    def parse(record: Any) -> tuple:
        return number(record), parse_score(record), as_boxes([record["sub_box"], record["obj_box"]]), parse_ids(record)

    def relations(rows: list[tuple]) -> ImageRelations:
        triplets, scores, boxes, ids = (np.array([row[field] for row in rows]) for field in range(4))
        triplets, ids = triplets.reshape(-1, 3).astype(int), ids.reshape(-1, 2).astype(int)
        return ImageRelations(vocabulary, triplets, scores, boxes.reshape(-1, 2, 4), ids)

    with located(path):
        parsed = {name: parse_records(f"image {name}", records, parse) for name, records in unwrap(content).items()}
        vocabulary = number.vocabulary
        images = {name: relations(rows) for name, rows in parsed.items()}
        require_pixels(*(image.boxes for image in images.values()))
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
    content, number = read_json(path, with_arrays), TripletNumbering()

    def parse(record: Any) -> tuple:
        return number(record), parse_score(record), *parse_trajectories(record), parse_ids(record)

    def relations(rows: list[tuple]) -> VideoRelations:
        if not rows:
            return VideoRelations.empty(vocabulary)
        triplets, scores, begins, ends, tubes, ids = zip(*rows, strict=True)
        durations = np.column_stack([begins, ends])
        lengths = np.diff(durations).repeat(2)
        starts = (np.cumsum(lengths) - lengths).reshape(-1, 2)
        boxes = np.concatenate([tube.reshape(-1, 4) for tube in tubes])
        return VideoRelations(vocabulary, np.array(triplets), np.array(scores), durations, starts, boxes, np.array(ids))

    with located(path):
        parsed = {name: parse_records(f"video {name}", records, parse) for name, records in unwrap(content).items()}
        vocabulary = number.vocabulary
        videos = {name: relations(rows) for name, rows in parsed.items()}
        require_pixels(*(video.boxes for video in videos.values()))
    return videos


def write_predictions(path: PathLike, results: Mapping[str, ImageRelations | VideoRelations]) -> None:
    """Writes relations in the benchmarks' form, which their evaluators read.

    Args:
        path: the file; a name that ends in .gz is gzipped.
        results: by image file name, or by video id.

    Example:
        >>> write_predictions("relations.json.gz", {"ride.jpg": image_relations})
    """
    # One relation at a time: a split's trajectories run to hundreds of megabytes of text.
    with writing(path) as file:
        file.write(b'{"version":' + to_json(VERSION) + b',"results":{')
        for comma, (name, relations) in _separated(results.items()):
            file.write(comma + to_json(name) + b":[")
            file.writelines(comma + to_json(relation.record()) for comma, relation in _separated(relations))
            file.write(b"]")
        file.write(b"}}\n")


def _separated(items: Iterable[Any]) -> Iterator[tuple[bytes, Any]]:
    return ((b"," if position else b"", item) for position, item in enumerate(items))
