"""The stages of an image model: TransE, the mapping, then the head."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
import optax

from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.pairs import PairTable
from jaxvrd.errors import require
from jaxvrd.geometry import Array, enclosing, size
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.knowledge.labels import mirrored_predicates
from jaxvrd.relations.image.inputs import Pairs, augment
from jaxvrd.relations.image.mapping import triplet_losses
from jaxvrd.relations.layout import coin, safe_twins
from jaxvrd.tasks.configs import ImageConfig
from jaxvrd.tasks.contract import Card, Plan
from jaxvrd.tasks.image.network import HEAD, MAPPING, Network
from jaxvrd.tasks.knowledge import build_knowledge
from jaxvrd.training.stage import Params, Stage, adam

_LAYOUTS = 1024


def plan_stages(config: ImageConfig, dataset: ImageDataset, features: np.ndarray | None = None) -> Plan:
    """`features` [objects, D] describe the training split's objects, image after image."""
    pairs = PairTable(dataset.split("train"), len(dataset.vocabulary.predicates))
    stages, ontology, graph = build_knowledge(
        config.knowledge, dataset.vocabulary, dataset.training_triplets(), dataset.senses
    )
    network, table = Network(config, dataset.vocabulary), ontology.own_table()
    require(
        stages or network.model.HAS_HEAD,
        f"The {config.model.name} model needs a graph: knowledge.graph cannot be none.",
    )

    def load(rows: np.ndarray) -> tuple[Pairs, np.ndarray]:
        ends = rows[:, ::2]
        return Pairs(pairs.classes[ends], pairs.boxes[ends], None if features is None else features[ends]), rows[
            :, 1
        ].astype(np.int32)

    if stages:
        stages.append(_mapping_stage(network, table, pairs, load))
    if network.model.HAS_HEAD:
        stages.append(_head_stage(network, table, pairs, load))
    optimizer = adam(config.learning_rate, config.weight_decay)
    stages[-1] = replace(
        stages[-1], steps=config.steps, batch_size=config.batch_size, optimizer=optimizer, averaging=config.averaging
    )
    return Plan(
        stages,
        Card(dataset.vocabulary, ontology, _layouts(pairs)),
        {"annotations": dataset.fingerprint(), "graph": graph},
    )


def _mapping_stage(network: Network, table: ClassTable, pairs: PairTable, load: Any) -> Stage:
    config = network.config.mapping

    def init(key: Array, earlier: Params) -> Params:
        return network.mapping.init(key, network.inputs(earlier, table, load(pairs.rows[:1])[0]).features)["params"]

    def loss(params: Params, earlier: Params, batch: tuple[Pairs, Array], key: Array) -> dict[str, Array]:
        inputs: Any = network.inputs(earlier | {MAPPING: params}, table, batch[0])
        classes = batch[0].classes.ravel()
        losses = triplet_losses(
            inputs.projected.reshape(len(classes), -1), classes, inputs.embedding.entities, config.margin
        )
        return dict(zip(("to_classes", "to_objects"), losses, strict=True))

    return Stage(MAPPING, config.steps, config.batch_size, pairs.sample, load, init, loss, adam(config.learning_rate))


def _head_stage(network: Network, table: ClassTable, pairs: PairTable, load: Any) -> Stage:
    config = network.config
    twins = safe_twins(mirrored_predicates(network.vocabulary.predicates), pairs.rows[:, 1], pairs.rightwards())

    def sample(rng: np.random.Generator, count: int) -> np.ndarray:
        return pairs.sample(rng, count, config.negatives)

    def init(key: Array, earlier: Params) -> Params:
        return network.model.init(key, network.inputs(earlier, table, load(pairs.rows[:1])[0]))["params"]

    def loss(params: Params, earlier: Params, batch: tuple[Pairs, Array], key: Array) -> dict[str, Array]:
        augment_key, hide_key, dropout_key = jax.random.split(key, 3)
        seen, predicates = augment(augment_key, *batch, twins if config.mirror else None, config.jitter)
        inputs = network.inputs(earlier, table, seen, coin(hide_key, seen.classes.shape, config.class_dropout))
        logits: Any = network.model.apply({"params": params}, inputs, True, rngs={"dropout": dropout_key})
        return {"predicate": optax.softmax_cross_entropy_with_integer_labels(logits, predicates).mean()}

    return Stage(HEAD, config.steps, config.batch_size, sample, load, init, loss, adam(config.learning_rate))


def _layouts(pairs: PairTable) -> list[Any]:
    """Typical arrangements of related pairs, each scaled to 1,000 pixels."""
    boxes = pairs.boxes[pairs.sample(np.random.default_rng(0), min(_LAYOUTS, len(pairs.rows)))[:, ::2]]
    around = enclosing(boxes[:, :1], boxes[:, 1:])
    return (
        ((boxes - np.tile(around[..., :2], 2)) * 1000 / size(around).max(-1, keepdims=True))
        .round()
        .astype(int)
        .tolist()
    )
