"""The default image model: the knowledge graph, the mapping, and a head over the pair.

    python train.py --config configs/vrd_kg.py

Expect about 58 for predicate/k=1/R@50, in under a minute on two cores. See docs/results.md.
"""

from jaxvrd import ImageConfig
from jaxvrd.relations.image.models import PairHead


def get_config() -> ImageConfig:
    return ImageConfig(
        model=PairHead(width=256, layers=2, dropout=0.1),
        steps=3000,
        batch_size=512,
        learning_rate=0.002,
        weight_decay=0.3,
        negatives=3.0,
        class_dropout=0.2,
        mirror=True,
        jitter=0.05,
    )
