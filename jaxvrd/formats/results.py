"""One input's file in a results folder: its predictions in the benchmarks' form, and where they came from."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import ijson
import numpy as np
import orjson

from jaxvrd.core.errors import InputError, located, require
from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records import ImageRelations, VideoRelations
from jaxvrd.formats.files import digest, reading, require_version, to_json, writing
from jaxvrd.formats.predictions import VERSION, parse_triplet, write_predictions

FORMAT_VERSION = 3  # version 1 has predictions only; version 2 has an absolute source, and ends at `senses`
WATCHED = "watch:"  # starts the source of an event of `watch`, which is a camera's name and no path
BOX_STRIDE = 4  # a `Summary` keeps every fourth box of a track


@dataclass(frozen=True)
class Origin:
    """The input and the settings that a result came from. It stands first in the file, to be read without the rest."""

    key: str  # the input's id in the predictions
    source: str = ""  # the input's path from the results folder, with forward slashes
    content: str = ""  # fingerprints of the input, and of all else that decides the result
    settings: str = ""
    size: tuple[int, int] = (0, 0)  # width and height
    seconds: float | None = None  # a video's length
    frames: int = 1
    senses: Mapping[str, str] = field(default_factory=dict)  # label: WordNet synset
    parts: Mapping[str, str] = field(default_factory=dict)  # the fingerprints that `settings` is made of, by name
    looked_for: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the run's "classes" and "predicates"
    first_second: float = 0  # where an event of `watch` lies in its source

    def __post_init__(self) -> None:
        texts = self.key, self.source, self.content, self.settings, *self.senses.values(), *self.parts.values()
        texts += tuple(name for names in self.looked_for.values() for name in names)
        require(all(isinstance(text, str) for text in texts), "a name in its origin is not text. Run detect again.")
        _require_numbers(self.size, 2)
        _require_numbers([0 if self.seconds is None else self.seconds, self.frames, self.first_second], 3)

    @property
    def names_digest(self) -> str:
        """A digest of the names that the run looked for."""
        return digest(to_json(self.looked_for).decode())


class Object(NamedTuple):
    id: int
    label: str
    score: float
    frames: Any  # [n], a sample of the frames that it is in; [0] in an image
    boxes: Any  # [n, 4]


class Relation(NamedTuple):
    subject: Object
    predicate: str
    object: Object
    score: float
    seconds: tuple[float, float] | None
    frames: tuple[int, int]

    def boxes(self) -> list[float]:
        """The subject's box and the object's box in the relation's first frame, as eight numbers."""
        ends = self.subject, self.object
        if self.seconds is None:
            return [*self.subject.boxes[0], *self.object.boxes[0]]
        return np.concatenate([interpolate(np.array(self.frames[0]), end.frames, end.boxes) for end in ends]).tolist()


class Summary(NamedTuple):
    """A result as it is searched and shown. Thousands are read at a time, so only what is used is checked."""

    origin: Origin
    objects: list[Object]
    relations: list[Relation]


def write_result(path: Path, origin: Origin, relations: ImageRelations | VideoRelations) -> None:
    head = {"format_version": FORMAT_VERSION, "source": origin.source, "origin": asdict(origin)}
    del head["origin"]["source"]  # type: ignore[attr-defined]
    write_predictions(path, {origin.key: relations}, head)


def copy_result(path: Path, target: Path, key: str, source: str) -> None:
    """Writes a result again, for an input of the same content under another name."""
    with reading(path) as file, located(path):
        content = orjson.loads(file.read())
        for part in ("results", "objects"):
            content[part] = {key: content[part][content["origin"]["key"]]}
        content["source"] = source
        content["origin"]["key"] = key
    with writing(target) as file:
        file.write(to_json(content) + b"\n")


def read_origin(path: Path) -> Origin:
    """Reads only the start of a result. Refuses a file that `jaxvrd detect` did not write."""
    with reading(path) as file, located(path):
        head: dict[str, Any] = {}
        try:
            for key, value in ijson.kvitems(file, "", use_float=True, buf_size=4096):
                head[key] = value
                if key in ("origin", "results"):
                    break
        except (ijson.JSONError, UnicodeDecodeError):
            raise InputError("broken JSON.") from None
        return _origin(head)


def _origin(head: Mapping[str, Any]) -> Origin:
    require(head.get("version") == VERSION, "not a result of jaxvrd detect.")
    require_version(head.get("format_version", 1), FORMAT_VERSION)
    if "origin" in head:
        return Origin(**head["origin"] | {"source": head["source"], "size": tuple(head["origin"]["size"])})
    (key,) = head["results"]
    return Origin(key)


def read_summary(path: Path) -> Summary:
    with reading(path) as file, located(path):
        content = orjson.loads(file.read())
        origin = _origin(content)
        objects = _Objects(content.get("objects", {}).get(origin.key, ()))
        relations = [_relation(record, objects) for record in content["results"][origin.key]]
    return Summary(origin, [*objects.listed.values(), *objects.unlisted.values()], relations)


class _Objects:
    """A result's objects: those that the file lists by id, and those that only its relations' boxes describe."""

    def __init__(self, records: Iterable[Any]) -> None:
        self.listed = {record["id"]: _object(record) for record in records}
        self.unlisted: dict[Any, Object] = {}

    def find(self, relation: Any, role: str, label: str) -> Object:
        """Returns the object that has the `role`, "subject" or "object", in a relation's record."""
        if known := self.listed.get(relation.get(f"{role}_id")):
            # The file lists a track's final label, which may differ from its label during this relation.
            return known if known.label == label else known._replace(label=label)
        begin = relation.get("duration", [0])[0]
        boxes = relation.get(f"{role[:3]}_traj") or [relation[f"{role[:3]}_box"]]
        key = label, begin, len(boxes), *boxes[0]
        if key not in self.unlisted:
            number = max(self.listed, default=-1) + 1 + len(self.unlisted)
            frames = range(begin, begin + len(boxes))
            self.unlisted[key] = _object({"id": number, "label": label, "score": 1, "frames": frames, "boxes": boxes})
        return self.unlisted[key]


def _relation(record: Any, objects: _Objects) -> Relation:
    subject, predicate, object_ = parse_triplet(record)
    ends = objects.find(record, "subject", subject), objects.find(record, "object", object_)
    seconds = record.get("seconds")
    frames = record.get("duration", (0, 1))
    _require_numbers([record["score"], *frames], 3)
    if seconds is not None:
        _require_numbers(seconds, 2)
    return Relation(ends[0], predicate, ends[1], float(record["score"]), seconds, frames)


def _object(record: Mapping[str, Any]) -> Object:
    require(isinstance(record["label"], str), "an object's label must be a name, in quotes.")
    _require_numbers([record["id"], record["score"]], 2)
    if "box" in record:
        _require_numbers(record["box"], 4)
        return Object(record["id"], record["label"], record["score"], [0], [record["box"]])
    frames, boxes = record["frames"], record["boxes"]
    require(len(frames) == len(boxes) > 0, "an object needs one box for each of its frames.")
    rows = [*range(0, len(frames) - 1, BOX_STRIDE), len(frames) - 1]
    frames, boxes = [frames[row] for row in rows], [boxes[row] for row in rows]
    _require_numbers(frames, len(rows))
    _require_numbers([side for box in boxes for side in box], 4 * len(rows))
    return Object(record["id"], record["label"], record["score"], np.array(frames), np.reshape(boxes, (-1, 4)))


def _require_numbers(values: Sequence[Any], count: int) -> None:
    with suppress(TypeError):  # `abs` refuses what is no number
        if len(values) == count and max(map(abs, values)) < 2**31:
            return
    raise InputError(f"expected {count} numbers below 2**31, but found {values!r:.60}. Run detect again.")
