"""The default video model: a graph network over tracklets, with entity association.

    python train.py --config configs/vidvrd_gcn.py

It takes under four minutes on a CPU for a hundred videos. See docs/results.md.
"""

from jaxvrd import KnowledgeConfig, VideoConfig
from jaxvrd.relations.video.models import Gcn


def get_config() -> VideoConfig:
    return VideoConfig(
        model=Gcn(width=256, layers=3, class_width=16, dropout=0.1, graph_layers=2, graph_width=32),
        knowledge=KnowledgeConfig(dimension=16, steps=300),
        steps=5000,
        batch_size=32,
        learning_rate=0.002,
        weight_decay=0.3,
        class_dropout=0.5,
        mirror=True,
        jitter=0.01,
    )
