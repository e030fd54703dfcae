"""Faster R-CNN on VGG-16, trained on the objects of VRD's relations. It needs the photographs, and a GPU to be quick.

    python train.py --config configs/vrd_detector.py --data DIR_WITH_PHOTOGRAPHS

The workdir then serves as --detector. The schedule has not been run to its end on the full dataset.
"""

from jaxvrd import DetectorConfig


def get_config() -> DetectorConfig:
    return DetectorConfig(steps=20_000, batch_size=4, learning_rate=2e-4, weight_decay=0.01, log_every=20)
