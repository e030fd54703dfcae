"""The MHA paper's pipeline for VidOR (Su et al., ACM MM 2020): FGFA, Seq-NMS, KCF, the fusion predictor and MHA.

    python train.py --config configs/vidor_paper.py --set word_vectors=glove.txt
    python evaluate.py --workdir runs/vidor_paper-seed0 --detector detr

Training uses the annotated tracks. The second command finds the tracks in the videos, and so does
`jaxvrd detect --model runs/vidor_paper-seed0 --detector detr`.
"""

from jaxvrd import Config, load_config


def get_config() -> Config:
    return load_config("vidor_fusion", {"pipeline": "paper", "association.method": "mha"})
