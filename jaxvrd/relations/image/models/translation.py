"""The published method: predicates rank by the energy |v_s + r_p - v_o|^2 of the projected objects."""

from typing import ClassVar

from jaxvrd.errors import InputError
from jaxvrd.geometry import Array
from jaxvrd.knowledge.transe import energy
from jaxvrd.relations.image.inputs import ImageModel, PairInputs, without_no_relation


class Model(ImageModel):
    HAS_HEAD: ClassVar[bool] = False
    NAMES_OBJECTS: ClassVar[bool] = True

    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        if inputs.embedding is None or inputs.projected is None:
            raise InputError("The translation model needs a graph: knowledge.graph cannot be none.")
        return without_no_relation(
            -energy(inputs.projected[:, :1], inputs.embedding.relations, inputs.projected[:, 1:])
        )
