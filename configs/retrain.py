"""Teaches the ready model your corrections from Label Studio. `train` takes this config if it is given none.

    python train.py --data export.json --workdir runs/mine

It learns from the pixels of those pictures that lie below the export's folder, and needs none. See docs/training.md.
"""

from jaxvrd import ImageConfig


def get_config() -> ImageConfig:
    return ImageConfig(
        dataset="label_studio",
        init="ready",
        multi_label=True,
        steps=600,
        batch_size=256,
        learning_rate=0.0005,
        averaging=0.99,
        negatives=3.0,
        jitter=0.05,
    )
