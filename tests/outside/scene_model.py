import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from PIL import Image

from jaxvrd import PatchEncoder, SceneModel


class RelationTransformer(SceneModel):
    """Each pair attends to the picture's other pairs, and then to its patches."""

    width: int = 32

    @nn.compact
    def __call__(self, inputs, train=False):
        places = inputs.boxes / jnp.tile(inputs.size, 2)[:, None]
        objects = nn.Dense(self.width)(inputs.names) + nn.Dense(self.width)(places)
        pairs = nn.Dense(self.width)(jnp.concatenate(inputs.of_pairs(objects), -1))
        pairs += nn.MultiHeadAttention(2)(nn.LayerNorm()(pairs), mask=inputs.pair_mask[:, None, None])
        patches = inputs.pixels.patches.reshape(len(pairs), -1, inputs.pixels.patches.shape[-1])
        pairs += nn.MultiHeadAttention(2)(nn.LayerNorm()(pairs), patches)
        return inputs.asked(nn.Dense(self.predicates)(nn.relu(pairs)))


class Colours(PatchEncoder):
    fingerprint = "colours-1"  # change it whenever the tokens change

    def patches(self, images):
        return np.array([np.asarray(Image.fromarray(image).resize((4, 4))) / 255 for image in images])
