"""COCO's JSON form: scored detections, for images or for the frames of a video, and annotations with relations."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, located, named, parsing, require
from jaxvrd.core.geometry import from_xywh, to_xywh
from jaxvrd.core.records import Detections, ImageAnnotation, Labeller, label_key
from jaxvrd.core.records.checks import finite, whole
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.formats.files import PACKAGE_DATA, PathLike, read_json, write_json
from jaxvrd.formats.frame_numbers import number_frames
from jaxvrd.formats.identities import Sightings, are_track_ids, as_numbers, object_ids
from jaxvrd.formats.imperfections import (
    Notes,
    as_id,
    as_probabilities,
    declared_size,
    empty_boxes,
    frames_looked_at,
    given_score,
    noting,
    require_coordinates,
)
from jaxvrd.formats.matching import find_by_name
from jaxvrd.formats.placement import may_be_corners, refuse_corners, require_inside

_BOX_ADVICE = "A bbox is [x, y, width, height]."
_TRACK_KEYS = ("track_id", "tracker_id", "tracking_id")
_INDEX_ADVICE = (
    "put the list under `annotations` beside `images` and `categories`, or give detect or track --coco-index FILE"
)


class CocoImage(NamedTuple):
    """One entry of `images`, with its annotations."""

    name: str  # its file_name, or else its id
    size: tuple[int, int] | None  # the declared width and height
    frame: int | None
    detections: Detections
    annotations: Sequence[int] = ()  # each box's place in the file's `annotations`
    track_ids: Sequence[str] = ()  # one for each box; "" if it has none


@dataclass(frozen=True)
class CocoFile:
    path: PathLike
    images: Sequence[CocoImage]
    lists_empty_images: bool  # a bare list does not mention an image without boxes

    @cached_property
    def _may_be_corners(self) -> bool:
        return may_be_corners(_boxes_of(self.images))

    def by_name(self) -> dict[str, CocoImage]:
        images: dict[str, CocoImage] = {}
        for image in self.images:
            known = images.setdefault(image.name, image)
            require(known is image, f"{self.path}: {image.name} is listed twice. Give each image one entry.")
        return images

    def for_pictures(self, names: Sequence[str]) -> list[CocoImage | None]:
        """Finds each picture's entry, or None. A bare list omits pictures without boxes, so those get an empty one."""
        found = find_by_name(self.by_name(), names)
        absent = sum(image is None for image in found)
        if self.lists_empty_images or absent in (0, len(names)):
            return found
        log.info(f"{self.path}: it has no box for {absent:,} of the {len(names):,} pictures.")
        return [image or CocoImage(name, None, None, NO_DETECTIONS) for name, image in zip(names, found, strict=True)]

    def for_video(self, frame_names: Sequence[str] = (), with_ids: bool = False) -> dict[int, CocoImage]:
        """Returns the entries of the frames that the detector ran on, by frame number.

        A folder of frames has `frame_names`, in order. `with_ids` keeps the file's track ids, if it has them.
        """
        names = [image.name for image in self.images]
        frame_ids = [image.frame for image in self.images]
        with noting(self.path) as notes:
            rows = number_frames(names, frame_ids, frame_names, notes)
            frames = {number: self.images[row] for number, row in rows.items()}
            if with_ids:
                frames = _with_track_ids(frames, notes)
        numbers = sorted(frames) if self.lists_empty_images else frames_looked_at(np.array(sorted(frames)))
        return {number: frames.get(number) or CocoImage("", None, number, NO_DETECTIONS) for number in numbers}

    def require_size(self, images: Sequence[CocoImage], size: tuple[int, int], source: object) -> None:
        """Refuses boxes that were made for a picture or video of another width and height than the upright `size`."""
        if declared := next((image.size for image in images if image.size not in (None, size)), None):
            advice = "Detect on the upright picture" if declared == size[::-1] else "Scale the boxes and that size"
            raise InputError(
                f"{source}: upright it is {size[0]} x {size[1]} pixels, but its boxes in {self.path} are for "
                f"{declared[0]} x {declared[1]}. {advice}, or give the file that they were made for."
            )
        boxes = _boxes_of(images)
        place = f"{source}, with {self.path}"
        if self._may_be_corners:
            with named(place):
                refuse_corners(boxes, size, _BOX_ADVICE)
        require_inside(boxes, size, place)


def _boxes_of(images: Sequence[CocoImage]) -> np.ndarray:
    return np.concatenate([NO_DETECTIONS.boxes, *(image.detections.boxes for image in images)])


def _with_track_ids(frames: dict[int, CocoImage], notes: Notes) -> dict[int, CocoImage]:
    """Puts the file's track ids on the boxes, if most boxes have one."""
    given = as_numbers([identity for image in frames.values() for identity in image.track_ids])
    count = int((given != NONE).sum())
    if count <= len(given) / 2:
        if count:
            notes.assume(f"only {count:,} of its {len(given):,} boxes have a track_id, so all are tracked again")
        return frames
    scenes = [image.detections for image in frames.values()]
    numbers = np.repeat(list(frames), [len(scene) for scene in scenes])
    labels = np.array([label_key(label) for scene in scenes for label in scene.labels])
    scores = np.concatenate([scene.scores for scene in scenes])
    sightings = Sightings(numbers, given, labels, _boxes_of(list(frames.values())), scores)
    if not are_track_ids(sightings):
        notes.assume("many boxes of one frame and class share a track_id, so all are tracked again")
        return frames
    ids = object_ids(sightings, notes)
    identified = {}
    start = 0
    for number, image in frames.items():
        frame_ids = ids[start : start + len(image.detections)]
        start += len(frame_ids)
        kept = replace(image.detections, ids=frame_ids).take(frame_ids != NONE)
        identified[number] = CocoImage(image.name, image.size, image.frame, kept)
    return identified


def read_coco(path: PathLike, index: PathLike | None = None) -> CocoFile:
    """Reads a whole COCO file, or the bare list of results that detectors write.

    `index` is the COCO file with a bare list's images and categories. Without it, the ids are file stems and COCO's
    own classes.
    """
    content = read_json(path)
    bare = isinstance(content, list)
    require(bare or not index, f"{path}: is no bare list, so it has its own images and categories. Drop --coco-index.")
    if index:
        listed = read_json(index)
        whole_file = isinstance(listed, dict) and {"images", "categories"} <= listed.keys()
        require(whole_file, f"{index}: must be a COCO file with `images` and `categories`.")
        content = listed | {"annotations": content}
    with noting(f"{path}, with {index}" if index else path) as notes, parsing():
        if bare and not index:
            content = _as_whole_file(content, notes)
        require(isinstance(content, dict), "must hold images, categories and annotations, or be a list of results.")
        return CocoFile(path, _parse_images(content, notes), not bare or bool(index))


def read_image_detections(path: PathLike, index: PathLike | None = None) -> dict[str, Detections]:
    """Reads detections by file name, or by stem for a bare list without an `index`."""
    return {name: image.detections for name, image in read_coco(path, index).by_name().items()}


def read_frame_detections(path: PathLike, index: PathLike | None = None) -> dict[int, Detections]:
    """Reads detections by frame number, for the frames that the detector ran on."""
    return {number: image.detections for number, image in read_coco(path, index).for_video().items()}


def _as_whole_file(results: list[Any], notes: Notes) -> dict[str, Any]:
    """Adds images and COCO's categories to a bare list of results."""
    classes = coco_classes()
    images = {}
    require(results, "the list of results is empty.")
    for number, record in enumerate(results):
        with located(f"annotation {number}"):
            category, image = as_id(record["category_id"]), as_id(record["image_id"])
            if category not in classes:
                raise InputError(f"category_id {category} is none of COCO's 80. To name your own, {_INDEX_ADVICE}.")
            images[image] = {"id": image, "file_name": record.get("file_name")}
    notes.assume(f"it is a bare list, so ids are taken to be file stems and COCO's classes; otherwise {_INDEX_ADVICE}")
    categories = [{"id": category, "name": name} for category, name in classes.items()]
    return {"images": list(images.values()), "categories": categories, "annotations": results}


def _by_id(content: Any, key: str) -> dict[str, Any]:
    records: dict[str, Any] = {}
    for number, record in enumerate(_list_under(content, key)):
        with located(f"entry {number} of {key}"):
            known = records.setdefault(as_id(record["id"]), record)
            require(known == record, f"two {key} have the id {record['id']}. Give each its own.")
    return records


def _list_under(content: Any, key: str) -> list[Any]:
    require(isinstance(content[key], list), f"`{key}` must be a list.")
    return content[key]


def _parse_images(content: Any, notes: Notes) -> list[CocoImage]:
    images, categories = _by_id(content, "images"), _by_id(content, "categories")
    require(images, "`images` is empty. List each image there.")
    annotations = _list_under(content, "annotations")
    rows = defaultdict(list)  # by image
    places, labels, numbers = list[int](), [], []  # one item for each row
    for place, record in enumerate(annotations):
        with located(f"annotation {place}"):
            image, category = as_id(record["image_id"]), as_id(record["category_id"])
            require(image in images, f"image_id {image} is not among the images. Add it there.")
            require(category in categories, f"category_id {category} is not among the categories. Add it there.")
            if _is_set(record.get("iscrowd")) or _is_set(record.get("ignore")):
                notes.leave_out("region", "marked iscrowd or ignore")
            elif record.get("bbox") in (None, []):
                notes.leave_out("annotation", "without a bbox")
            else:
                rows[image].append(len(places))
                places.append(place)
                labels.append(_class_name(categories[category]))
                numbers.append(_box_and_score(record))
    if annotations:
        require(any(record.get("bbox") for record in annotations), f"no annotation has a bbox. {_BOX_ADVICE}")

    table = np.reshape(numbers, (-1, 6))
    require_coordinates(table[:, :4])
    empty = empty_boxes(from_xywh(table[:, :4]), _BOX_ADVICE)
    notes.leave_out("annotation", "with an empty box", empty.sum())
    boxes = from_xywh(_enclosing_boxes(table[:, :4], table[:, 4]))
    scores = as_probabilities(table[:, 5], notes)
    parsed = []
    for image, record in images.items():
        name = record.get("file_name") or record.get("coco_url") or image
        with located(f"image {name}"):
            require(isinstance(name, str), "file_name must be text.")
            kept = [row for row in rows[image] if not empty[row]]
            found = Detections(boxes[kept], [labels[row] for row in kept], scores[kept])
            sources = [places[row] for row in kept]
            track_ids = [_track_id(annotations[place]) for place in sources]
            parsed.append(CocoImage(name, declared_size(record), _frame_id(record), found, sources, track_ids))
    if may_be_corners(boxes):
        sized = [entry for entry in parsed if entry.size]
        sizes = [entry.size for entry in parsed if entry.size for _ in entry.annotations]
        refuse_corners(_boxes_of(sized), np.reshape(sizes, (-1, 2)), _BOX_ADVICE)
    return parsed


def _class_name(category: Any) -> str:
    name = category.get("name")
    require(isinstance(name, str) and name.strip(), f"category {category['id']} has no `name` as text. Give it one.")
    return name.strip()


def _attributes(record: Any) -> dict[str, Any]:
    """The extra fields that CVAT writes under `attributes`."""
    return record["attributes"] if isinstance(record.get("attributes"), dict) else {}


def _track_id(record: Any) -> str:
    """The annotation's track id, or "". Trackers write -1 or null for a box that is in no track."""
    given = (holder.get(key) for holder in (record, _attributes(record)) for key in _TRACK_KEYS)
    return next((as_id(value) for value in given if value not in (None, "", -1, "-1")), "")


def _is_set(flag: Any) -> bool:
    return str(flag).lower() in ("1", "1.0", "true")


def _box_and_score(record: Any) -> list[float]:
    """Returns x, y, width, height, rotation and score. A missing score is NaN."""
    box = finite(record["bbox"], "the bbox")
    require(box.shape == (4,), f"the bbox must have 4 numbers. {_BOX_ADVICE}")
    attributes = _attributes(record)
    rotation = float(finite(attributes["rotation"], "the rotation")) if attributes.get("rotation") else 0
    return [*box.tolist(), rotation, given_score(record, attributes)]


def _enclosing_boxes(boxes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The boxes around boxes [N, 4] that are rotated about their centres, as CVAT's are. Both are x, y, w, h."""
    angles = np.radians(degrees)[:, None]
    sizes = boxes[:, 2:]
    hulls = np.abs(np.cos(angles)) * sizes + np.abs(np.sin(angles)) * sizes[:, ::-1]
    turned = np.hstack([boxes[:, :2] + (sizes - hulls) / 2, hulls]).round(6)
    return np.where(angles == 0, boxes, turned)


def _frame_id(image: Any) -> int | None:
    """The image's frame number, or None. -1 marks an image that is not a frame."""
    frame = image.get("frame_id")
    return None if frame in (None, -1) else int(whole(frame, "frame_id"))


def read_relations(path: PathLike, objects: Labeller, predicates: Labeller) -> list[ImageAnnotation]:
    """Reads COCO annotations with any `relations`, or with SGG-Benchmark's `rel_annotations` and `rel_categories`."""
    content = read_json(path)
    with noting(path) as notes, parsing():
        require(isinstance(content, dict), "must be a COCO file with images, annotations and categories.")
        annotations = _by_id(content, "annotations")
        triplets = []
        for number, record in enumerate(_relation_records(content, notes)):
            with located(f"relation {number}"):
                ends = [as_id(record[key]) for key in ("subject_id", "object_id")]
                require(annotations.keys() >= set(ends), "subject_id and object_id must be ids of annotations.")
                images = {as_id(annotations[end]["image_id"]) for end in ends}
                require(len(images) == 1 and ends[0] != ends[1], "its ends must be two boxes of one image.")
                triplets.append((ends[0], predicates(record["predicate"]), ends[1]))
                require(record["predicate"].strip(), "the predicate is blank. Name it or drop the relation.")
                for end in ends:  # keep a crowd region if it is part of a relation
                    annotations[end] |= {"iscrowd": 0, "ignore": 0}
        parsed = _parse_images(content | {"annotations": list(annotations.values())}, notes)
        for image in parsed:
            with named(f"image {image.name}"):
                limits.BOXES.check(len(image.detections))
        ids = list(annotations)
        places = {ids[place]: (image.name, row) for image in parsed for row, place in enumerate(image.annotations)}
        rows = defaultdict(list)
        for subject, predicate, object_ in triplets:
            if subject in places and object_ in places:
                name, subject_row = places[subject]
                _, object_row = places[object_]
                rows[name].append((subject_row, predicate, object_row))
            else:
                notes.leave_out("relation", "of an annotation without a box")
    return [
        ImageAnnotation(
            name,
            image.detections.boxes,
            objects.number(image.detections.labels),
            np.array(rows[name], np.int32).reshape(-1, 3),
        )
        for name, image in CocoFile(path, parsed, True).by_name().items()
    ]


def _relation_records(content: Any, notes: Notes) -> list[Any]:
    """Returns the relations of either layout, as records with `subject_id`, `predicate` and `object_id`."""
    if "rel_annotations" not in content:
        return _list_under({"relations": []} | content, "relations")
    require("relations" not in content, "has both `relations` and `rel_annotations`. Keep one of them.")
    categories = _by_id(content, "rel_categories")
    records = []
    for number, record in enumerate(_list_under(content, "rel_annotations")):
        with located(f"entry {number} of rel_annotations"):
            predicate = as_id(record["predicate_id"])
            require(predicate in categories, f"predicate_id {predicate} is not among the rel_categories. Add it there.")
            if as_id(record["subject_id"]) == as_id(record["object_id"]):  # boxes that were merged leave such rows
                notes.leave_out("relation", "of a box with itself")
            else:
                records.append(record | {"predicate": _class_name(categories[predicate])})
    return records


def write_detections(path: PathLike, images: Mapping[str, Detections]) -> None:
    labeller = Labeller()
    annotations: list[dict[str, Any]] = []
    for image, found in enumerate(images.values(), 1):
        for box, label, score in zip(to_xywh(found.boxes), found.labels, found.scores, strict=True):
            ids = {"id": len(annotations) + 1, "image_id": image, "category_id": labeller(label) + 1}
            annotations.append(ids | {"bbox": box, "score": score})
    content = {
        "images": [{"id": image, "file_name": name} for image, name in enumerate(images, 1)],
        "categories": [{"id": category, "name": name} for category, name in enumerate(labeller.names, 1)],
        "annotations": annotations,
    }
    write_json(path, content)


@cache
def coco_classes() -> dict[str, str]:
    """The names of COCO's 80 classes, by their ids."""
    return read_json(PACKAGE_DATA / "coco_classes.json")
