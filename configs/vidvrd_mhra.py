"""The linear predictor with MHRA (Di et al., BigMM 2019), as Su et al. compare it.

    python train.py --config configs/vidvrd_mhra.py

See docs/baselines.md for what is our reading, and docs/results.md for what to expect.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config("vidvrd_linear", {"association.method": "mhra"})
