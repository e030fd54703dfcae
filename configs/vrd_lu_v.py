"""The visual module of Lu et al. (ECCV 2016) alone. It needs the photographs.

    python train.py --config configs/vrd_lu_v.py --data DIR

It has been run on a few hundred photographs only. See docs/baselines.md.
"""

from jaxvrd import ImageConfig, KnowledgeConfig
from jaxvrd.relations.image.models import LuV


def get_config() -> ImageConfig:
    return ImageConfig(
        model=LuV(),
        knowledge=KnowledgeConfig(graph="none"),
        appearance="vgg16",
        steps=2000,
        batch_size=128,
        learning_rate=0.01,
    )
