"""What the default detector has learned from a user's boxes. It is stored with the relation model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxvrd.formats.saved_model import TrainedModel

LESSONS = "lessons"  # their key among a model's parameters


@dataclass(frozen=True, eq=False)
class Taught:
    """The T taught classes."""

    names: tuple[str, ...]
    vectors: np.ndarray  # [T, D], in place of the vectors of their names
    offsets: np.ndarray  # [T], added to OWL-ViT's logits


UNTAUGHT = Taught((), np.zeros((0, 0)), np.zeros(0))


def taught_classes(model: TrainedModel[Any]) -> Taught:
    """Reads the taught classes from a model's parameters."""
    if LESSONS not in model.params:
        return UNTAUGHT
    arrays = model.params[LESSONS]
    names = tuple(model.metadata.vocabulary.objects[row] for row in arrays["classes"])
    return Taught(names, arrays["vectors"], arrays["offsets"])
