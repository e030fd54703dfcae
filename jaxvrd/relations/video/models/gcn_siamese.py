"""VRD-GCN with the Siamese network of Qian et al., ACM MM 2019, which tells whether two tracklets are one object."""

import flax.linen as nn

from jaxvrd.core.settings import setting
from jaxvrd.relations.layers import MLP, standardise
from jaxvrd.relations.video.inputs import Logits, WindowInputs
from jaxvrd.relations.video.models.gcn_paper import VrdGcn


class VrdGcnSiamese(VrdGcn):
    """The two networks share no parameter, so they train side by side as they would apart."""

    siamese_width: int = setting(64, "The size of a tracklet's embedding.", 1)

    @property
    def embedding_width(self) -> int:
        return self.siamese_width

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        assert inputs.window.appearance is not None
        hidden = MLP(2 * self.siamese_width, 1, name="siamese_hidden")(standardise(inputs.window.appearance))
        return super().__call__(inputs, train)._replace(embeddings=nn.Dense(self.siamese_width, name="siamese")(hidden))
