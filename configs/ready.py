"""The model that ships: one scene model for VRD, V-COCO and HICO-DET, which judges other names too.

    python train.py --config configs/ready.py --data DIR

DIR holds the folders vrd, vcoco and hico, and those of the photographs. See jaxvrd/data/ready/README.md.
"""

from jaxvrd import ImageConfig, KnowledgeConfig


def get_config() -> ImageConfig:
    return ImageConfig(
        dataset="joint",
        photographs=("vcoco-more", "vcoco-photos", "vrd-photos"),
        zero_shot=("stanford40/train", "worn"),
        least_pictures=200,
        model="scene_head",
        appearance="siglip",
        knowledge=KnowledgeConfig(text=True),
        steps=6000,
        batch_size=768,
        learning_rate=0.003,
        schedule="cosine",
        weight_decay=0.3,
        averaging=0.99,
        pasted=0.8,
        class_dropout=0.2,
        predicate_dropout=0.25,
        mirror=True,
        jitter=0.03,
    )
