"""The default image model on Visual Genome 1.4, with its 200 most frequent classes and 100 predicates.

    python train.py --config configs/vg_kg.py --data DIR_WITH_RELATIONSHIPS_JSON

The settings are those of vrd_kg.py with more steps. They have not been tuned on the full dataset.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config("vrd_kg", {"dataset": "vg", "steps": 20_000, "knowledge.steps": 4000, "weight_decay": 0.01})
