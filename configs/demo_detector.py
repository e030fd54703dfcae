"""Faster R-CNN with the small backbone, on drawn scenes. It needs no network and no files.

    python train.py --config configs/demo_detector.py

Expect an AP50 above 90 in a few minutes on two cores.
"""

from jaxvrd import DetectorConfig, RcnnConfig


def get_config() -> DetectorConfig:
    model = RcnnConfig(
        "small", 128, smallest_anchor=0.16, anchor_sizes=2, proposals=32, regions=32, bins=4, width=128, detections=20
    )
    return DetectorConfig(
        dataset="generated", generated=1000, model=model, steps=800, batch_size=8, learning_rate=0.002, averaging=0.99
    )
