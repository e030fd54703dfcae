"""The published method, unchanged: TransE on the graph with one hop of WordNet, and a mapping from VGG-16 regions.

    python train.py --config configs/vrd_kg_paper.py --data DIR_WITH_PHOTOGRAPHS
    python train.py --config configs/vrd_kg_paper.py --set appearance=none

Neither loss compares one predicate with another, so expect a low recall. See docs/results.md.
"""

from jaxvrd import ImageConfig, KnowledgeConfig
from jaxvrd.relations.image.models import Translation


def get_config() -> ImageConfig:
    return ImageConfig(
        model=Translation(),
        knowledge=KnowledgeConfig(graph="one_hop", corrupt_predicates=False, by_frequency=False, steps=2000),
        appearance="vgg16",
        steps=2000,
        batch_size=128,
        learning_rate=0.003,
        averaging=0.0,
    )
