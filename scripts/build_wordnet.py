"""Rebuilds the package's word lists from WordNet 3.0: python scripts/build_wordnet.py [DICT_FOLDER]

Debian's package wordnet-base has the folder. WordNet orders a word's senses by their use in text, so that a `hard hat`
is a builder and a `mug` a fool. Here physical things come first, and OWL-ViT's vector for the word picks among those.
"""

import re
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from jaxvrd.formats.files import write_json, writing
from jaxvrd.formats.wordnet import INFLECTIONS, NOUNS, Nouns, builtin_senses, everyday_classes, name_key
from jaxvrd.knowledge.wordnet import WordNet
from jaxvrd.vision.owlvit.weights import load_owlvit_text

NEIGHBOURS = 8  # the listed classes that vote on a word's sense
RANK_PENALTY = 0.05  # for each place that a sense is down WordNet's list
POINTERS = {
    "@": "hypernym",
    "@i": "instance_hypernym",
    "~": "hyponym",
    "~i": "instance_hyponym",
    "#m": "member_holonym",
    "#s": "substance_holonym",
    "#p": "part_holonym",
    "%m": "member_meronym",
    "%s": "substance_meronym",
    "%p": "part_meronym",
    ";c": "topic",
    "-c": "topic_member",
    ";r": "region",
    "-r": "region_member",
    ";u": "usage",
    "-u": "usage_member",
    "!": "antonym",
    "+": "derivation",
}
KINDS = sorted(POINTERS.values())


def records(path):
    """The fields of each line. The lines of the licence are indented, and a gloss follows a bar."""
    return [line.partition("|")[0].split() for line in path.read_text().splitlines() if line[:1].strip()]


def read_dictionary(folder):
    """Each synset's links, and each word's synsets."""
    offsets = {fields[0]: fields[6 + int(fields[3]) :] for fields in records(folder / "index.noun")}
    synsets = records(folder / "data.noun")
    names = {}
    for offset, _, _, _, word, *_ in synsets:
        names[offset] = f"{word.lower()}.n.{offsets[word.lower()].index(offset) + 1:02}"
    links = {}
    for fields in synsets:
        pointers = fields[5 + 2 * int(fields[3], 16) :]
        triples = zip(pointers[::4], pointers[1::4], pointers[2::4], strict=True)
        links[names[fields[0]]] = {
            (POINTERS[kind], names[other]) for kind, other, part in triples if part == "n" and kind in POINTERS
        }
    senses = defaultdict(list)
    for word, listed in offsets.items():
        senses[name_key(word)] += [names[offset] for offset in listed if names[offset] not in senses[name_key(word)]]
    return links, senses


def likeliest_senses(senses, lineage):
    """Each word's sense that is most like those of the listed classes whose vectors lie nearest."""
    listed = {name: sense for name, sense in (builtin_senses() | everyday_classes()).items() if sense}
    names, encode = list(listed), load_owlvit_text()
    vectors = encode(names)
    mean = vectors.mean(0)
    vectors = (vectors - mean) / np.linalg.norm(vectors - mean, axis=1, keepdims=True)

    def likeness(first, second):
        ours, theirs = set(lineage(first)), set(lineage(second))
        return len(ours & theirs) / len(ours | theirs)

    chosen = {}
    for (word, candidates), cosines in zip(senses.items(), (encode(list(senses)) - mean) @ vectors.T, strict=True):
        nearest = np.argsort(-cosines)[:NEIGHBOURS]
        table = np.array([[likeness(sense, listed[names[row]]) for row in nearest] for sense in candidates])
        weights = cosines[nearest].clip(1e-3) ** 2
        chosen[word] = candidates[np.argmax(table @ weights / weights.sum() - RANK_PENALTY * np.arange(len(table)))]
    return chosen


def build_nouns(folder):
    links, senses = read_dictionary(folder)
    synsets, words = sorted(links), sorted(senses)
    rows = {synset: row for row, synset in enumerate(synsets)}
    table = sorted((rows[name], KINDS.index(kind), rows[other]) for name in synsets for kind, other in links[name])
    nouns = Nouns(synsets, None, KINDS, np.array(table, np.int32).T.copy(), words, None)
    lineage = cache(WordNet(nouns).lineage)
    # Named individuals, such as the writer Stephen Crane, are no classes.
    individuals = {name for name in synsets if any(kind == "instance_hypernym" for kind, _ in links[name])}
    physical = {name for name in synsets if "physical_entity.n.01" in lineage(name)} - individuals
    things = {word: [sense for sense in senses[word] if sense in physical] for word in words}
    chosen = likeliest_senses({word: found for word, found in things.items() if len(found) > 1}, lineage)
    ordered = []
    for row, word in enumerate(words):
        by_likelihood = sorted(senses[word], key=lambda sense: (sense != chosen.get(word), sense not in physical))
        ordered += [(row, rows[sense]) for sense in by_likelihood]
    mask = np.array([name in physical for name in synsets])
    return nouns._replace(physical=mask, senses=np.array(ordered, np.int32).T.copy())


def irregular_forms(path):
    """Of single words, from one of WordNet's lists of exceptions."""
    forms = defaultdict(list)
    for form, *bases in records(path):
        for base in bases:
            if base != form and (base + form).isalpha():
                forms[base].append(form)
    return forms


def build_inflections(folder):
    plurals = irregular_forms(folder / "noun.exc") | {"person": ["people"]}  # WordNet has `people` as a word apart
    forms = irregular_forms(folder / "verb.exc")
    verbs = [word for word, *_ in records(folder / "index.verb") if word.isalpha()]
    pasts = {verb: [form for form in forms[verb] if not re.search("(ing|s)$", form)] for verb in verbs}
    return {"plurals": plurals, "verbs": pasts}


def as_array(value):
    return np.frombuffer("\n".join(value).encode(), np.uint8) if isinstance(value, list) else value


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/wordnet")
    write_json(INFLECTIONS, build_inflections(folder))
    arrays = {name: as_array(value) for name, value in build_nouns(folder)._asdict().items()}
    with writing(NOUNS) as file:
        np.savez_compressed(file, **arrays)
