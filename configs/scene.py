"""A scene model from scratch, on your own boxes, relations and pictures. See docs/scenes.md.

    python train.py --config configs/scene.py --data DIR

DIR holds train.json in COCO's form with relations, perhaps test.json, and the pictures.
"""

from jaxvrd import ImageConfig, KnowledgeConfig


def get_config() -> ImageConfig:
    return ImageConfig(
        dataset="coco",
        model="scene_head",
        appearance="siglip",
        knowledge=KnowledgeConfig(text=True),
        steps=1000,
        batch_size=512,
        learning_rate=0.003,
        weight_decay=0.3,
        averaging=0.99,
        class_dropout=0.2,
        predicate_dropout=0.25,
        mirror=True,
        jitter=0.03,
    )
