"""Turns a list of class names into queries for DETR and OWL-ViT."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Labeller
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.names import everyday_parent, kinds_among, other_names, read_class, usual_class
from jaxvrd.vision.lessons import Taught
from jaxvrd.vision.text import TextEncoder

_PARENT_CANDIDATES = 10  # WordNet's parent of a name must be among this many nearest everyday classes


class Queries(NamedTuple):
    """W wanted classes, and the K names that the networks are asked about for them.

    A narrow name, such as `worker`, takes the boxes of its everyday parent and a share of their scores.
    The everyday names are always asked too, so that a short list does not claim every object.
    """

    wanted: tuple[str, ...]
    names: tuple[str, ...]  # [K]
    vectors: np.ndarray  # [K, D], in OWL-ViT's space
    offsets: np.ndarray  # [K], added to the logits of taught names
    members: np.ndarray  # [W, K]: the names whose boxes a class takes, which are synonyms and kinds
    rivals: np.ndarray  # [W, K]: the names that cannot hold for the same object
    narrow: np.ndarray  # [W]: a narrow class's place among the names, or NONE
    kinds: np.ndarray  # [W, W]: whether one class's name may replace another's, as a kind of it
    served: Mapping[str, list[int]]  # for each useful label of DETR, the classes that take its boxes
    known_to_detr: np.ndarray  # [W], whether DETR looks for all of a class's objects
    taught: np.ndarray  # [W], whether its boxes are those of a taught class


def class_sentence(name: str) -> str:
    """Makes a text such as `a photo of a horse.` OWL-ViT and SigLIP do far worse with a bare name."""
    return f"a photo of {with_article(name)}."


def with_article(name: str) -> str:
    return f"an {name}" if name[0] in "aeiou" else f"a {name}"


@lru_cache(32)
def make_queries(wanted: tuple[str, ...], detr_labels: tuple[str, ...], text: TextEncoder, taught: Taught) -> Queries:
    """Resolves the wanted classes, as the user typed them. `text` is OWL-ViT's text tower."""
    usual = list(map(usual_class, wanted))
    detr_names = list(map(usual_class, detr_labels))
    taught_names = list(map(usual_class, taught.names))
    bases = base_classes(wanted, [*detr_labels, *taught.names], text)
    names = Labeller(dict.fromkeys([*everyday_classes(), *taught_names]))
    competing = list(names.names)

    member_columns = []
    for base, kinds in zip(bases, kinds_among(competing, bases).T, strict=True):
        others = [*other_names(base), *np.compress(kinds, competing)]
        member_columns.append(names.number([base] if base in taught_names else others))
    narrow = np.array([NONE if name == base else names(name) for name, base in zip(usual, bases, strict=True)])
    vectors = text(list(map(class_sentence, names.names)))
    offsets = np.zeros(len(names.names), np.float32)
    for column, vector, offset in zip(names.number(taught_names), taught.vectors, taught.offsets, strict=True):
        vectors[column], offsets[column] = vector, offset

    members, rivals = np.zeros((2, len(wanted), len(names.names)), bool)
    rivals[:, : len(competing)] = ~kinds_among(bases, competing) & ~kinds_among(competing, bases).T
    for row, columns in enumerate(member_columns):
        members[row, columns] = True
        rivals[row, columns] = False
        if bases[row] not in everyday_classes() and bases[row] not in taught_names:
            # WordNet misses many close names: a `mug` is no `cup` there.
            rivals[row, names(_nearest_everyday(bases[row], text)[0])] = False

    same = np.array(detr_names, str)[:, None] == np.array(bases)
    takes = same | kinds_among(detr_names, bases)
    served = {label: np.flatnonzero(row).tolist() for label, row in zip(detr_labels, takes, strict=True) if row.any()}
    return Queries(
        wanted=wanted,
        names=tuple(names.names),
        vectors=vectors,
        offsets=offsets,
        members=members,
        rivals=rivals,
        narrow=narrow,
        kinds=_may_replace(usual),
        served=served,
        known_to_detr=same.any(0),
        taught=np.isin(bases, taught_names),
    )


def _may_replace(usual: Sequence[str]) -> np.ndarray:
    """[W, W]: whether one name may take the other's place on an object. A kind may, and so may an earlier synonym."""
    kinds = kinds_among(usual, usual)
    if everyday_classes().keys() <= set(usual):
        # With the default classes, `kayak` does not replace `boat`: the relation model knows `boat` far better.
        is_everyday = np.isin(usual, list(everyday_classes()))
        kinds &= ~np.outer(is_everyday, is_everyday)
    return kinds | np.triu(np.array(usual)[:, None] == np.array(usual), 1)


def base_classes(wanted: Sequence[str], trained: Sequence[str], text: TextEncoder) -> list[str]:
    """For each name, the class whose boxes it takes. A name that a network was `trained` on stands for itself.

    Asked as a whole, `woman in jeans` would find the jeans. But a `slice of pizza` is not found as a `slice`.
    """
    bases = []
    trained_names = set(map(usual_class, trained))
    for meaning in map(read_class, wanted):
        if meaning.usual in trained_names:
            bases.append(meaning.usual)
        elif meaning.head in trained_names:
            bases.append(meaning.head)
        else:
            fallback = meaning.usual if meaning.usual.startswith(f"{meaning.head} of ") else meaning.head
            bases.append(_plausible_parent(meaning.head, text) or fallback)
    return bases


def _plausible_parent(name: str, text: TextEncoder) -> str | None:
    """A name's everyday parent, if OWL-ViT finds the two alike. WordNet alone would call a `loader` a person."""
    parent = everyday_parent(name)
    if parent in (None, name):
        return parent
    return parent if parent in _nearest_everyday(name, text)[:_PARENT_CANDIDATES] else None


def _nearest_everyday(name: str, text: TextEncoder) -> list[str]:
    """The everyday classes, sorted by how near their vectors are to the name's."""
    names = list(everyday_classes())
    vectors = text(list(map(class_sentence, [name, *names])))
    return [names[row] for row in np.argsort(-vectors[1:] @ vectors[0])]
