"""Paired bootstrap intervals: every run is scored on the same resampled examples."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.metrics.samples import Sample

DRAWS = 2000
_DRAWS_PER_BATCH = 250  # bounds the memory of the weights
_PERCENTILES = 2.5, 97.5  # of a 95% interval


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
    rng = np.random.default_rng(0)
    count = int(clusters.max()) + 1
    batches = []
    for _ in range(DRAWS // _DRAWS_PER_BATCH):
        weights = rng.multinomial(count, np.full(count, 1 / count), _DRAWS_PER_BATCH)[:, clusters].astype(float)
        batches.append([sample.weighted_means(weights) for sample in samples.values()])

    rows = []
    baselines: dict[str, tuple[str, float, np.ndarray]] = {}
    for ((measure, run), sample), draws in zip(samples.items(), np.concatenate(batches, 1), strict=True):
        value = sample.mean()
        first_run, first_value, first_draws = baselines.setdefault(measure, (run, value, draws))
        difference = (None, None, None) if run == first_run else _interval(value - first_value, draws - first_draws)
        rows.append(Estimate(measure, run, len(runs[run]), *_interval(value, draws), *difference))
    return rows


def _interval(value: float, draws: np.ndarray) -> tuple[float, float, float]:
    low, high = np.percentile(draws, _PERCENTILES).tolist()
    return value, low, high
