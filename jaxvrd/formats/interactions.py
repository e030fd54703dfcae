"""V-COCO (Gupta and Malik, 2015) and HICO-DET (Chao et al., 2018), as the JSON files of Fred Zhang's repositories."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import ImageAnnotation, Vocabulary, label_key
from jaxvrd.core.records.checks import as_boxes
from jaxvrd.formats.files import read_json
from jaxvrd.formats.imperfections import require_coordinates
from jaxvrd.formats.vrd import checked_index

PERSON = "person"
# V-COCO names an action and the role of its object. Where the role is `obj`, the verb alone usually says it.
_PHRASES = {
    "sit instr": "sit on",
    "ride instr": "ride",
    "look obj": "look at",
    "lay instr": "lie on",
    "talk on phone instr": "talk on",
    "work on computer instr": "work on",
    "drink instr": "drink from",
    **{f"{verb} instr": f"{verb} on" for verb in ("ski", "surf", "skateboard", "snowboard")},
}


def read_vcoco(path: Path) -> tuple[Vocabulary, list[ImageAnnotation]]:
    """Reads V-COCO. An action without an object, for which the file repeats the person's box, is left out."""
    content = read_json(path)
    images = []
    with located(path):
        phrases = (
            _PHRASES.get(name, name.removesuffix(" obj").replace(" instr", " with"))
            for name in map(label_key, content["classes"])
        )
        vocabulary = Vocabulary(tuple(map(label_key, content["objects"])), tuple(phrases))
        for number, record in enumerate(content["annotations"]):
            with located(f"annotation {number}"):
                # COCO's x2 and y2 are exclusive.
                image = _annotation(record["file_name"], record, "actions", "objects", vocabulary, (0, 0, 1, 1))
                images.append(image)
        require_coordinates(*(image.boxes for image in images))
    return vocabulary, images


def read_hico(path: Path) -> tuple[Vocabulary, list[ImageAnnotation]]:
    """Reads HICO-DET. `no interaction` stays a predicate here, as it is in the benchmark."""
    content = read_json(path)
    images = []
    with located(path):
        vocabulary = Vocabulary(*(tuple(map(label_key, content[kind])) for kind in ("objects", "verbs")))
        require(len(content["filenames"]) == len(content["annotation"]), "each of the filenames needs one annotation.")
        for name, record in zip(content["filenames"], content["annotation"], strict=True):
            with located(f"image {name}"):
                images.append(_annotation(name, record, "verb", "object", vocabulary, (1, 1, 1, 1)))  # pixels from 1
        require_coordinates(*(image.boxes for image in images))
    return vocabulary, images


def read_rare_interactions(path: Path) -> list[tuple[str, str, str]]:
    """The triplets of HICO-DET's rare classes; none if the file does not list them."""
    content = read_json(path)
    with located(path):
        objects, verbs = content["objects"], content["verbs"]
        classes = {number: (verb, label) for number, label, verb in content.get("correspondence", ())}
        require(classes.keys() >= set(content.get("rare", ())), "each rare class must be listed in correspondence.")
        rare = [classes[number] for number in content.get("rare", ())]
        return [
            (PERSON, verbs[checked_index(verb, verbs, "verbs")], objects[checked_index(label, objects, "objects")])
            for verb, label in rare
        ]


def _annotation(
    name: str, record: Any, verbs: str, classes: str, vocabulary: Vocabulary, offsets: Sequence[int]
) -> ImageAnnotation:
    require(isinstance(name, str) and name, "an image's name must be text.")
    require(PERSON in vocabulary.objects, f"the objects must include {PERSON}.")
    columns = [record[key] for key in ("boxes_h", verbs, "boxes_o", classes)]
    lengths = {len(column) for column in columns}
    require(len(lengths) == 1, f"boxes_h, boxes_o, {verbs} and {classes} must be equally long.")
    objects: dict[tuple[Any, ...], int] = {}
    rows = []
    for person, verb, box, label in zip(*columns, strict=True):
        subject = objects.setdefault((vocabulary.objects.index(PERSON), *person), len(objects))
        object_ = objects.setdefault((checked_index(label, vocabulary.objects, "objects"), *box), len(objects))
        if subject != object_:
            rows.append((subject, checked_index(verb, vocabulary.predicates, "actions"), object_))
    limits.BOXES.check(len(objects))
    boxes = as_boxes([key[1:] for key in objects]) - offsets
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
    labels = np.array([key[0] for key in objects], np.int32)
    return ImageAnnotation(name, boxes, labels, np.array(rows, np.int32).reshape(-1, 3))
