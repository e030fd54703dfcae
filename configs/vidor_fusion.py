"""Multi-modal fusion (Sun et al., ACM MM 2019) on VidOR.

    python train.py --config configs/vidor_fusion.py --set word_vectors=glove.txt

Without word_vectors, the classes' vectors come from the knowledge graph. For all of VidOR, raise steps.
"""

from jaxvrd import VideoConfig
from jaxvrd.relations.video.models import Fusion


def get_config() -> VideoConfig:
    return VideoConfig(dataset="vidor", model=Fusion(width=128), steps=3000, batch_size=32, learning_rate=0.01)
