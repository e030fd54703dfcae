"""Where the faces in a picture are likely to be, judged by the boxes of its people."""

import numpy as np

from jaxvrd.core.geometry import size
from jaxvrd.core.records import ImageRelations, Track, VideoRelations
from jaxvrd.knowledge.words import finds_class

_MIN_PERSON_SCORE = 0.3  # a weaker box that is not drawn is seldom a person
_FACE_SHARES = (0.25, 0.6)  # of a box's height: for someone who stands, and for a close-up
_FACE_HEIGHT = 0.6  # between those, as a share of the box's width


def is_person(label: str) -> bool:
    """Whether a label names a person, as `woman` and `worker` do."""
    return finds_class("person", label)


def face_of(box: np.ndarray) -> np.ndarray:
    """The top of a person's box, in whole pixels."""
    width, height = size(box)
    least, most = (share * height for share in _FACE_SHARES)
    return np.array([*box[:3], box[1] + min(max(_FACE_HEIGHT * width, least), most)]).round()


def people_of(relations: ImageRelations | VideoRelations) -> list[Track]:
    """The people that were detected, whether or not they are in a relation. In a picture they have one frame."""
    if isinstance(relations, VideoRelations):
        tracks = list(relations.objects.values())
    else:
        objects = enumerate(relations.objects or ())
        tracks = [Track(id, label, score, np.array([0]), box[None]) for id, (label, score, box, _) in objects]
    return [track for track in tracks if track.score >= _MIN_PERSON_SCORE and is_person(track.label)]
