"""The linear baseline with greedy association (Shang et al., ACM MM 2017).

    python train.py --config configs/vidvrd_linear.py

See docs/results.md for what to expect.
"""

from jaxvrd import AssociationConfig, KnowledgeConfig, VideoConfig
from jaxvrd.relations.video.models import Linear


def get_config() -> VideoConfig:
    return VideoConfig(
        model=Linear(),
        knowledge=KnowledgeConfig(graph="none"),
        association=AssociationConfig("greedy"),
        steps=2000,
        batch_size=32,
        learning_rate=0.01,
    )
