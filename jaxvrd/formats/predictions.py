"""Predicted relations in the benchmarks' JSON form."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from jaxvrd import limits
from jaxvrd.errors import located, require
from jaxvrd.formats.files import PathLike, read_json, to_json, writing
from jaxvrd.records import ImageRelation, ImageRelations, Labeller, VideoRelation, VideoRelations, Vocabulary
from jaxvrd.records.checks import as_boxes, finite, require_pixels, whole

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


def read_image_predictions(path: PathLike) -> dict[str, ImageRelations]:
    content, number = read_json(path), TripletNumbering()

    def parse(record: Any) -> tuple:
        return number(record), parse_score(record), as_boxes([record["sub_box"], record["obj_box"]])

    def relations(rows: list[tuple]) -> ImageRelations:
        triplets, scores, boxes = (np.array([row[field] for row in rows]) for field in range(3))
        return ImageRelations(vocabulary, triplets.reshape(-1, 3).astype(int), scores, boxes.reshape(-1, 2, 4))

    with located(path):
        parsed = {name: parse_records(f"image {name}", records, parse) for name, records in unwrap(content).items()}
        vocabulary = number.vocabulary
        images = {name: relations(rows) for name, rows in parsed.items()}
        require_pixels(*(image.boxes for image in images.values()))
    return images


def read_video_predictions(path: PathLike) -> dict[str, VideoRelations]:
    content, number = read_json(path, with_arrays), TripletNumbering()

    def parse(record: Any) -> tuple:
        return number(record), parse_score(record), *parse_trajectories(record)

    def relations(rows: list[tuple]) -> VideoRelations:
        if not rows:
            return VideoRelations.empty(vocabulary)
        triplets, scores, begins, ends, tubes = zip(*rows, strict=True)
        durations = np.column_stack([begins, ends])
        lengths = np.diff(durations).repeat(2)
        starts = (np.cumsum(lengths) - lengths).reshape(-1, 2)
        boxes = np.concatenate([tube.reshape(-1, 4) for tube in tubes])
        return VideoRelations(vocabulary, np.array(triplets), np.array(scores), durations, starts, boxes)

    with located(path):
        parsed = {name: parse_records(f"video {name}", records, parse) for name, records in unwrap(content).items()}
        vocabulary = number.vocabulary
        videos = {name: relations(rows) for name, rows in parsed.items()}
        require_pixels(*(video.boxes for video in videos.values()))
    return videos


def write_predictions(path: PathLike, results: Mapping[str, ImageRelations | VideoRelations]) -> None:
    """Writes one relation at a time: a split's trajectories run to hundreds of megabytes of text."""
    with writing(path) as file:
        file.write(b'{"version":' + to_json(VERSION) + b',"results":{')
        for comma, (name, relations) in _separated(results.items()):
            file.write(comma + to_json(name) + b":[")
            file.writelines(comma + to_json(_record(relation)) for comma, relation in _separated(relations))
            file.write(b"]")
        file.write(b"}}\n")


def _separated(items: Iterable[Any]) -> Iterator[tuple[bytes, Any]]:
    return ((b"," if position else b"", item) for position, item in enumerate(items))


def _record(relation: ImageRelation | VideoRelation) -> dict[str, Any]:
    record = {"triplet": relation[:3], "score": relation.score}
    if isinstance(relation, ImageRelation):
        return record | {"sub_box": relation.subject_box, "obj_box": relation.object_box}
    timing = {"duration": (relation.begin, relation.end)} | ({"seconds": relation.seconds} if relation.seconds else {})
    return record | timing | {"sub_traj": relation.subject_boxes, "obj_traj": relation.object_boxes}
