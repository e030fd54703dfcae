import flax.linen as nn

from jaxvrd import Logits, SegmentModel
from jaxvrd.relations.video.features import pair_motion, pair_tubes


class MotionOnly(SegmentModel):
    width: int = 32

    @nn.compact
    def __call__(self, inputs, train=False):
        boxes, spans, _ = pair_tubes(inputs.window)  # [B, P, 2, 30, 4], [B, P, 2, 2]
        hidden = nn.relu(nn.Dense(self.width)(pair_motion(boxes, spans)))
        return Logits(nn.Dense(self.predicates)(hidden)[None])
