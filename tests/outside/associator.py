from dataclasses import dataclass

import jax.numpy as jnp

from jaxvrd import Paths


@dataclass(frozen=True)
class Unlinked:
    """Every observation above a threshold is a relation of its own."""

    threshold: float = 0.1

    def init(self, segments):
        return jnp.int32(0)  # the number of segments seen

    def step(self, seen, segment):
        scores = segment.scores.prod(-1)
        nodes = seen * len(scores) + jnp.arange(len(scores))
        return seen + 1, (jnp.where(segment.mask & (scores > self.threshold), nodes, -1), scores)

    def finalize(self, seen, records):
        return Paths.from_steps(*records)
