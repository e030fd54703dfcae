"""Joins the predictions for a whole picture with those for its tiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Labeller
from jaxvrd.relations.image.ranking import PairScores
from jaxvrd.vision.tiles import join_objects


def join_scores(
    whole: PairScores, parts: Sequence[PairScores], tiles: Sequence[np.ndarray], shape: Sequence[int]
) -> PairScores:
    """Merges the views' objects and pairs. A pair in several views takes the scores of its highest-scoring tile."""
    objects, rows = join_objects(whole.objects, [part.objects for part in parts], tiles, shape)
    views = [whole, *parts]
    names = Labeller(whole.vocabulary.objects)
    pairs = np.concatenate([places[view.pairs] for view, places in zip(views, rows, strict=True)])
    classes = np.concatenate([names.number(view.vocabulary.objects)[view.classes] for view in views])
    predicates = np.concatenate([view.predicates for view in views])
    related = np.concatenate([view.related for view in views])
    vocabulary = replace(whole.vocabulary, objects=tuple(names.names))
    joined = PairScores(vocabulary, objects, pairs, classes, predicates, related, whole.includes_objects)

    is_of_whole = np.arange(len(pairs)) < len(whole.pairs)
    order = np.lexsort((-predicates.max(1, initial=0) * related, is_of_whole))
    order = order[(pairs[order] != NONE).all(1) & (pairs[order, 0] != pairs[order, 1])]
    _, firsts = np.unique(pairs[order], axis=0, return_index=True)
    return joined.take(order[firsts])
