"""VRD-GCN (Qian et al., ACM MM 2019) with Multiple Hypothesis Association (Su et al., ACM MM 2020).

    python train.py --config configs/vidvrd_gcn_paper.py

Its predicate classifier is linear, so expect far less than from vidvrd_gcn.py. See docs/results.md.
"""

from jaxvrd.association.config import AssociationConfig
from jaxvrd.relations.layers import ModelConfig
from jaxvrd.tasks.configs import KnowledgeConfig, VideoConfig


def get_config() -> VideoConfig:
    return VideoConfig(
        model=ModelConfig("gcn_paper", graph_layers=3, graph_width=128),
        knowledge=KnowledgeConfig(graph="none"),
        association=AssociationConfig("mha"),
        tracklets=5,
        pairs=20,
        steps=6000,
        batch_size=5,
        learning_rate=0.001,
        averaging=0.0,
    )
