"""Which predicates the annotators of each dataset judged for which classes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import Scope


class ScopeTable(NamedTuple):
    """S scopes over C classes and P predicates, as masks on the host or on a device."""

    subjects: Array  # [C, S], whether a class was judged as a subject
    objects: Array  # [C, S], whether it was annotated at all
    predicates: Array  # [S, P]

    @classmethod
    def of(cls, scopes: Sequence[Scope], rows: np.ndarray, predicates: int) -> Self:
        """Builds the table. `rows` [C] maps each class to the model's, or NONE. No scopes means all was judged."""
        if not scopes:
            everywhere = np.ones((len(rows), 1), bool)
            return cls(everywhere, everywhere, np.ones((1, predicates), bool))
        return cls(
            np.column_stack([(rows == rows[scope.subject]) | (scope.subject == NONE) for scope in scopes]),
            np.column_stack([np.isin(rows, rows[list(scope.classes)]) for scope in scopes]),
            np.array([np.isin(np.arange(predicates), scope.predicates) for scope in scopes]),
        )

    def for_subjects(self, subjects: Array) -> Array:
        """[..., P]: whether any scope judged each predicate for these classes of subject."""
        return self.subjects[subjects] @ self.predicates

    def covering(self, subjects: Array, objects: Array) -> Array:
        """[..., S]: the scopes that had both of these classes, and judged the first as a subject."""
        return self.subjects[subjects] & self.objects[subjects] & self.objects[objects]

    def overruled(self, subjects: Array, objects: Array, source: np.ndarray | int) -> Array:
        """[n, P]: the triplets that an earlier scope than `source` judges too. The earlier one is trusted.

        HICO-DET says that one `ride`s a skateboard and V-COCO does not, and a model cannot follow both.
        """
        earlier = np.arange(len(self.predicates)) < np.reshape(source, (-1, 1))
        return (self.covering(subjects, objects) & earlier) @ self.predicates
