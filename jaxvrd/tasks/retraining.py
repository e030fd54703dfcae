"""Training that starts from a trained image model, and keeps what that model knows."""

from dataclasses import dataclass, replace
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxvrd.core.arrays import NONE, Array, Params
from jaxvrd.core.errors import require
from jaxvrd.core.records import ImageAnnotation, Labeller, Scope, Vocabulary, label_key
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.rehearsal import RehearsalTable, RetrainingBatch
from jaxvrd.formats.files import digest
from jaxvrd.formats.saved_model import TrainedModel, folder_of
from jaxvrd.inference.models import READY_MODELS, load_model
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.knowledge.spellings import predicate_forms, usual_class
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.growth import grown
from jaxvrd.relations.image.inputs import HEAD, ImageModel, independent_logits, pair_inputs
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.relations.layout import jitter
from jaxvrd.tasks.task import Plan
from jaxvrd.training.stage import Stage, last_optimizer

_NEW_ON_REHEARSED = 0.1  # the weight of "a new predicate is false" on a made-up pair, where it may well be true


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
    model = grown(start, added)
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
    stage = Stage(
        HEAD,
        config.steps,
        config.batch_size,
        table.sample,
        table.load,
        lambda *_: loss.start,
        loss,
        last_optimizer(config),
        config.averaging,
    )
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


@dataclass(frozen=True, eq=False)
class RetrainingLoss:
    """Cross-entropy against the labels where there are any, and elsewhere against the starting model's own answers."""

    config: ImageConfig
    model: ImageModel
    table: ClassTable
    start: Params  # the head's
    new: np.ndarray  # [P], the predicates that it started without

    def __call__(self, params: Params, earlier: Params, batch: RetrainingBatch, key: jax.Array) -> dict[str, Array]:
        pairs, labels, rehearsed = batch
        boxes = jitter(pairs.boxes, self.config.jitter * jax.random.normal(key, pairs.boxes.shape))
        inputs = pair_inputs(self.model, earlier, self.table, pairs._replace(boxes=boxes))
        logits, before = (cast(Array, self.model.apply({"params": own}, inputs)) for own in (params, self.start))
        if self.config.multi_label:
            targets = jnp.where(labels == NONE, jax.nn.sigmoid(independent_logits(before)) * ~self.new, labels)
            weights = jnp.where(rehearsed[:, None] & self.new, _NEW_ON_REHEARSED, 1)
            losses = (weights * optax.sigmoid_binary_cross_entropy(independent_logits(logits), targets)).sum(1)
        else:
            outcomes = jnp.pad(labels, ((0, 0), (0, 1)), constant_values=NONE)  # "no relation" is never ruled out
            allowed = jax.nn.softmax(before, where=(outcomes == NONE) & ~np.append(self.new, False))
            true = (outcomes == 1) / jnp.maximum((outcomes == 1).sum(1, keepdims=True), 1)
            losses = optax.softmax_cross_entropy(logits, jnp.where(true.any(1, keepdims=True), true, allowed))
        return {"labelled": (losses * ~rehearsed).mean(), "rehearsed": (losses * rehearsed).mean()}
