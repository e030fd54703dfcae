"""Label Studio's tasks, labelling config and JSON export, for boxes and the relations between them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import ImageAnnotation, Labeller, Vocabulary
from jaxvrd.core.records.checks import finite
from jaxvrd.formats.files import PathLike, read_json
from jaxvrd.formats.imperfections import require_bounded
from jaxvrd.formats.matching import file_name
from jaxvrd.formats.results import Object, Relation

# The folder beside the tasks, with copies of their pictures. It is hidden, or `detect` would take those for inputs.
DOCUMENT_ROOT = ".label-studio"
_MODEL = "jaxvrd"
_DIRECTIONS = {"right": [(0, 1)], "left": [(1, 0)], "bi": [(0, 1), (1, 0)]}


def make_task(
    path: str, size: Sequence[int], objects: Iterable[Object], relations: Sequence[Relation]
) -> dict[str, Any]:
    """Builds an image's task. `path` starts at the document root. One arrow carries all the predicates of its pair."""
    scale = np.tile(100 / np.array(size), 2)  # to percent
    results: list[dict[str, Any]] = []
    for item in objects:
        left, top, right, bottom = np.clip(np.add(item.boxes[0], [0, 0, 1, 1]) * scale, 0, 100).tolist()
        box = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rotation": 0}
        image = {"original_width": size[0], "original_height": size[1], "image_rotation": 0}
        kind = {"id": f"box{item.id}", "type": "rectanglelabels", "from_name": "label", "to_name": "image"}
        results.append(kind | image | {"score": item.score, "value": box | {"rectanglelabels": [item.label]}})
    arrows = defaultdict(list)
    for relation in relations:
        arrows[f"box{relation.subject.id}", f"box{relation.object.id}"].append(relation.predicate)
    results += [
        {"type": "relation", "from_id": subject, "to_id": object_, "direction": "right", "labels": labels}
        for (subject, object_), labels in arrows.items()
    ]
    # An export may give only the ids of the predictions, so the task's data also lists the offered relations.
    offered = [[subject, label, object_] for (subject, object_), labels in arrows.items() for label in labels]
    score = float(np.mean([relation.score for relation in relations] or [0]))
    return {
        "data": {"image": f"/data/local-files/?d={quote(path)}", "offered": offered},
        "predictions": [{"model_version": _MODEL, "score": score, "result": results}],
    }


def make_config(vocabulary: Vocabulary) -> str:
    view = ElementTree.Element("View")
    view.append(ElementTree.Comment(" Add a Label for a new class, and a Relation for a new predicate. "))
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoom="true")
    ElementTree.SubElement(view, "Filter", name="filter", toName="label", minlength="0", placeholder="Find a class")
    labels = ElementTree.SubElement(view, "RectangleLabels", name="label", toName="image")
    relations = ElementTree.SubElement(view, "Relations", choice="multiple")
    for parent, tag, names in ((labels, "Label", vocabulary.objects), (relations, "Relation", vocabulary.predicates)):
        for name in names:
            ElementTree.SubElement(parent, tag, value=name)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


class Export(NamedTuple):
    vocabulary: Vocabulary
    images: list[ImageAnnotation]
    left_out: Counter[str]  # counts, by a description of what was left out
    local_files: dict[str, str]  # by an image's name, its path from Label Studio's document root


class _Review(NamedTuple):
    """One annotation of a task."""

    number: int  # the task's place in the file, from 1
    task: Any
    annotation: Any

    @property
    def rank(self) -> tuple[bool, str]:
        """The sort key: a review marked as ground truth ranks highest, and then the newest."""
        time = self.annotation.get("updated_at") or self.annotation.get("created_at") or ""
        return bool(self.annotation.get("ground_truth")), time


def read_export(path: PathLike) -> Export:
    """Reads the reviewed pictures. A picture that is in several tasks counts once, with its best annotation."""
    tasks = read_json(path)
    images = []
    left_out = Counter[str]()
    local_files = {}
    objects, predicates = Labeller(), Labeller()
    with located(path):
        is_task_list = isinstance(tasks, list) and all(isinstance(task, dict) and "data" in task for task in tasks)
        require(is_task_list, "must be a list of tasks. In Label Studio choose Export, then JSON (not JSON-MIN).")
        for reviews in _reviews_by_picture(tasks, left_out):
            # Among equals, the last in the file wins.
            number, task, annotation = max(reversed(reviews), key=lambda review: review.rank)
            with located(f"task {task.get('id', number)}"):
                name = f"{reviews[0].number}/{_file_name(task)}"
                images.append(_annotation(name, task, annotation, objects, predicates, left_out))
                address = _picture_key(task["data"])
                if address.startswith("?d="):
                    local_files[name] = address.removeprefix("?d=")
        require(images, "no task has been reviewed. Submit some in Label Studio, and export again.")
    return Export(Vocabulary(tuple(objects.names), tuple(predicates.names)), images, +left_out, local_files)


def _reviews_by_picture(tasks: Sequence[Any], left_out: Counter[str]) -> Iterable[list[_Review]]:
    """Groups the reviews by picture. Some exports repeat a task for each review, and a picture may be in two tasks."""
    reviews: dict[object, list[_Review]] = {}
    for number, task in enumerate(tasks, 1):
        with located(f"task {task.get('id', number)}"):
            submitted = [entry for entry in task.get("annotations") or () if not entry.get("was_cancelled")]
            if not submitted:
                left_out["tasks that nobody reviewed"] += 1
                continue
            picture = _picture_key(task["data"]) or number
            left_out["tasks that repeat a picture"] += picture in reviews
            reviews.setdefault(picture, []).extend(_Review(number, task, entry) for entry in submitted)
    return reviews.values()


def _picture_key(data: Mapping[str, Any]) -> str:
    """Identifies a task's picture by its address. Without the key `image`, all of the task's data identifies it."""
    address = data.get("image")
    if not isinstance(address, str):
        return json.dumps(data, sort_keys=True) if data else ""
    # A local file's address may be written with the server's name before it.
    return unquote(address.rpartition("/data/local-files/")[2])


def _file_name(task: Mapping[str, Any]) -> str:
    texts = [value for value in (task["data"].get("image"), *task["data"].values()) if isinstance(value, str)]
    return file_name(texts[0]) if texts else ""


def _annotation(
    name: str, task: Any, review: Any, objects: Labeller, predicates: Labeller, left_out: Counter[str]
) -> ImageAnnotation:
    boxes, labels = {}, {}
    for result in review["result"]:
        value = result.get("value", {})
        if result["type"] in ("rectanglelabels", "rectangle"):
            with located(f"region {result['id']}"):
                boxes[result["id"]] = _box(value, result["original_width"], result["original_height"])
        if names := value.get("rectanglelabels") or value.get("labels"):
            labels[result["id"]] = names[0]
    rows = {region: row for row, region in enumerate(region for region in boxes if region in labels)}
    limits.BOXES.check(len(rows))
    regions = {result.get("id") for result in review["result"] if result["type"] != "relation"}
    left_out["regions that are not labelled boxes"] += len(regions) - len(rows)

    def numbered(triplets: Iterable[Sequence[Any]]) -> np.ndarray:
        kept = sorted({(s, p, o) for s, p, o in triplets if s in rows and o in rows and s != o})
        return np.array([(rows[s], predicates(p), rows[o]) for s, p, o in kept], np.int32).reshape(-1, 3)

    arrows = [arrow for arrow in review["result"] if arrow["type"] == "relation"]
    usable = [arrow for arrow in arrows if arrow.get("labels") and arrow["from_id"] in rows and arrow["to_id"] in rows]
    left_out["relations without a label or a box"] += len(arrows) - len(usable)
    # What the model offered and the reviewer did not keep is known to be false.
    offered = list(task["data"].get("offered", ()))
    for prediction in (*(task.get("predictions") or ()), review.get("prediction")):
        if isinstance(prediction, dict):  # or else it is only an id
            offered += _triplets(prediction.get("result", ()))
    true = numbered(_triplets(usable))
    offered_rows = numbered(offered)
    refuted = offered_rows[~(offered_rows[:, None] == true).all(2).any(1)]
    table = np.reshape([boxes[region] for region in rows], (-1, 4))
    return ImageAnnotation(name, table, objects.number(labels[region] for region in rows), true, refuted=refuted)


def _triplets(results: Iterable[Any]) -> list[tuple[Any, str, Any]]:
    triplets = []
    for result in results:
        if result["type"] == "relation":
            ends = result["from_id"], result["to_id"]
            direction = result.get("direction") or "right"
            require(direction in _DIRECTIONS, f"a relation's direction must be right, left or bi, not {direction!r}.")
            labels = result.get("labels") or ()
            require(not isinstance(labels, str), "a relation's labels must be a list.")
            triplets += [(ends[a], label, ends[b]) for a, b in _DIRECTIONS[direction] for label in labels]
    return triplets


def _box(value: Mapping[str, Any], width: Any, height: Any) -> np.ndarray:
    """The upright box around a region, which is given in percent and turned clockwise about its corner (x, y)."""
    numbers = finite(
        [value[key] for key in ("x", "y", "width", "height")] + [width, height, value.get("rotation") or 0],
        "its numbers",
    )
    size = numbers[4:6]
    angle = np.radians(numbers[6])
    require((size >= 1).all(), "original_width and original_height must be the image's size in pixels.")
    require_bounded(numbers)
    corner = numbers[:2] * size / 100
    across, down = numbers[2:4] * size / 100
    sides = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * [[across], [down]]
    corners = np.clip(corner + np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) @ sides, 0, size).round(6)
    return np.concatenate([corners.min(0), np.maximum(corners.max(0) - 1, corners.min(0))])
