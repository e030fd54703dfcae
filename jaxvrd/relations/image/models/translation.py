"""The published method: predicates rank by the energy |v_s + r_p - v_o|^2 of the projected objects."""

from typing import ClassVar

from jaxvrd.core.arrays import Array
from jaxvrd.knowledge.transe import energy
from jaxvrd.relations.image.inputs import ImageModel, PairInputs, without_no_relation


class Translation(ImageModel):
    HAS_HEAD: ClassVar[bool] = False
    NAMES_OBJECTS: ClassVar[bool] = True

    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        assert inputs.embedding is not None and inputs.projected is not None
        subjects, objects = inputs.projected[:, :1], inputs.projected[:, 1:]
        return without_no_relation(-energy(subjects, inputs.embedding.relations, objects))
