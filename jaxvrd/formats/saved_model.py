"""A trained model in its folder: config.json, model.json and model.safetensors. Opening one executes no code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from etils import epath

from jaxvrd.core.arrays import Params
from jaxvrd.core.config import Config
from jaxvrd.core.errors import located, require
from jaxvrd.core.plugins import import_path, is_import_path
from jaxvrd.core.records import Ontology, Scope, Vocabulary
from jaxvrd.core.settings import flatten, override
from jaxvrd.formats.files import PathLike, is_remote, read_json, require_version, write_json
from jaxvrd.formats.weights import read_weights, write_weights

FORMAT_VERSION = 3
CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE = "config.json", "model.json", "model.safetensors"
ConfigT = TypeVar("ConfigT", bound=Config, covariant=True)
_SAME_SPAN_OF_VERSION_2 = 0.6  # version 2 had this fixed value, and no setting
_CODE_KEYS = ("model.name", "appearance", "association.method")  # the settings that can name the user's own code


@dataclass(frozen=True, eq=False)
class Metadata:
    """What a model takes from its training data, besides its parameters."""

    vocabulary: Vocabulary
    ontology: Ontology
    layouts: list[list[list[float]]] = field(default_factory=list)  # [n][2][4], a sample of related pairs' boxes
    appearance_width: int = 0
    word_vectors: list[list[float]] = field(default_factory=list)  # [classes][W]
    encoder: str = ""  # the fingerprint of the encoder whose features it learned, if that is known
    scopes: Sequence[Scope] = ()  # what its datasets judged, if they differed
    layout_classes: list[list[int]] = field(default_factory=list)  # [n][2], of the `layouts`
    patch_grid: Sequence[int] = (1, 1, 1)  # the rows, columns and width of a scene model's patch tokens
    sentences: Sequence[str] = ()  # what a scene model compares any sentence with
    triplets: Sequence[Sequence[str]] = ()  # the triplets that it was trained on, by name; empty if unknown

    @property
    def trained_predicates(self) -> list[int]:
        """The rows of the predicates that some dataset judged, and that so have weights."""
        judged = {row for scope in self.scopes for row in scope.predicates}
        return sorted(judged or range(len(self.vocabulary.predicates)))


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Generic[ConfigT]):
    """All that prediction needs, as `load_model` returns it. It never changes, so threads can share it."""

    config: ConfigT
    metadata: Metadata
    params: Params  # by stage
    data: str | None = None  # the folder that it was trained on

    def __repr__(self) -> str:
        vocabulary = self.metadata.vocabulary
        return f"<{self.config.TASK} model: {len(vocabulary.objects)} classes, {len(vocabulary.predicates)} predicates>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The config is pickled as its settings, since pickle cannot find a class that was loaded from a file.
        return _unpickled, (type(self.config), flatten(self.config), self.metadata, self.params, self.data)

    def for_prediction(self, settings: Mapping[str, Any]) -> "TrainedModel[ConfigT]":
        """The model with some settings changed. Those that shaped its training are refused."""
        before = flatten(self.config)
        changes = dict(settings)
        if "association.method" not in before:  # for an image model, `DetectConfig` holds this setting
            changes.pop("association.method", None)
        config = override(self.config, changes)
        after = flatten(config)
        changeable: tuple[str, ...] = tuple(config.FOR_PREDICTION)
        if all(str(values.get("appearance")).endswith(".npz") for values in (before, after)):
            changeable += ("appearance",)  # one features file may replace another
        fixed = [key for key in changed_keys(before, after) if not key.startswith(changeable)]
        require(not fixed, f"{', '.join(fixed)} cannot change after training. Train again in a new --workdir.")
        return replace(self, config=config)


def _unpickled(kind: type[ConfigT], settings: dict[str, Any], *rest: Any) -> TrainedModel[ConfigT]:
    return TrainedModel(override(kind(), settings), *rest)


def changed_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Lists the shared settings whose values differ. A user's class is compared by name, since its file may move."""

    def comparable(value: Any) -> Any:
        if is_import_path(value):
            return value.rpartition(":")[2]
        return list(value) if type(value) is tuple else value

    return [key for key in after if key in before and comparable(before[key]) != comparable(after[key])]


class RunRecord(NamedTuple):
    """The content of config.json."""

    task: str
    settings: dict[str, Any]
    data: str | None
    fingerprints: dict[str, str]  # of each input's content, so that a resumed run can name what changed
    format_version: int = FORMAT_VERSION

    def config(self, kinds: Iterable[type[ConfigT]], given: Mapping[str, Any]) -> ConfigT:
        """The stored config. A setting that names the user's own code is taken from `given`, never from the file."""
        by_task = {kind.TASK: kind for kind in kinds}
        require(self.task in by_task, f"this is a model of the task {self.task}, not {' or '.join(by_task)}.")
        # Version 1's settings of entity association belong to a method that has since been replaced.
        outdated = ("association.entity.",) if self.format_version == 1 else ()
        settings = {key: value for key, value in self.settings.items() if not key.startswith(outdated)}
        if "association.entity.threshold_power" in settings:
            settings.setdefault("association.entity.same_span", _SAME_SPAN_OF_VERSION_2)
        for key in settings.keys() & _CODE_KEYS:
            stored = settings[key]
            if is_import_path(stored):
                require(
                    key in given,
                    "it was trained with your own code, which is never run unasked. Name it again: "
                    f'--set {key}={stored} or, from Python, settings={{"{key}": the class}}.',
                )
                name = given[key] if isinstance(given[key], str) else import_path(given[key])
                same = key.startswith(by_task[self.task].FOR_PREDICTION) or not changed_keys(settings, {key: name})
                require(same, f"it was trained with {key}={stored}, not {name}.")
                settings[key] = given[key]
            elif key == "model.name" and self.format_version == 1 and is_code(given.get(key, "")):
                settings[key] = given[key]  # version 1 named a module that the user had put into the package
        return override(by_task[self.task](), settings, strict=self.format_version > 1)


def folder_of(path: PathLike) -> epath.Path:
    """The absolute path of a local folder, or a URL such as gs://bucket/run."""
    return epath.Path(path if is_remote(path) else Path(path).expanduser().resolve())


def write_record(path: PathLike, record: RunRecord) -> None:
    write_json(folder_of(path) / CONFIG_FILE, record._asdict(), indent=True)


def read_record(path: PathLike) -> RunRecord:
    file = folder_of(path) / CONFIG_FILE
    require(file.exists(), f"{path}: not a workdir; it has no {CONFIG_FILE}. Name a folder that train wrote.")
    content = read_json(file)
    with located(file):
        require_version(content["format_version"], FORMAT_VERSION)
        return RunRecord(*(content[name] for name in RunRecord._fields))


def write_model(path: PathLike, model: TrainedModel[Config]) -> None:
    content = asdict(model.metadata) | {"scopes": [list(scope) for scope in model.metadata.scopes]}
    write_json(folder_of(path) / METADATA_FILE, {"format_version": FORMAT_VERSION, **content})
    write_weights(folder_of(path) / WEIGHTS_FILE, model.params)


def read_model(path: PathLike, kinds: Iterable[type[ConfigT]], settings: Mapping[str, Any]) -> TrainedModel[ConfigT]:
    """Reads the model of a finished run, whose config must be one of `kinds`, and applies settings for prediction."""
    folder = folder_of(path)
    record = read_record(path)
    with located(path):
        config = record.config(kinds, settings)
        require((folder / WEIGHTS_FILE).exists(), "training has not finished. Run its train command again to resume.")
    content = read_json(folder / METADATA_FILE)
    with located(folder / METADATA_FILE):
        require_version(content.pop("format_version"), FORMAT_VERSION)
        vocabulary = Vocabulary(**{kind: tuple(names) for kind, names in content["vocabulary"].items()})
        content["scopes"] = [Scope(*scope) for scope in content.get("scopes", ())]
        metadata = Metadata(**content | {"vocabulary": vocabulary, "ontology": Ontology(**content["ontology"])})
    others = {key: value for key, value in settings.items() if key != "model.name" or not is_code(value)}
    return TrainedModel(config, metadata, read_weights(folder / WEIGHTS_FILE), record.data).for_prediction(others)


def is_code(name: Any) -> bool:
    """Whether a setting's value is the user's own class or object, or the import path of one."""
    return is_import_path(name) or not isinstance(name, str)
