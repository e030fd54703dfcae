"""GSTEG (Tsai et al., CVPR 2019) with greedy association.

    python train.py --config configs/vidvrd_gsteg.py

See docs/baselines.md for how it differs from its source, and docs/results.md for what to expect.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config("vidvrd_linear", {"model.name": "gsteg", "pairs": 4, "learning_rate": 0.005})
