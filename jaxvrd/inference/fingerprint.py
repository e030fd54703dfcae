"""Fingerprints of all that decides a result besides its input. They follow content, and never depend on a path."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax

from jaxvrd import __version__
from jaxvrd.core.plugins import is_import_path
from jaxvrd.core.settings import flatten
from jaxvrd.core.user_code import source_files
from jaxvrd.formats.digests import remembered_digest
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.saved_model import CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE, TrainedModel, folder_of
from jaxvrd.inference.config import DetectConfig
from jaxvrd.relations.config import RelationConfig
from jaxvrd.vision.detr.weights import DETR
from jaxvrd.vision.load import PUBLISHED, is_encoder_path
from jaxvrd.vision.owlvit.weights import OWLVIT
from jaxvrd.vision.precision import product_precision
from jaxvrd.vision.siglip.weights import SIGLIP
from jaxvrd.vision.smollm.weights import SMOLLM
from jaxvrd.vision.vgg16 import VGG

_NETWORKS = (DETR, OWLVIT, SIGLIP, SMOLLM, VGG)
_NAMES = ("classes", "predicates")


def fingerprints(model: TrainedModel[RelationConfig], config: DetectConfig, detector: str | None) -> dict[str, str]:
    """One fingerprint for each thing that a user may change, under the words that a message calls it by.

    Args:
        model: the relation model.
        config: the settings of prediction.
        detector: as `--detector` takes it; None if the user's boxes take its place.
    """
    model_settings, settings = flatten(model.config), flatten(config)
    values: list[Any] = [*model_settings.values(), *settings.values(), detector]
    import_paths = [value for value in values if is_import_path(value)]
    weights = model_settings.pop("weights")
    if is_encoder_path(model_settings["appearance"]):
        model_settings["appearance"] = _content_digests(model_settings["appearance"])
    names = [settings.pop(kind) for kind in _NAMES]
    return {
        "release": digest(__version__),
        "model": digest(
            asdict(model.metadata.vocabulary), _without_paths(model_settings), *jax.tree.leaves(model.params)
        ),
        "detector": digest(_detector_identity(detector)),
        "weights": digest(_weight_digests(weights)),
        "code of your own parts": digest(_code_digests(import_paths)),
        "names": digest(names),
        "settings": digest(_without_paths(settings)),
        "precision": digest(product_precision()),
    }


def _without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Cuts each import path down to its last name, so that moving the user's file changes nothing."""
    return {key: value.rpartition(":")[2] if is_import_path(value) else value for key, value in settings.items()}


def _detector_identity(name: str | None) -> Any:
    if name is None or name in PUBLISHED or is_import_path(name):
        return _without_paths({"name": name})
    return _content_digests(name)


def _content_digests(name: str) -> list[str]:
    """The digests of a workdir's model, or of a file of features."""
    path = folder_of(name)
    if name.endswith(".npz"):
        return [remembered_digest(Path(path))] if path.exists() else []
    files = [path / file for file in (CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE)]
    return [file_digest(file) for file in files if file.exists()]


def _weight_digests(folder: str) -> list[str | None]:
    """The digests of the networks' files in the user's folder. Downloaded files need none: the release fixes them."""
    if not folder:
        return []
    files = [network.find(name, folder) for network in _NETWORKS for name in (*network.files, WEIGHTS_FILE)]
    return [remembered_digest(file) if file else None for file in files]


def _code_digests(import_paths: Iterable[str]) -> list[str]:
    return sorted(map(file_digest, {file for name in import_paths for file in source_files(name)}))
