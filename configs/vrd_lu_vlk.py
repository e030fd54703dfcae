"""The full model of Lu et al. (ECCV 2016), with language priors. It needs the photographs.

    python train.py --config configs/vrd_lu_vlk.py --data DIR [--set word_vectors=FILE]

Without a word2vec or GloVe file, the names' vectors are OWL-ViT's. See docs/baselines.md.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config("vrd_lu_v", {"model.name": "lu_vlk"})
