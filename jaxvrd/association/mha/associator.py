"""MHA's settings, which are also its `Associator`."""

from dataclasses import dataclass
from typing import ClassVar

from jaxvrd.association.links import with_own_predicates
from jaxvrd.association.mha.forest import Forest
from jaxvrd.association.mha.step import mha_finalize, mha_init, mha_step
from jaxvrd.association.paths import Paths, StepRecord
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import TracedSettings, setting


@dataclass(frozen=True)
class MHAConfig(TracedSettings):
    """Multiple Hypothesis Association (Su et al., ACM MM 2020), with the published defaults.

    The real-valued fields are pytree leaves. `leaves`, `depth` and `misses` shape the state, and are static.

    Example:
        >>> associate({"park": observations}, MHAConfig(gate=0.4))["park"][0].predicate
        'chase'
    """

    SEPARATES_VIDEOS: ClassVar[bool] = True

    alpha: float = setting(0.6, "The weight of a link.", 0)
    beta: float = setting(0.4, "The weight of the subject's and the object's confidence.", 0)
    gamma: float = setting(0.6, "The weight of the predicate's confidence.", 0)
    gate: float = setting(0.5, "What alpha * link + beta * confidence must exceed, for subject and object.", 0)
    scale: float = setting(0.0, "A root's score is divided by 10 ** scale.", -20, 20)
    leaves: int = setting(5, "The paths that a tree keeps.", 1, 32)
    depth: int = setting(2, "The segments that a decision stays open.", 1, 8)
    misses: int = setting(3, "The segments in a row that a path may miss.", 0, 32)

    @property
    def lag(self) -> int:
        """The segments by which a step's record trails it."""
        return self.depth - 1

    def init(self, segments: Segment) -> Forest:
        return mha_init(self, segments)

    def step(self, state: Forest, segment: Segment) -> tuple[Forest, StepRecord]:
        return mha_step(state, with_own_predicates(segment), self)

    def finalize(self, state: Forest, records: StepRecord) -> Paths:
        return mha_finalize(state, records)
