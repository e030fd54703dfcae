"""A trained model in its workdir. Loading one executes no code."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from jaxvrd.errors import located, require
from jaxvrd.formats.files import PathLike, read_json, require_version, write_json
from jaxvrd.formats.weights import read_weights, write_weights
from jaxvrd.knowledge.classes import Ontology
from jaxvrd.records import Vocabulary
from jaxvrd.settings import flatten, override
from jaxvrd.tasks.configs import CONFIGS, Config
from jaxvrd.tasks.contract import Card, Evaluation, Trained
from jaxvrd.training.workdir import Workdir

FORMAT_VERSION = 1


class RunRecord(NamedTuple):
    config: Config
    data: str | None
    fingerprints: dict[str, str]


def write_record(workdir: Workdir, record: RunRecord) -> None:
    about = {"format_version": FORMAT_VERSION, "task": record.config.TASK, "settings": flatten(record.config)}
    write_json(workdir.config, about | {"data": record.data, "fingerprints": record.fingerprints}, indent=True)


def read_record(workdir: Workdir) -> RunRecord:
    require(
        workdir.config.exists(), f"{workdir}: not a workdir; it has no config.json. Name a folder that train wrote."
    )
    content = read_json(workdir.config)
    with located(workdir.config):
        require_version(content["format_version"], FORMAT_VERSION)
        return RunRecord(
            override(CONFIGS[content["task"]](), content["settings"]), content["data"], content["fingerprints"]
        )


def write_model(workdir: Workdir, trained: Trained) -> None:
    write_json(workdir.card, {"format_version": FORMAT_VERSION, **asdict(trained.card)})
    write_weights(workdir.weights, trained.params)


def load_trained(path: PathLike, values: Mapping[str, Any] | None = None) -> Trained:
    """The model of a finished run, with settings for evaluation overridden."""
    workdir = Workdir(path)
    record = read_record(workdir)
    config = override(record.config, values or {})
    before, after = flatten(record.config), flatten(config)
    fixed = [
        key for key in before if before[key] != after[key] and not _for_evaluation(config, key, before[key], after[key])
    ]
    require(not fixed, f"{', '.join(fixed)} cannot change after training. Train again in a new --workdir.")
    require(workdir.weights.exists(), f"{workdir}: training has not finished. Run its train command again to resume.")
    content = read_json(workdir.card)
    with located(workdir.card):
        require_version(content["format_version"], FORMAT_VERSION)
        vocabulary = Vocabulary(**{kind: tuple(names) for kind, names in content["vocabulary"].items()})
        card = Card(
            vocabulary,
            Ontology(**content["ontology"]),
            content["layouts"],
            content["appearance_width"],
            content["word_vectors"],
        )
    return Trained(config, card, read_weights(workdir.weights), record.data)


def _for_evaluation(config: Config, key: str, before: Any, after: Any) -> bool:
    other_features = key == "appearance" and before.endswith(".npz") and after.endswith(".npz")
    return other_features or key.startswith(config.FOR_EVALUATION)


def export_model(source: PathLike, target: PathLike) -> None:
    """Copies what prediction needs, without checkpoints or the training data's path."""
    write_record(Workdir(target), read_record(Workdir(source))._replace(data=None))
    write_model(Workdir(target), replace(load_trained(source), data=None))


def write_evaluation(path: PathLike, evaluation: Evaluation) -> None:
    content = {name: part for name, part in asdict(evaluation).items() if part or name == "metrics"}
    write_json(path, content | {"format_version": FORMAT_VERSION}, indent=True)
