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


class Lesson(NamedTuple):
    start: TrainedModel[ImageConfig]
    model: TrainedModel[ImageConfig]  # the same, with the dataset's new names and scopes
    dataset: ImageDataset  # in that model's vocabulary
    new: np.ndarray  # [P], the dataset's predicates that the starting model has no weights for


def starting_model(config: ImageConfig) -> TrainedModel[ImageConfig]:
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
    """The config with the starting model's own architecture, and that model's absolute path."""
    start = starting_model(config).config
    kept = {name: getattr(start, name) for name in ("model", "knowledge", "mapping", "appearance", "multi_label")}
    init = config.init if config.init in READY_MODELS else str(folder_of(config.init))
    return replace(config, **kept, init=init, photographs=(), zero_shot=())


def lesson(config: ImageConfig, dataset: ImageDataset) -> Lesson:
    """The starting model and the dataset, each made ready for the other."""
    start = starting_model(config)
    known = start.metadata.vocabulary
    dataset = in_terms_of(dataset, known)
    names, (scope,) = dataset.vocabulary, dataset.scopes
    added = Vocabulary(names.objects[len(known.objects) :], names.predicates[len(known.predicates) :])
    model = with_more_names(start, added)
    if start.metadata.scopes:
        scopes = [*start.metadata.scopes, *_scopes(dataset.without_clips())]  # clips leave the scene model as it is
        model = replace(model, metadata=replace(model.metadata, scopes=scopes))
    new = sorted(set(scope.predicates) - set(start.metadata.trained_predicates))
    if not dataset.exhaustive:
        # Someone who corrects a picture adds what they brought, but need not list all that the model could have said.
        scope = scope._replace(predicates=new)
    return Lesson(start, model, replace(dataset, scopes=[scope]), np.isin(np.arange(len(names.predicates)), new))


def plan_retraining(config: ImageConfig, dataset: ImageDataset, features: np.ndarray | None) -> Plan:
    """For a model of loose pairs. Only the head is trained; the graph and the mapping stay as they are."""
    start, model, dataset, new = lesson(config, dataset)
    table = RehearsalTable(dataset, start.metadata, features, config.negatives)
    predictor = ImagePredictor(model)
    classes = jax.device_get(predictor.classes.resolve([]).table)
    loss = RetrainingLoss(config, predictor.model, classes, model.params[HEAD], new)
    stage = last_stage(HEAD, config, table, lambda *_: loss.start, loss)
    fingerprints = {"annotations": dataset.fingerprint(), "init": digest(*jax.tree.leaves(start.params))}
    return Plan(
        [stage], model.metadata, fingerprints, {name: part for name, part in model.params.items() if name != HEAD}
    )


def _scopes(dataset: ImageDataset) -> list[Scope]:
    """Each class may now be the subject of the predicates that it has in the data."""
    triplets, classes = dataset.training_triplets(), dataset.scopes[0].classes
    subjects = np.unique(triplets[:, 0]).tolist()
    return [Scope(np.unique(triplets[triplets[:, 0] == row, 1]).tolist(), classes, row) for row in subjects]
