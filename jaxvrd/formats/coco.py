"""COCO's JSON form: scored detections, for images or for the frames of a video, and annotations with relations."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import located, require
from jaxvrd.core.geometry import from_xywh, to_xywh
from jaxvrd.core.records import Detections, ImageAnnotation, Labeller
from jaxvrd.core.records.checks import as_rows, require_pixels, whole
from jaxvrd.formats.files import PathLike, read_json, write_json


def read_image_detections(path: PathLike) -> dict[str, Detections]:
    """Detections by file name."""
    return _read(path, lambda image: image["file_name"])


def read_frame_detections(path: PathLike) -> dict[int, Detections]:
    """Detections by frame, for the frames that were looked at."""

    def frame(image: Any) -> int:
        number = int(whole(image["frame_id"], "frame_id"))
        limits.FRAMES.check(number)
        return number

    return dict(sorted(_read(path, frame).items()))


def _read(path: PathLike, key_of: Any) -> dict[Any, Detections]:
    content = read_json(path)
    with located(path):
        return _parse(content, key_of)


def _parse(content: Any, key_of: Any) -> dict[Any, Detections]:
    require(isinstance(content, dict), "must hold images, categories and annotations; a bare list names no class.")
    names = {str(category["id"]): category["name"] for category in content["categories"]}
    rows: dict[str, list[tuple]] = {str(image["id"]): [] for image in content["images"]}
    require(len(rows) == len(content["images"]), "two images have the same id. Give each its own.")
    corners = []
    for number, record in enumerate(content["annotations"]):
        with located(f"annotation {number}"):
            image, category = str(record["image_id"]), str(record["category_id"])
            require(image in rows, f"image_id {image} is not among the images. Add it there.")
            require(category in names, f"category_id {category} is not among the categories. Add it there.")
            corners.append(as_rows([record["bbox"]], 4, "the bbox")[0])
            rows[image].append((corners[-1], names[category], record["score"]))
    require_pixels(np.array(corners))
    images = {}
    for image in content["images"]:
        with located(f"image {image.get('file_name', image['id'])}"):
            key, own = key_of(image), rows[str(image["id"])]
            require(key not in images, f"{key} is listed twice. A file holds each image, or one video's frames, once.")
            boxes, labels, scores = ([row[field] for row in own] for field in range(3))
            images[key] = Detections(from_xywh(np.reshape(boxes, (-1, 4))), labels, scores)
    return images


def read_relations(path: PathLike, objects: Labeller, predicates: Labeller) -> list[ImageAnnotation]:
    """COCO annotations with one more list, `relations`, of `subject_id`, `predicate` and `object_id`."""
    content = read_json(path)
    with located(path):
        require(isinstance(content, dict) and "relations" in content, "must be a COCO file with a list `relations`.")
        content["annotations"] = [record | {"score": 1} for record in content["annotations"]]
        found = _parse(content, lambda image: image["file_name"])
        names, counts = {str(image["id"]): image["file_name"] for image in content["images"]}, Counter[str]()
        places: dict[str, tuple[str, int]] = {}  # each annotation's image, and its row there
        for record in content["annotations"]:
            name = names[str(record["image_id"])]
            require(str(record["id"]) not in places, f"two annotations have the id {record['id']}. Give each its own.")
            places[str(record["id"])] = name, counts[name]
            counts[name] += 1
        rows = defaultdict(list)
        for number, record in enumerate(content["relations"]):
            with located(f"relation {number}"):
                ends = [str(record[key]) for key in ("subject_id", "object_id")]
                require(all(own in places for own in ends), "subject_id and object_id must be ids of annotations.")
                (name, subject), (other, object_) = (places[own] for own in ends)
                require(name == other and subject != object_, "its ends must be two boxes of one image.")
                rows[name].append((subject, predicates(record["predicate"]), object_))
        return [
            ImageAnnotation(name, own.boxes, objects.number(own.labels), np.array(rows[name], np.int32).reshape(-1, 3))
            for name, own in found.items()
        ]


def write_detections(path: PathLike, images: Mapping[str, Detections]) -> None:
    labeller, annotations = Labeller(), list[dict[str, Any]]()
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
