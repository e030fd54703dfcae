"""Adds classes and predicates to a trained model for pictures, without changing its scores for the old ones."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxvrd.core.arrays import Params, pad_to
from jaxvrd.core.records import Vocabulary
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.knowledge.classes import class_table
from jaxvrd.knowledge.model_classes import ClassResolver
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.transe import TRANSE
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import HEAD, MAPPING, Pairs, pair_inputs
from jaxvrd.relations.image.mapping import Mapping
from jaxvrd.relations.predictor import Predictor
from jaxvrd.relations.scene.batches import Capacity, Scene, pad_scenes
from jaxvrd.relations.scene.inputs import SCENE, scene_inputs
from jaxvrd.relations.scene.names import SceneNames
from jaxvrd.vision.owlvit.weights import name_vectors

_DUMMY_SCENE = Scene(np.ones((2, 4)), np.ones(2), np.zeros(2, int), np.array([[0, 1]]), np.zeros(1, int))


def with_more_names(model: TrainedModel[ImageConfig], added: Vocabulary) -> TrainedModel[ImageConfig]:
    """Appends names to the model's vocabulary. A new class keeps the description that it had as an unseen class."""
    predictor = Predictor[Any](model)
    before = model.metadata
    ontology = before.ontology
    classes = predictor.classes.resolve(added.objects)
    lineages = [classes.lineages[row] for row in classes.number(added.objects)]
    vectors = ontology.vectors
    if len(vectors) and predictor.text:
        added_vectors = predictor.text(list(map(usual_class, added.objects)))
        vectors = [*vectors, *added_vectors.astype(float).round(4).tolist()]
    seen = [*ontology.seen, *[False] * len(added.objects)]
    ontology = replace(ontology, seen=seen, lineages=[*ontology.lineages, *lineages], vectors=vectors)
    vocabulary = replace(before.vocabulary, objects=before.vocabulary.objects + added.objects)

    # Classes and predicates are added in two steps, so that in each step only one kind of name makes an axis longer.
    widen = _widen_scene_model if model.config.kind == "scene" else _widen_pair_model
    metadata = replace(before, vocabulary=vocabulary, ontology=ontology)
    params = widen(model, model.params, metadata, len(before.vocabulary.objects))
    metadata = replace(metadata, vocabulary=replace(vocabulary, predicates=vocabulary.predicates + added.predicates))
    params = widen(model, params, metadata, len(vocabulary.predicates))
    return replace(model, metadata=metadata, params=params)


def _insert_zeros(known: int, values: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
    """Grows `values` to the shape of `like`, by inserting zeros after the first `known` entries of each short axis."""
    for axis in np.flatnonzero(np.subtract(like.shape, values.shape)):
        values = np.insert(values, [known] * (like.shape[axis] - values.shape[axis]), 0, axis)
    return values


def _widen_scene_model(model: TrainedModel[ImageConfig], params: Params, metadata: Metadata, known: int) -> Params:
    module = model.config.model.clone(vocabulary=metadata.vocabulary)
    weights = model.config.weights
    classes = ClassResolver(metadata.vocabulary, metadata.ontology, name_vectors(weights)).resolve([])
    table = SceneNames(metadata, metadata.vocabulary.predicates[:1], weights, None).table(classes, np.arange(1))
    scenes = pad_scenes([_DUMMY_SCENE], Capacity(2, 1, 1, metadata.patch_grid, module.READS_PATCHES))
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), scene_inputs(table, scenes)))
    return params | {SCENE: jax.tree.map(partial(_insert_zeros, known), params[SCENE], shapes["params"])}


def _widen_pair_model(model: TrainedModel[ImageConfig], params: Params, metadata: Metadata, known: int) -> Params:
    vocabulary = metadata.vocabulary
    params = dict(params)
    if TRANSE in params:  # the graph's other nodes follow the names, and are never read again
        old = model.metadata.vocabulary
        params[TRANSE] = {
            "entity": pad_to(params[TRANSE]["entity"][: len(old.objects)], [len(vocabulary.objects)]),
            "relation": pad_to(params[TRANSE]["relation"][: len(old.predicates)], [len(vocabulary.predicates)]),
        }
    module = model.config.model.clone(vocabulary=vocabulary)
    table = class_table(metadata.ontology)
    appearance = np.zeros((1, 2, metadata.appearance_width), np.float32) if metadata.appearance_width else None
    pairs = Pairs(np.zeros((1, 2), np.int32), np.ones((1, 2, 4), np.float32), appearance)
    key = jax.random.key(0)
    insert = partial(_insert_zeros, known)
    if MAPPING in params:
        features = jax.eval_shape(lambda: pair_inputs(module, {}, table, pairs).features)
        shapes = jax.eval_shape(Mapping(model.config.knowledge.dimension).init, key, features)
        params[MAPPING] = jax.tree.map(insert, params[MAPPING], shapes["params"])
    shapes = jax.eval_shape(lambda: module.init(key, pair_inputs(module, params, table, pairs)))
    return params | {HEAD: jax.tree.map(insert, params[HEAD], shapes["params"])}
