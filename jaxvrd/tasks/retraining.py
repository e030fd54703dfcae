"""Training that starts from a trained image model, and keeps what that model knows."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import require
from jaxvrd.core.records import ImageAnnotation, Labeller, Scope, Vocabulary, label_key
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.rehearsal import RehearsalTable
from jaxvrd.formats.files import digest
from jaxvrd.formats.saved_model import TrainedModel, folder_of
from jaxvrd.inference.models import READY_MODELS, load_model
from jaxvrd.knowledge.spellings import predicate_forms, usual_class
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.growth import with_more_names
from jaxvrd.relations.image.inputs import HEAD
from jaxvrd.relations.image.loss import RetrainingLoss
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.tasks.task import Plan
from jaxvrd.training.stage import last_stage


def starting_model(config: ImageConfig) -> TrainedModel[ImageConfig]:
    own_code = {key: value for key, value in flatten(config).items() if key == "model.name" and ":" in value}
    model: Any = load_model(config.init, own_code | {"weights": config.weights})
    require(
        model.config.TASK == "image" and model.config.model.HAS_HEAD, f"{config.init}: has no image head to start from."
    )
    return model


def with_architecture(config: ImageConfig) -> ImageConfig:
    """The config with the starting model's own architecture, and that model's absolute path."""
    start = starting_model(config).config
    kept = {name: getattr(start, name) for name in ("model", "knowledge", "mapping", "appearance", "multi_label")}
    init = config.init if config.init in READY_MODELS else str(folder_of(config.init))
    return replace(config, **kept, init=init, photographs=())


def plan_retraining(config: ImageConfig, dataset: ImageDataset, features: np.ndarray | None) -> Plan:
    """Only the head is trained. The graph, the mapping and the correction stay as they are."""
    start = starting_model(config)
    dataset, added = _in_terms_of(dataset, start.metadata.vocabulary)
    model = with_more_names(start, added)
    vocabulary, known = model.metadata.vocabulary, len(start.metadata.vocabulary.predicates)
    # Someone who corrects a picture adds what they brought, but need not list all that the model could have said.
    judged = dataset.scopes[0].predicates if dataset.exhaustive else range(known, len(vocabulary.predicates))
    examples = replace(dataset, scopes=[Scope(judged, range(len(vocabulary.objects)), NONE)])
    table = RehearsalTable(examples, start.metadata, features, config.negatives)
    predictor = ImagePredictor(model)
    classes = jax.device_get(predictor.classes.resolve([]).table)
    loss = RetrainingLoss(
        config, predictor.model, classes, model.params[HEAD], np.arange(len(vocabulary.predicates)) >= known
    )
    stage = last_stage(HEAD, config, table, lambda *_: loss.start, loss)
    metadata = replace(
        model.metadata, scopes=[*start.metadata.scopes, *_scopes(dataset)] if start.metadata.scopes else ()
    )
    fingerprints = {"annotations": dataset.fingerprint(), "init": digest(*jax.tree.leaves(start.params))}
    return Plan([stage], metadata, fingerprints, {name: own for name, own in model.params.items() if name != HEAD})


def _in_terms_of(dataset: ImageDataset, known: Vocabulary) -> tuple[ImageDataset, Vocabulary]:
    """The dataset in a model's vocabulary, followed by the names that are new to it; and those names."""
    spellings = {usual_class(name): name for name in known.objects} | {label_key(name): name for name in known.objects}
    forms = {form: known.predicates[row] for form, row in predicate_forms(known.predicates).items()}
    objects, predicates = Labeller(known.objects), Labeller(known.predicates)
    classes = objects.number(
        spellings.get(label_key(own), spellings.get(usual_class(own), own)) for own in dataset.vocabulary.objects
    )
    verbs = predicates.number(forms.get(label_key(own), own) for own in dataset.vocabulary.predicates)

    def renamed(image: ImageAnnotation) -> ImageAnnotation:
        rows, refuted = (
            np.column_stack([own[:, 0], verbs[own[:, 1]], own[:, 2]]) for own in (image.rows, image.refuted)
        )
        return replace(image, classes=classes[image.classes], rows=rows, refuted=refuted, source=0)

    vocabulary = Vocabulary(tuple(objects.names), tuple(predicates.names))
    scope = Scope(sorted(set(verbs.tolist())), sorted(set(classes.tolist())), NONE)
    splits = {"train": list(map(renamed, dataset.split("train")))}
    added = Vocabulary(vocabulary.objects[len(known.objects) :], vocabulary.predicates[len(known.predicates) :])
    return replace(dataset, vocabulary=vocabulary, splits=splits, scopes=[scope]), added


def _scopes(dataset: ImageDataset) -> list[Scope]:
    """Each class may now be the subject of the predicates that it has in the data."""
    triplets, classes = dataset.training_triplets(), dataset.scopes[0].classes
    subjects = np.unique(triplets[:, 0]).tolist()
    return [Scope(np.unique(triplets[triplets[:, 0] == own, 1]).tolist(), classes, own) for own in subjects]
