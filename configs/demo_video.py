"""The default video model on generated moving objects. It needs no network and no files.

    python train.py --config configs/demo_video.py

Expect about 94 mAP within two minutes.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config(
        "vidvrd_gcn", {"dataset": "generated_video", "generated": 120, "steps": 800, "knowledge.steps": 100}
    )
