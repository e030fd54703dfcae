"""The linear baseline with greedy association (Shang et al., ACM MM 2017).

    python train.py --config configs/vidvrd_linear.py

See docs/results.md for what to expect.
"""

from jaxvrd.association.config import AssociationConfig
from jaxvrd.relations.layers import ModelConfig
from jaxvrd.tasks.configs import KnowledgeConfig, VideoConfig


def get_config() -> VideoConfig:
    return VideoConfig(
        model=ModelConfig("linear"),
        knowledge=KnowledgeConfig(graph="none"),
        association=AssociationConfig("greedy"),
        steps=2000,
        batch_size=32,
        learning_rate=0.01,
    )
