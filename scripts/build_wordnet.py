"""Rebuilds the parts of WordNet that ship in the package: python scripts/build_wordnet.py [DICT_FOLDER]

One holds every link within one hop of the synsets of jaxvrd/data/senses.json, and all their hypernyms. Another holds
the words and the hypernyms of all physical things. A third holds the irregular plurals.
"""

import sys
from pathlib import Path

from jaxvrd.formats.files import write_json
from jaxvrd.formats.wordnet import PLURALS, SHIPPED, THINGS, builtin_senses, installed_folder, read_wordnet
from jaxvrd.knowledge.wordnet import WordNet


def things(wordnet, words, also):
    """Named individuals, such as the writer Stephen Crane, are no classes."""
    individuals = {name for name, links in wordnet.links.items() if any(own[0] == "instance_hypernym" for own in links)}
    physical = {name for name in wordnet.links if "physical_entity.n.01" in wordnet.lineage(name)}
    physical -= individuals
    rows = {name: row for row, name in enumerate(sorted(wordnet.closure(physical | also)))}
    senses = {word: [rows[name] for name in own if name in physical] for word, own in words.items()}
    return {
        "synsets": list(rows),
        "hypernyms": [[rows[other] for kind, other in wordnet.links[name] if "hypernym" in kind] for name in rows],
        "senses": {word: own for word, own in senses.items() if own},
    }


def irregular_plurals(folder):
    """Of single words, from WordNet's list of exceptions."""
    plurals = {"person": ["people"]}  # WordNet has `people` only as a word of its own
    for plural, *singulars in map(str.split, (folder / "noun.exc").read_text().splitlines()):
        for singular in singulars:
            if singular != plural and "_" not in singular + plural:
                plurals.setdefault(singular, []).append(plural)
    return plurals


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else installed_folder()
    if folder is None:
        sys.exit("WordNet is not installed. Name its dict folder.")
    links, words = read_wordnet(folder)
    wordnet, senses = WordNet(links), set(builtin_senses().values())
    write_json(SHIPPED, wordnet.among(wordnet.one_hop(senses) | wordnet.closure(senses)).links)
    write_json(THINGS, things(wordnet, words, senses))
    write_json(PLURALS, irregular_plurals(folder))
