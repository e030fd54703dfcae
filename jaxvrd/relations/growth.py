"""Gives a trained model for pictures more classes and predicates, and leaves what it says of the old ones as it was."""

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

_ANY_SCENE = Scene(np.ones((2, 4)), np.ones(2), np.zeros(2, int), np.array([[0, 1]]), np.zeros(1, int))


def with_more_names(model: TrainedModel[ImageConfig], added: Vocabulary) -> TrainedModel[ImageConfig]:
    """The model with these names after its own. A new class is described as it was when the model did not have it."""
    predictor, before = Predictor[Any](model), model.metadata
    classes, ontology = predictor.classes.resolve(added.objects), before.ontology
    lineages = [classes.lineages[row] for row in classes.number(added.objects)]
    vectors = ontology.vectors
    if len(vectors) and predictor.text:
        vectors = [*vectors, *predictor.text(list(map(usual_class, added.objects))).astype(float).round(4).tolist()]
    seen = [*ontology.seen, *[False] * len(added.objects)]
    ontology = replace(ontology, seen=seen, lineages=[*ontology.lineages, *lineages], vectors=vectors)
    vocabulary = replace(before.vocabulary, objects=before.vocabulary.objects + added.objects)

    metadata = replace(before, vocabulary=vocabulary, ontology=ontology)
    widened = {"image": _widened_pairs, "scene": _widened_scene}[model.config.kind]
    params = widened(model, model.params, metadata, len(before.vocabulary.objects))
    metadata = replace(metadata, vocabulary=replace(vocabulary, predicates=vocabulary.predicates + added.predicates))
    params = widened(model, params, metadata, len(vocabulary.predicates))
    return replace(model, metadata=metadata, params=params)


def _with_zeros(known: int, values: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
    """Zeros wherever one kind of name has made an axis longer. Such an axis starts with the `known` names."""
    for axis in np.flatnonzero(np.subtract(like.shape, values.shape)):
        values = np.insert(values, [known] * (like.shape[axis] - values.shape[axis]), 0, axis)
    return values


def _widened_scene(model: TrainedModel[ImageConfig], params: Params, metadata: Metadata, known: int) -> Params:
    module, weights = model.config.model.clone(vocabulary=metadata.vocabulary), model.config.weights
    classes = ClassResolver(metadata.vocabulary, metadata.ontology, name_vectors(weights)).resolve([])
    table = SceneNames(metadata, metadata.vocabulary.predicates[:1], weights, None).table(classes, np.arange(1))
    scenes = pad_scenes([_ANY_SCENE], Capacity(2, 1, 1, metadata.patch_grid, module.READS_PATCHES))
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), scene_inputs(table, scenes)))
    return params | {SCENE: jax.tree.map(partial(_with_zeros, known), params[SCENE], shapes["params"])}


def _widened_pairs(model: TrainedModel[ImageConfig], params: Params, metadata: Metadata, known: int) -> Params:
    vocabulary, params = metadata.vocabulary, dict(params)
    if TRANSE in params:  # the graph's other nodes follow the names, and are never read again
        old = model.metadata.vocabulary
        params[TRANSE] = {
            "entity": pad_to(params[TRANSE]["entity"][: len(old.objects)], [len(vocabulary.objects)]),
            "relation": pad_to(params[TRANSE]["relation"][: len(old.predicates)], [len(vocabulary.predicates)]),
        }
    module, table = model.config.model.clone(vocabulary=vocabulary), class_table(metadata.ontology)
    appearance = np.zeros((1, 2, metadata.appearance_width), np.float32) if metadata.appearance_width else None
    pairs, key = Pairs(np.zeros((1, 2), np.int32), np.ones((1, 2, 4), np.float32), appearance), jax.random.key(0)
    insert = partial(_with_zeros, known)
    if MAPPING in params:
        features = jax.eval_shape(lambda: pair_inputs(module, {}, table, pairs).features)
        shapes = jax.eval_shape(Mapping(model.config.knowledge.dimension).init, key, features)
        params[MAPPING] = jax.tree.map(insert, params[MAPPING], shapes["params"])
    shapes = jax.eval_shape(lambda: module.init(key, pair_inputs(module, params, table, pairs)))
    return params | {HEAD: jax.tree.map(insert, params[HEAD], shapes["params"])}
