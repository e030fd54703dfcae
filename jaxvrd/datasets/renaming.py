"""A dataset in the terms of another vocabulary."""

from dataclasses import replace

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import ImageAnnotation, Labeller, Scope, Vocabulary, label_key
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.predicates import predicate_rows


def in_terms_of(dataset: ImageDataset, known: Vocabulary) -> ImageDataset:
    """The training split under the known names, which are followed by those that are new. It has one scope."""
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
    scope = Scope(sorted(set(verbs.tolist())), sorted(set(classes.tolist())), int(np.append(classes, NONE)[subject]))
    vocabulary = Vocabulary(tuple(objects.names), tuple(predicates.names))
    return replace(
        dataset, vocabulary=vocabulary, splits={"train": [*map(renamed, dataset.split("train"))]}, scopes=[scope]
    )
