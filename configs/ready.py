"""The model that ships: one multi-label head for VRD, V-COCO and HICO-DET, and its correction by pixels.

    python train.py --config configs/ready.py --data DIR

DIR holds the folders vrd, vcoco and hico, and those of the photographs. See jaxvrd/data/ready/README.md.
"""

from jaxvrd import ImageConfig, KnowledgeConfig
from jaxvrd.relations.image.models import PairHead


def get_config() -> ImageConfig:
    return ImageConfig(
        dataset="joint",
        photographs=("vcoco-photos", "vrd-photos"),
        model=PairHead(width=256, layers=2, dropout=0.2),
        knowledge=KnowledgeConfig(text=True),
        multi_label=True,
        steps=8000,
        batch_size=512,
        learning_rate=0.002,
        weight_decay=0.3,
        negatives=3.0,
        pasted=0.3,
        class_dropout=0.2,
        mirror=True,
        jitter=0.05,
    )
