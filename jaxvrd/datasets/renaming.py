"""Renumbers a dataset's labels in another vocabulary."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import ImageAnnotation, Labeller, Scope, Vocabulary, label_key
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.predicates import predicate_rows


def vocabulary_of(triplets: Iterable[Sequence[str]]) -> Vocabulary:
    """The names in some triplets, in order of first use."""
    return Vocabulary.joined(Vocabulary((subject, object_), (predicate,)) for subject, predicate, object_ in triplets)


def in_terms_of(dataset: ImageDataset, known: Vocabulary) -> ImageDataset:
    """Renumbers the training split in the `known` vocabulary, with new names appended. The result has one scope."""
    spellings = {usual_class(name): name for name in [*dataset.vocabulary.objects[::-1], *known.objects]}
    spellings |= {label_key(name): name for name in known.objects}
    objects, predicates = Labeller(known.objects), Labeller(known.predicates)
    classes = objects.number(
        spellings.get(label_key(name), spellings[usual_class(name)]) for name in dataset.vocabulary.objects
    )
    verbs = predicate_rows(dataset.vocabulary.predicates, known.predicates)
    verbs[verbs == NONE] = predicates.number(np.compress(verbs == NONE, dataset.vocabulary.predicates).tolist())

    def with_verbs(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([rows[:, 0], verbs[rows[:, 1]], rows[:, 2]])

    def renamed(image: ImageAnnotation) -> ImageAnnotation:
        actions = image.actions
        if actions is not None:
            actions = np.column_stack([classes[actions[:, 0]], verbs[actions[:, 1]], classes[actions[:, 2]]])
        rows, refuted = with_verbs(image.rows), with_verbs(image.refuted)
        return replace(image, classes=classes[image.classes], rows=rows, refuted=refuted, actions=actions, source=0)

    subject = dataset.scopes[0].subject if len(dataset.scopes) == 1 else NONE
    if subject != NONE:
        subject = int(classes[subject])
    scope = Scope(sorted(set(verbs.tolist())), sorted(set(classes.tolist())), subject)
    vocabulary = Vocabulary(tuple(objects.names), tuple(predicates.names))
    images = [renamed(image) for image in dataset.split("train")]
    return replace(dataset, vocabulary=vocabulary, splits={"train": images}, scopes=[scope])
