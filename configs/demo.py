"""The default image model on generated scenes. It needs no network and no files.

    python train.py --config configs/demo.py

The relations follow from classes and layout, so expect nearly 100 for predicate/k=1/R@50.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config("vrd_kg", {"dataset": "generated", "steps": 600, "knowledge.steps": 300, "mapping.steps": 200})
