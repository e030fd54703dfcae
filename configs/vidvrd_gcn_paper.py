"""VRD-GCN (Qian et al., ACM MM 2019) with Multiple Hypothesis Association (Su et al., ACM MM 2020).

    python train.py --config configs/vidvrd_gcn_paper.py

Its predicate classifier is linear, so expect far less than from vidvrd_gcn.py. See docs/results.md.
"""

from jaxvrd import AssociationConfig, KnowledgeConfig, VideoConfig
from jaxvrd.relations.video.models import VrdGcn


def get_config() -> VideoConfig:
    return VideoConfig(
        model=VrdGcn(graph_layers=3, graph_width=128),
        knowledge=KnowledgeConfig(graph="none"),
        association=AssociationConfig("mha"),
        tracklets=5,
        pairs=20,
        steps=6000,
        batch_size=5,
        learning_rate=0.001,
        averaging=0.0,
    )
