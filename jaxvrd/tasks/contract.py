"""What `runs` and a task exchange. A task is a module with `plan(config, data)` and `evaluate(trained, request)`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.errors import InputError, require
from jaxvrd.knowledge.classes import Ontology
from jaxvrd.records import Vocabulary
from jaxvrd.tasks.configs import Config
from jaxvrd.training.stage import Params, Stage


@dataclass(frozen=True)
class Card:
    """All that a model needs besides its config and parameters."""

    vocabulary: Vocabulary
    ontology: Ontology
    layouts: list[list[list[float]]] = field(default_factory=list)  # [n][2][4], a sample of related pairs' boxes
    appearance_width: int = 0
    word_vectors: list[list[float]] = field(default_factory=list)  # [classes][W]


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    card: Card
    fingerprints: dict[str, str]  # of each input's content, so that a resumed run can name what changed


@dataclass(frozen=True)
class Trained:
    config: Any
    card: Card
    params: Params  # by stage
    data: str | None = None  # the --data that it was trained with


@dataclass(frozen=True)
class Request:
    data: str | None = None
    split: str | None = None
    detections: str | None = None
    detector: str | None = None
    save: str | None = None
    save_segments: str | None = None

    def chosen_split(self, config: Config, public: str) -> str:
        require(
            self.split != HOLDOUT or config.holdout, "This model trained on the holdout. Train with --set holdout=true."
        )
        return self.split or (HOLDOUT if config.holdout else public)


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    protocol: dict[str, Any]
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    by_predicate: dict[str, tuple[float, int]] = field(default_factory=dict)  # name: recall at 50, ground-truth rows


class SplitAbsent(InputError):
    """The dataset lacks the split to report on. Training still succeeds."""

    def __init__(self, folder: object, split: str, present: Iterable[str]) -> None:
        super().__init__(
            f"{folder}: the {split} split is absent or has no relations. Its splits are {', '.join(sorted(present))}. "
            "Name one with evaluate --split, or train with --set holdout=true."
        )
