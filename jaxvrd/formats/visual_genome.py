"""Visual Genome 1.4's relationships.json (Krishna et al., 2017), streamed: it is about 700 MB."""

import codecs
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ijson
import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.core.geometry import from_xywh
from jaxvrd.core.records import ImageAnnotation, Labeller
from jaxvrd.core.records.checks import as_rows
from jaxvrd.formats.files import reading
from jaxvrd.formats.imperfections import require_bounded


@dataclass
class RawGenome:
    """The annotations with their labels as they were typed."""

    images: list[ImageAnnotation] = field(default_factory=list)
    objects: Labeller = field(default_factory=Labeller)
    predicates: Labeller = field(default_factory=Labeller)
    senses: Counter[tuple[int, str]] = field(default_factory=Counter)  # (class, synset): uses
    linked_predicates: set[int] = field(default_factory=set)  # those that were given a synset


def read_relationships(path: Path) -> RawGenome:
    genome = RawGenome()
    with reading(path) as file, located(path):
        try:
            text = codecs.EncodedFile(file, "utf-8", "utf-8-sig")
            for number, record in enumerate(ijson.items(text, "item", use_float=True)):
                with located(f"entry {number}"):
                    genome.images.append(_annotation(record, genome))
        except ijson.JSONError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"broken JSON after {len(genome.images)} images ({cause}). Fetch it again.") from None
        require(genome.images, "holds no images. It must be a list of {image_id, relationships}.")
    return genome


def _annotation(record: Any, genome: RawGenome) -> ImageAnnotation:
    objects: dict[tuple, int] = {}
    rows = []
    for relationship in record["relationships"]:
        pair = []
        for item in (relationship["subject"], relationship["object"]):
            label = genome.objects(item["name"] if "name" in item else next(iter(item["names"]), ""))
            pair.append(objects.setdefault((label, item["x"], item["y"], item["w"], item["h"]), len(objects)))
            for synset in item.get("synsets", ())[:1]:
                genome.senses[label, synset] += 1
        predicate = genome.predicates(relationship["predicate"])
        if relationship.get("synsets"):
            genome.linked_predicates.add(predicate)
        rows.append((pair[0], predicate, pair[1]))
    limits.BOXES.check(len(objects))
    table = as_rows(list(objects), 5, "the boxes")
    table[:, 3:] = np.maximum(table[:, 3:], 1)  # a box drawn with no width still marks a pixel
    require_bounded(table[:, 1:])
    name = f"{int(record['image_id'])}.jpg"
    classes = table[:, 0].astype(np.int32)
    return ImageAnnotation(name, from_xywh(table[:, 1:]), classes, np.array(rows, np.int32).reshape(-1, 3))
