"""The sentences that a picture is compared with."""

from jaxvrd.knowledge.predicates import gerund
from jaxvrd.vision.queries import with_article

# What people do with no object. A relation's sentence must fit better than these.
_SOLO_ACTIVITIES = "standing, sitting, walking, running, jumping, lying down, talking, smiling, waving, dancing"
PLAIN_SENTENCES = tuple(f"a photo of a person {activity}." for activity in _SOLO_ACTIVITIES.split(", "))


def predicate_sentence(predicate: str) -> str:
    """`a photo of a person riding something.`"""
    return f"a photo of a person {gerund(predicate)} something."


def relation_sentence(predicate: str, name: str) -> str:
    """`a photo of a person riding a horse.`"""
    return f"a photo of a person {gerund(predicate)} {with_article(name)}."
