import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxvrd.relations.image.ranking import best_entries


@given(st.integers(0, 9), st.integers(1, 6), st.integers(0, 7), st.integers(0, 20), st.integers(0, 99))
def test_the_best_entries_are_those_of_a_full_stable_sort(rows, columns, per_row, top, seed):
    scores = np.random.default_rng(seed).integers(4, size=(rows, columns)) / 4
    wanted = []
    for entry in sorted(np.ndindex(scores.shape), key=lambda entry: -scores[entry]):
        if not per_row or sum(row == entry[0] for row, _ in wanted) < per_row:
            wanted.append(entry)
    assert list(zip(*best_entries(scores, per_row, top), strict=True)) == wanted[: top or None]
