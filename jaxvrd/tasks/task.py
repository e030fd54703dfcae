"""What `train` and `evaluate` need of a task."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from jaxvrd.core.arrays import Params
from jaxvrd.core.config import Config
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import Vocabulary, label_key
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.matching import check_labels
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.tasks.dataset_names import NamedTriplets, seen_triplets, with_dataset_names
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
    """The dataset lacks the split to report on."""

    def __init__(self, folder: object, split: str, present: Iterable[str]) -> None:
        splits = ", ".join(sorted(present))
        self.cause = f"{folder}: the {split} split is absent or has no relations. Its splits are {splits}."
        super().__init__(f"{self.cause} Name one with evaluate --split, or train with --set holdout=true.")


class Task(Generic[ConfigT]):
    """A config with its dataset, which is opened once."""

    def __init__(self, config: ConfigT, data: str | None) -> None:
        self.config, self.data = config, data

    @property
    def benchmark_settings(self) -> dict[str, Any]:
        """The settings in which the benchmark differs from `detect`."""
        return {}

    @property
    def vocabulary(self) -> Vocabulary:
        """The dataset's vocabulary."""
        raise NotImplementedError

    def training_triplets(self) -> NamedTriplets:
        """The distinct triplets that this config trains on."""
        raise NotImplementedError

    def seen_in_training(self, model: TrainedModel[Any]) -> np.ndarray | None:
        """[N, 3]: the triplets that a model was trained on, in the dataset's ids. None if that is not known."""
        triplets = model.metadata.triplets
        if not triplets and self._is_data_of(model) and not flatten(model.config).get("init"):
            triplets = self.training_triplets()
        return seen_triplets(triplets, model.metadata.vocabulary, self.vocabulary) if triplets else None

    def _is_data_of(self, model: TrainedModel[Any]) -> bool:
        return (self.config.dataset, self.data) == (model.config.dataset, model.data)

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
        defaults = self.benchmark_settings if options.preset == "benchmark" else {}
        settings = {**defaults, **options.settings}
        detector = RelationDetector(model, options.detector or "detr", settings, cache_features=True)
        record = {"boxes": options.boxes, "features": flatten(model.config)["appearance"], "preset": options.preset}
        record |= {key: value for key, value in flatten(detector.config).items() if key in settings}
        if not self.has_other_names(model):
            return detector, record
        detector, asked = with_dataset_names(detector, self.vocabulary, detects=bool(options.detector))
        return detector, record | {"trained_on": model.config.dataset} | asked

    def check_classes(self, path: PathLike, labels: set[str], detector: RelationDetector) -> dict[str, int]:
        """Checks the class names in a file of detections against the dataset's, and counts the unknown ones."""
        given = detector.predictor.classes.in_terms_of(Vocabulary(tuple(sorted(labels)), ()), self.vocabulary.objects)
        return check_labels(path, given, self.vocabulary)

    def has_other_names(self, model: TrainedModel[Any]) -> bool:
        """Whether the model comes from another kind of dataset, or lacks some of this one's predicates."""
        if self._is_data_of(model) or not self.vocabulary.predicates:
            return False
        known = set(map(label_key, model.metadata.vocabulary.predicates))
        has_new_predicates = not known.issuperset(map(label_key, self.vocabulary.predicates))
        return has_new_predicates or self.config.dataset != model.config.dataset
