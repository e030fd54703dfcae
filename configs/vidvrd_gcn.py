"""The default video model: graph networks over tracklets, with entity association.

    python train.py --config configs/vidvrd_gcn.py

The recipe is for ImageNet-VidVRD's 3,000 labelled segments. A larger dataset will want more steps and less weight
decay. See docs/results.md.
"""

from jaxvrd import KnowledgeConfig, TrackRepair, VideoConfig
from jaxvrd.relations.video.models import MotionGcn


def get_config() -> VideoConfig:
    return VideoConfig(
        model=MotionGcn(members=3, width=256, layers=2, graph_layers=1, dropout=0.3),
        knowledge=KnowledgeConfig(dimension=16, steps=300),
        repair=TrackRepair(),
        steps=1500,
        batch_size=64,
        pairs=2,
        learning_rate=0.002,
        weight_decay=1.5,
        class_dropout=0.3,
        mirror=True,
        jitter=0.02,
    )
