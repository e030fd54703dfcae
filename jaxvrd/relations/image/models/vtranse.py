"""VTransE (Zhang et al., CVPR 2017): a softmax over t_p . (W_o x_o - W_s x_s). It has no graph."""

import flax.linen as nn

from jaxvrd.core.arrays import Array
from jaxvrd.core.settings import setting
from jaxvrd.relations.image.inputs import ImageModel, PairInputs, without_no_relation


class VTransE(ImageModel):
    width: int = setting(256, "The size of the relation space.", 1)

    @nn.compact
    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        subject = nn.Dense(self.width, use_bias=False, name="subject")(inputs.features[:, 0])
        object_ = nn.Dense(self.width, use_bias=False, name="object")(inputs.features[:, 1])
        return without_no_relation(nn.Dense(self.predicates, use_bias=False, name="translations")(object_ - subject))
