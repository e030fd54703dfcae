"""Paired bootstrap intervals: every run is scored on the same resampled examples."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.metrics.samples import Sample

DRAWS, _DRAWS_A_ROUND = 2000, 250
_ENDS = 2.5, 97.5  # of a 95% interval


class Estimate(NamedTuple):
    """One run's score on one measure, in percent. The differences are from the first run that has that measure."""

    measure: str
    run: str
    seeds: int
    value: float
    low: float
    high: float
    difference: float | None
    difference_low: float | None
    difference_high: float | None

    @property
    def differs(self) -> bool:
        """Whether the difference's interval leaves out 0."""
        return (self.difference_low or 0) > 0 or (self.difference_high or 0) < 0


def estimates(
    runs: Mapping[str, Sequence[Mapping[str, Sample]]], measures: Sequence[str], clusters: np.ndarray
) -> list[Estimate]:
    """Each run's estimate of each measure that it has. A run lists its seeds. Examples are drawn by `clusters` [N]."""
    samples = {
        (measure, run): Sample.pooled(seed[measure] for seed in seeds)
        for measure in measures
        for run, seeds in runs.items()
        if all(measure in seed for seed in seeds)
    }
    rng, count = np.random.default_rng(0), int(clusters.max()) + 1
    rounds = []
    for _ in range(DRAWS // _DRAWS_A_ROUND):
        weights = rng.multinomial(count, np.full(count, 1 / count), _DRAWS_A_ROUND)[:, clusters].astype(float)
        rounds.append([sample.weighted_means(weights) for sample in samples.values()])

    rows = []
    firsts: dict[str, tuple[str, float, np.ndarray]] = {}
    for ((measure, run), sample), draws in zip(samples.items(), np.concatenate(rounds, 1), strict=True):
        own = _interval(sample.mean(), draws)
        first, first_value, first_draws = firsts.setdefault(measure, (run, own[0], draws))
        difference = (None, None, None) if run == first else _interval(own[0] - first_value, draws - first_draws)
        rows.append(Estimate(measure, run, len(runs[run]), *own, *difference))
    return rows


def _interval(value: float, draws: np.ndarray) -> tuple[float, float, float]:
    low, high = np.percentile(draws, _ENDS).tolist()
    return value, low, high
