"""Training that starts from a trained model for pictures, and keeps what that model knows."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.plugins import is_import_path
from jaxvrd.core.records import Scope, Vocabulary
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.rehearsal import RehearsalTable
from jaxvrd.datasets.renaming import in_terms_of
from jaxvrd.formats.files import digest
from jaxvrd.formats.saved_model import TrainedModel, folder_of
from jaxvrd.inference.models import READY_MODELS, load_model
from jaxvrd.relations.growth import with_more_names
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import HEAD
from jaxvrd.relations.image.loss import RetrainingLoss
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.tasks.task import Plan
from jaxvrd.training.stage import last_stage


class RetrainingSetup(NamedTuple):
    start: TrainedModel[ImageConfig]
    model: TrainedModel[ImageConfig]  # `start`, extended with the dataset's new names and scopes
    dataset: ImageDataset  # in that model's vocabulary
    new: np.ndarray  # [P], the dataset's predicates that the starting model has no weights for


def starting_model(config: ImageConfig) -> TrainedModel[ImageConfig]:
    """Loads the model that `config.init` names."""
    users_code = {
        key: getattr(config, key) if key == "appearance" else value
        for key, value in flatten(config).items()
        if key in ("model.name", "appearance") and is_import_path(value)
    }
    model: Any = load_model(config.init, users_code | {"weights": config.weights})
    trainable = model.config.kind == "scene" or (model.config.kind == "image" and model.config.model.HAS_HEAD)
    require(trainable, f"{config.init}: has no image head to start from.")
    return model


def with_architecture(config: ImageConfig) -> ImageConfig:
    """Copies the starting model's architecture into the config, and makes `init` an absolute path."""
    start = starting_model(config).config
    kept = {name: getattr(start, name) for name in ("model", "knowledge", "mapping", "appearance", "multi_label")}
    init = config.init if config.init in READY_MODELS else str(folder_of(config.init))
    return replace(config, **kept, init=init, photographs=(), zero_shot=())


def prepare_retraining(config: ImageConfig, dataset: ImageDataset) -> RetrainingSetup:
    """Adds the dataset's new names to the starting model, and renumbers the dataset in that vocabulary."""
    start = starting_model(config)
    known = start.metadata.vocabulary
    dataset = in_terms_of(dataset, known)
    names = dataset.vocabulary
    (scope,) = dataset.scopes
    added = Vocabulary(names.objects[len(known.objects) :], names.predicates[len(known.predicates) :])
    model = with_more_names(start, added)
    if start.metadata.scopes:
        # Clips do not train the scene model, so they add no scope.
        scopes = [*start.metadata.scopes, *_subject_scopes(dataset.without_clips())]
        model = replace(model, metadata=replace(model.metadata, scopes=scopes))
    new = sorted(set(scope.predicates) - set(start.metadata.trained_predicates))
    if not dataset.exhaustive:
        # Corrections need not list every known predicate, so a missing row is a negative only for new predicates.
        scope = scope._replace(predicates=new)
    is_new = np.isin(np.arange(len(names.predicates)), new)
    return RetrainingSetup(start, model, replace(dataset, scopes=[scope]), is_new)


def plan_retraining(config: ImageConfig, dataset: ImageDataset, features: np.ndarray | None) -> Plan:
    """Plans the retraining of an image model's head. The graph and the mapping stay as they are."""
    start, model, dataset, new = prepare_retraining(config, dataset)
    table = RehearsalTable(dataset, start.metadata, features, config.negatives)
    predictor = ImagePredictor(model)
    classes = jax.device_get(predictor.classes.resolve([]).table)
    loss = RetrainingLoss(config, predictor.model, classes, model.params[HEAD], new)
    stage = last_stage(HEAD, config, table, lambda *_: loss.start, loss)
    fingerprints = {"annotations": dataset.fingerprint(), "init": digest(*jax.tree.leaves(start.params))}
    fixed = {name: part for name, part in model.params.items() if name != HEAD}
    return Plan([stage], model.metadata, fingerprints, fixed)


def _subject_scopes(dataset: ImageDataset) -> list[Scope]:
    """One scope for each class that is a subject in the data, with the predicates that it has there."""
    triplets = dataset.training_triplets()
    classes = dataset.scopes[0].classes
    subjects = np.unique(triplets[:, 0]).tolist()
    return [Scope(np.unique(triplets[triplets[:, 0] == row, 1]).tolist(), classes, row) for row in subjects]
