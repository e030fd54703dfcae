"""VTransE (Zhang et al., CVPR 2017), the baseline without a graph.

    python train.py --config configs/vrd_vtranse.py

Expect about 54 for predicate/k=1/R@50. See docs/results.md.
"""

from jaxvrd import ImageConfig, KnowledgeConfig
from jaxvrd.relations.image.models import VTransE


def get_config() -> ImageConfig:
    return ImageConfig(model=VTransE(width=256), knowledge=KnowledgeConfig(graph="none"), steps=3000)
