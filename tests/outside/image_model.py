import flax.linen as nn

from jaxvrd import ImageModel, setting
from jaxvrd.relations.layout import pair_layout


class LayoutOnly(ImageModel):
    hidden: tuple[int, ...] = setting((64,), "The widths of the hidden layers.")

    @nn.compact
    def __call__(self, inputs, train=False):
        values = pair_layout(inputs.boxes[:, 0], inputs.boxes[:, 1])
        for width in self.hidden:
            values = nn.relu(nn.Dense(width)(values))
        return nn.Dense(self.predicates + 1)(values)  # the last outcome is "no relation"
