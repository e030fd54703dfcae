"""The sentences that a picture is compared with."""

from jaxvrd.knowledge.spellings import gerund

# What people do with no object. A relation's sentence must fit better than these.
_ALONE = (
    "standing",
    "sitting",
    "walking",
    "running",
    "jumping",
    "lying down",
    "talking",
    "smiling",
    "waving",
    "dancing",
)
PLAIN_SENTENCES = tuple(f"a photo of a person {activity}." for activity in _ALONE)


def class_sentence(name: str) -> str:
    """`a photo of a horse.`"""
    return f"a photo of {_with_article(name)}."


def predicate_sentence(predicate: str) -> str:
    """`a photo of a person riding something.`"""
    return f"a photo of a person {gerund(predicate)} something."


def relation_sentence(predicate: str, name: str) -> str:
    """`a photo of a person riding a horse.`"""
    return f"a photo of a person {gerund(predicate)} {_with_article(name)}."


def _with_article(name: str) -> str:
    return f"an {name}" if name[0] in "aeiou" else f"a {name}"
