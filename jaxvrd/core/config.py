"""The settings that every task has. The optimiser's settings apply to the last stage."""

from dataclasses import dataclass
from typing import ClassVar

from jaxvrd.core.settings import Settings, setting

IMAGE_DATASETS = (
    "vrd",
    "vg",
    "vg150",
    "psg",
    "vcoco",
    "hico",
    "joint",
    "coco",
    "label_studio",
    "examples",
    "generated",
    "generated_looks",
)
VIDEO_DATASETS = ("vidvrd", "vidor", "generated_video")


@dataclass(frozen=True)
class Config(Settings):
    """The base of `ImageConfig`, `VideoConfig` and `DetectorConfig`. Its arguments are their common settings.

    Example:
        >>> config = ImageConfig(steps=500, learning_rate=0.001)
        >>> isinstance(config, Config), config.steps
        (True, 500)
    """

    TASK: ClassVar[str]
    FOR_PREDICTION: ClassVar[tuple[str, ...]] = ("weights",)  # keys, or groups of keys, that training never reads

    dataset: str = setting("vrd", "The data's layout.", choices=IMAGE_DATASETS)
    generated: int = setting(2000, "Training examples of a generated dataset.", 1)
    holdout: bool = setting(False, "Train without a tenth of the training data, and report on that tenth.")
    fold: int = setting(0, "Which tenth is held out.", 0, 9)
    scored: bool = setting(True, "Evaluate the trained model. A public dataset must then have a split for that.")
    seed: int = setting(0, "With the stage and the step, it fixes every batch and random key.", 0, 2**32 - 1)
    steps: int = setting(3000, "AdamW steps of the last stage.", 1)
    batch_size: int = setting(512, "Examples in a step, over all devices.", 1)
    learning_rate: float = setting(0.002, "The rate after a warm-up of 100 steps.", 0)
    schedule: str = setting("constant", "The learning rate after the warm-up.", choices=("constant", "cosine"))
    weight_decay: float = setting(0.0, "AdamW's decoupled weight decay.", 0)
    averaging: float = setting(
        0.998, "The decay of the parameters' EMA, which is the final model; 0 is off.", 0, 0.99999
    )
    weights: str = setting("", "A folder to read the pretrained networks from, in place of the download.")
    log_every: int = setting(50, "Steps between logged losses.", 1)
    eval_every: int = setting(0, "Steps between evaluations on the reported split; 0 is only at the end.", 0)
    checkpoint_every: int = setting(1000, "Steps between checkpoints.", 1)

    @property
    def kind(self) -> str:
        """Names the code that trains the model and predicts with it. An image config may hold a scene model."""
        return self.TASK
