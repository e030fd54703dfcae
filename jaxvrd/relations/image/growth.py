"""Gives a trained image model more classes and predicates, and leaves what it says of the old ones as it was."""

from dataclasses import replace

import jax
import numpy as np

from jaxvrd.core.arrays import NONE, Params, pad_to
from jaxvrd.core.records import Vocabulary, label_key
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.knowledge.classes import class_table
from jaxvrd.knowledge.transe import TRANSE
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.correction import CORRECTION, Correction
from jaxvrd.relations.image.inputs import HEAD, MAPPING, Pairs, pair_inputs
from jaxvrd.relations.image.mapping import Mapping
from jaxvrd.relations.image.predict import ImagePredictor


def with_more_names(model: TrainedModel[ImageConfig], added: Vocabulary) -> TrainedModel[ImageConfig]:
    """The model with these names after its own. A new class is described as it was when the model did not have it."""
    predictor, before = ImagePredictor(model), model.metadata
    classes, ontology = predictor.classes.resolve(added.objects), before.ontology
    lineages = [classes.lineages[row] for row in classes.number(added.objects)]
    vectors = ontology.vectors
    if len(vectors) and predictor.text:
        vectors = [*vectors, *predictor.text(list(map(label_key, added.objects))).astype(float).round(4).tolist()]
    seen = [*ontology.seen, *[False] * len(added.objects)]
    ontology = replace(ontology, seen=seen, lineages=[*ontology.lineages, *lineages], vectors=vectors)
    vocabulary = replace(before.vocabulary, objects=before.vocabulary.objects + added.objects)

    metadata = replace(before, vocabulary=vocabulary, ontology=ontology)
    params = _widened(model, model.params, metadata, len(before.vocabulary.objects))
    metadata = replace(metadata, vocabulary=replace(vocabulary, predicates=vocabulary.predicates + added.predicates))
    params = _widened(model, params, metadata, len(vocabulary.predicates))
    if stored := params.get(CORRECTION):
        weights, count = Correction(**stored), [len(metadata.vocabulary.predicates)]
        longer = pad_to(weights.actions, count), pad_to(weights.fitted, count, NONE), pad_to(weights.peaks, count, 1)
        params[CORRECTION] = weights._replace(actions=longer[0], fitted=longer[1], peaks=longer[2])._asdict()
    return replace(model, metadata=metadata, params=params)


def _widened(model: TrainedModel[ImageConfig], params: Params, metadata: Metadata, known: int) -> Params:
    """Zeros wherever one kind of name has made an axis longer. Such an axis starts with the `known` names."""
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

    def insert(values: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
        for axis in np.flatnonzero(np.subtract(like.shape, values.shape)):
            values = np.insert(values, [known] * (like.shape[axis] - values.shape[axis]), 0, axis)
        return values

    if MAPPING in params:
        features = jax.eval_shape(lambda: pair_inputs(module, {}, table, pairs).features)
        shapes = jax.eval_shape(Mapping(model.config.knowledge.dimension).init, key, features)
        params[MAPPING] = jax.tree.map(insert, params[MAPPING], shapes["params"])
    shapes = jax.eval_shape(lambda: module.init(key, pair_inputs(module, params, table, pairs)))
    return params | {HEAD: jax.tree.map(insert, params[HEAD], shapes["params"])}
