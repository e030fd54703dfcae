"""What `train` and `evaluate` need of a task."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from jaxvrd.core.arrays import Params
from jaxvrd.core.config import Config
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.training.stage import Stage
from jaxvrd.vision.protocols import Detector

ConfigT = TypeVar("ConfigT", bound=Config)
PRESETS = ("benchmark", "detect")
NO_PIXELS = "Add or repair them, or train without pixels: --set appearance=none"


@dataclass(frozen=True)
class Plan:
    """How a model is trained."""

    stages: list[Stage]
    metadata: Metadata
    fingerprints: dict[str, str]  # of each input's content, so that a resumed run can name what changed
    fixed: Params = field(default_factory=dict)  # the parameters of stages that are taken over, and not trained


@dataclass(frozen=True)
class EvalOptions:
    """The arguments of `evaluate` that a task reads."""

    split: str | None = None
    detections: PathLike | None = None
    detector: Detector | PathLike | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    preset: str = "benchmark"
    save: PathLike | None = None
    save_segments: PathLike | None = None
    diagnose: bool = False

    @property
    def boxes(self) -> str:
        """Where the objects come from, in words."""
        source = self.detections or self.detector or "annotated"
        return str(source) if isinstance(source, PathLike) else "your detector"


class SplitAbsent(InputError):
    """The dataset lacks the split to report on. Training still succeeds."""

    def __init__(self, folder: object, split: str, present: Iterable[str]) -> None:
        super().__init__(
            f"{folder}: the {split} split is absent or has no relations. Its splits are {', '.join(sorted(present))}. "
            "Name one with evaluate --split, or train with --set holdout=true."
        )


class Task(Generic[ConfigT]):
    """A config with its dataset, which is opened once."""

    def __init__(self, config: ConfigT, data: str | None) -> None:
        self.config, self.data = config, data

    @property
    def benchmark(self) -> dict[str, Any]:
        """The settings in which the benchmark differs from `detect`."""
        return {}

    def plan(self) -> Plan:
        raise NotImplementedError

    def finish(self, model: TrainedModel[ConfigT]) -> TrainedModel[ConfigT]:
        """The model with whatever is fitted after its stages."""
        return model

    def evaluate(self, model: TrainedModel[ConfigT], options: EvalOptions) -> Evaluation:
        raise NotImplementedError

    def reported_split(self, asked: str | None) -> str:
        """The split to report on. It must have relations."""
        raise NotImplementedError

    def split_name(self, asked: str | None, public: str) -> str:
        """The split that is asked for, or else the holdout or the public one."""
        held = self.config.holdout
        require(asked != HOLDOUT or held, "This model trained on the holdout. Train with --set holdout=true.")
        return asked or (HOLDOUT if held else public)

    def relation_detector(self, model: TrainedModel[ConfigT], options: EvalOptions) -> tuple[RelationDetector, dict]:
        """The detector that `detect` would use at these settings, and the protocol's record of them."""
        settings = {**(self.benchmark if options.preset == "benchmark" else {}), **options.settings}
        detector = RelationDetector(model, options.detector or "detr", settings, cache_features=True)
        record = {"boxes": options.boxes, "features": flatten(model.config)["appearance"], "preset": options.preset}
        return detector, record | {key: value for key, value in flatten(detector.config).items() if key in settings}
