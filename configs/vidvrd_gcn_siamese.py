"""VRD-GCN with Siamese association (Qian et al., ACM MM 2019). It needs the videos.

    python train.py --config configs/vidvrd_gcn_siamese.py --data DIR

It has been run on generated videos only. See docs/baselines.md.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    settings = {"model.name": "gcn_siamese", "appearance": "vgg16", "association.method": "siamese"}
    return load_config("vidvrd_gcn_paper", settings)
