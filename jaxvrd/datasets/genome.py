"""Prepares Visual Genome for training: cleans the labels, keeps the most frequent, and makes a fixed split."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import ImageAnnotation, Vocabulary
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.formats.visual_genome import RawGenome
from jaxvrd.knowledge.labels import clean_label, clean_object_name, correct_spelling, merge_spellings

TEST_IMAGES, ALL_IMAGES = 21_615, 108_077


class Genome(NamedTuple):
    vocabulary: Vocabulary
    senses: dict[str, str]
    splits: dict[str, list[ImageAnnotation]]
    left_out: int  # rows with a label outside the vocabulary


def prepare_genome(raw: RawGenome, objects: int, predicates: int) -> Genome:
    """Cleans and splits the dataset. No split is published, so the ids that hash lowest are for testing."""
    ordered = sorted(raw.images, key=lambda image: stable_hash(image.name))
    tested = round(len(ordered) * TEST_IMAGES / ALL_IMAGES)
    triplets = np.concatenate([image.triplets for image in ordered[tested:]])
    linked = {label for label, _ in raw.senses}
    object_names, object_ids = _vocabulary(raw.objects.names, triplets[:, ::2], linked, clean_object_name, objects)
    predicate_names, predicate_ids = _vocabulary(
        raw.predicates.names, triplets[:, 1], raw.linked_predicates, clean_label, predicates
    )

    votes: Counter[tuple[int, str]] = Counter()
    for (label, synset), count in raw.senses.items():
        if object_ids[label] >= 0 and ".n." in synset:
            votes[object_ids[label], synset] += count
    senses = {object_names[label]: synset for (label, synset), _ in reversed(votes.most_common())}
    images = [relabel(image, object_ids, predicate_ids) for image in ordered]
    left_out = sum(len(before.rows) - len(after.rows) for before, after in zip(ordered, images, strict=True))
    splits = {name: part for name, part in (("train", images[tested:]), ("test", images[:tested])) if part}
    return Genome(Vocabulary(object_names, predicate_names), senses, splits, left_out)


def _vocabulary(
    typed: Sequence[str], uses: np.ndarray, linked: set[int], clean: Callable[[str], str], size: int
) -> tuple[tuple[str, ...], np.ndarray]:
    """The most frequent clean names, and each typed name's place among them, or -1."""
    counts = np.bincount(uses.ravel(), minlength=len(typed)).tolist()
    names = merge_spellings([clean(name) for name in typed], counts)
    # A name that the dataset links to a synset is a real word, however rare.
    names = correct_spelling(names, [count + 1 for count in counts], {names[label] for label in linked})
    totals: Counter[str] = Counter()
    for name, count in zip(names, counts, strict=True):
        totals[name] += count
    kept = sorted((name for name in totals if name and totals[name]), key=lambda name: (-totals[name], name))[:size]
    place = {name: index for index, name in enumerate(kept)}
    return tuple(kept), np.array([place.get(name, -1) for name in names], np.int32)


def relabel(image: ImageAnnotation, objects: np.ndarray, predicates: np.ndarray) -> ImageAnnotation:
    """Maps the labels, drops the rows with one mapped to -1, and keeps the objects still in a row, once each."""
    classes, verbs = objects[image.classes], predicates[image.rows[:, 1]]
    kept = (classes[image.pairs] >= 0).all(1) & (verbs >= 0)
    items = list(map(tuple, np.column_stack([classes, image.boxes]).tolist()))
    place: dict[tuple, int] = {}
    pairs = np.array([place.setdefault(items[item], len(place)) for item in image.pairs[kept].ravel()], np.int32)
    table = np.array(list(place)).reshape(-1, 5)
    rows = np.column_stack([pairs[::2], verbs[kept], pairs[1::2]]).astype(np.int32)
    return ImageAnnotation(image.name, table[:, 1:], table[:, 0].astype(np.int32), rows)
