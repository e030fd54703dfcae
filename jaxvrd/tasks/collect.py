"""Scores workdirs and predictions files, and groups the runs that differ only in their seed."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os.path import normpath
from pathlib import PurePath
from typing import Any

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.plugins import is_import_path
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.formats.files import PathLike, digest
from jaxvrd.formats.saved_model import TrainedModel, folder_of, is_code, read_record
from jaxvrd.inference.config import split_settings
from jaxvrd.inference.models import READY_MODELS, load_model
from jaxvrd.tasks.evaluate import evaluate
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.resume import FOR_LOGGING
from jaxvrd.tasks.scoring import PUBLISHED_DATASETS, evaluate_predictions

_IGNORED_SETTINGS = ("seed", "weights", *FOR_LOGGING)  # runs that differ only in these are one method


def evaluate_all(
    paths: Sequence[PathLike],
    data: PathLike | None = None,
    dataset: str | None = None,
    *,
    split: str | None = None,
    detections: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, list[Evaluation]]:
    """Scores runs and predictions files, ready for `compare`. Runs that differ only in their seed share a name.

    Args:
        paths: workdirs and predictions files.
        data: the dataset's folder; by default the one that the runs were trained on.
        dataset: its layout; by default each run's, and the first run's for predictions files.
        split: by default the public test split, or the runs' holdout.
        detections: a detector's boxes or tracks, for the runs to predict on.
        settings: for the runs' prediction, as for `evaluate`. Your own `model.name` goes to the runs that need it.

    Example:
        >>> [len(seeds) for seeds in evaluate_all([image_workdir]).values()]
        [1]
    """
    given = list({folder_of(path): str(path) for path in paths}.values())
    for path in given:
        require(path in READY_MODELS or folder_of(path).exists(), f"{path}: no such workdir or file. Check the path.")
    workdirs = [path for path in given if path in READY_MODELS or folder_of(path).is_dir()]
    settings_of = {path: _settings_for(path, settings or {}) for path in workdirs}
    models = {path: load_model(path, split_settings(settings_of[path])[0]) for path in workdirs}
    first = next(iter(models.values()), None)
    require(first or dataset, f"Predictions files need --dataset: one of {', '.join(PUBLISHED_DATASETS)}.")
    require(first or not (detections or settings), "--detections and --set apply only to workdirs. Leave them out.")

    if models and len(models) < len(given) and not detections:
        log.info("The workdirs predict on annotated boxes. If the files come from a detector's, add --detections.")

    held_out = HOLDOUT if first and first.config.holdout else None

    def scored(path: str) -> Evaluation:
        log.info(f"Scoring {path}")
        if path in models:
            options: dict[str, Any] = {"dataset": dataset, "split": split, "detections": detections}
            return evaluate(models[path], data, settings=settings_of[path], **options)
        if first is None or dataset not in (None, first.config.dataset):
            return evaluate_predictions(path, str(dataset), data, split)
        return evaluate_predictions(path, first.config.dataset, data or first.data, split or held_out)

    groups = _group_seeds(given, models)
    return {name: list(map(scored, group)) for name, group in zip(_group_names(groups), groups, strict=True)}


def _group_seeds(paths: Sequence[str], models: Mapping[str, TrainedModel[Any]]) -> list[list[str]]:
    """Groups the runs that differ only in their seed. A second run with the same seed starts another group."""
    groups: dict[tuple[str, int], list[str]] = {}
    copies = Counter[tuple[str, Any]]()
    for path in paths:
        values = flatten(models[path].config) | {"data": models[path].data} if path in models else {"file": path}
        method = digest({key: values[key] for key in values if key not in _IGNORED_SETTINGS})
        seed = values.get("seed", 0)
        copies[method, seed] += 1
        groups.setdefault((method, copies[method, seed]), []).append(path)
    return list(groups.values())


def _settings_for(workdir: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the user's `model.name` or `appearance` if the run was trained with a shipped one."""
    stored = read_record(READY_MODELS.get(workdir, workdir)).settings
    shipped = [key for key in ("model.name", "appearance") if not is_import_path(stored.get(key))]
    return {key: value for key, value in settings.items() if not (key in shipped and is_code(value))}


def _group_names(groups: Sequence[Sequence[str]]) -> list[str]:
    """Names each group after its first path, without suffix and seed. If two names clash, uses the whole paths."""
    paths = [group[0] for group in groups]
    names = [re.sub(r"(?<=.)([-_]seed\d+|\.json(\.gz)?)$", "", PurePath(normpath(path)).name) for path in paths]
    return [name if name and names.count(name) == 1 else path for name, path in zip(names, paths, strict=True)]
