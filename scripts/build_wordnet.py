"""Rebuilds the part of WordNet that ships in the package: python scripts/build_wordnet.py [DICT_FOLDER]

It holds one hop around every synset of jaxvrd/data/senses.json, and all their hypernyms.
"""

import sys
from pathlib import Path

from jaxvrd.formats.files import write_json
from jaxvrd.formats.wordnet import SHIPPED, builtin_senses, installed_folder, read_wordnet
from jaxvrd.knowledge.wordnet import WordNet

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else installed_folder()
    if folder is None:
        sys.exit("WordNet is not installed. Name its dict folder.")
    wordnet = WordNet(read_wordnet(folder)[0])
    senses = set(builtin_senses().values())
    write_json(SHIPPED, wordnet.among(wordnet.one_hop(senses) | wordnet.closure(senses)).links)
