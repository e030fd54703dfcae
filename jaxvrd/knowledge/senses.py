"""Which WordNet synset a class name stands for."""

from collections.abc import Container, Mapping, Sequence

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import label_key
from jaxvrd.formats.wordnet import Senses, builtin_senses, installed_folder, read_shipped, read_wordnet
from jaxvrd.knowledge.plurals import noun_forms
from jaxvrd.knowledge.wordnet import WordNet


def find_senses(
    names: Sequence[str], given: Mapping[str, str], suggested: Mapping[str, str]
) -> tuple[WordNet, list[str]]:
    """Each name's synset, or "" if it has none, and a WordNet that holds them.

    The user's `given` sense comes first, then the one `suggested` by the dataset, then the built-in table's,
    then the name's first noun sense.
    """

    def chosen(usable: Container[str]) -> list[str]:
        table = builtin_senses() | {name: sense for name, sense in suggested.items() if sense in usable} | dict(given)
        return [_first_sense(name, table, {}) for name in names]

    shipped = set(builtin_senses().values())
    folder = None if shipped.issuperset(chosen(set(suggested.values()))) else installed_folder()
    if folder:
        links, words = read_wordnet(folder)
        wordnet = WordNet(links)
        senses = chosen(wordnet.links)
        for name, sense in zip(names, senses, strict=True):
            require(not sense or sense in wordnet.links, f"{name}: WordNet has no noun {sense}. Write it as dog.n.01.")
        senses = [sense or _first_sense(name, {}, words) for name, sense in zip(names, senses, strict=True)]
        advice = 'Name their senses in a JSON table such as {"pup": "dog.n.01"}: --set knowledge.senses=FILE.'
    else:
        wordnet, senses = WordNet(read_shipped()), [sense if sense in shipped else "" for sense in chosen(shipped)]
        advice = "To add them, install WordNet (apt install wordnet-base) or point WNSEARCHDIR at its dict folder."
    if missing := [name for name, sense in zip(names, senses, strict=True) if not sense]:
        log.warning(f"No WordNet edges for {len(missing)} classes: {', '.join(missing)}. {advice}")
    return wordnet, senses


def senses_of(name: str, listed: Mapping[str, str], words: Senses) -> list[str]:
    """A name's `listed` sense, or else its senses among the `words`. A plural that is not listed has its singular's."""
    for form in [name] if name in listed else noun_forms(name):
        if form in listed:
            return [listed[form]]
        if form in words:
            return words[form]
    return []


def _first_sense(name: str, listed: Mapping[str, str], words: Senses) -> str:
    return [*senses_of(label_key(name), listed, words), ""][0]
