"""MHA as an `Associator`."""

from dataclasses import dataclass
from typing import ClassVar

from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest
from jaxvrd.association.mha.step import mha_finalize, mha_init, mha_step
from jaxvrd.association.paths import Paths, StepRecord
from jaxvrd.core.records import Segment


@dataclass(frozen=True)
class MHAConfig(TreeConfig):
    """Multiple Hypothesis Association (Su et al., ACM MM 2020), with the published defaults.

    The real-valued fields and `params` are pytree leaves. `leaves`, `depth` and `misses` shape the state, and are
    static, as the functions are.

    Args:
        link: a pure JAX function (earlier `TrackletSet` [A], later `TrackletSet` [B], config) -> [A, B].
        node_score: likewise, (`Nodes` [N], config) -> [N].
        root_score: likewise, (`Segment`, config) -> [O].
        params: any pytree of numbers. The functions find it as `config.params`.

    Example:
        >>> associate({"park": observations}, MHAConfig(gate=0.4))["park"][0].predicate
        'chase'
    """

    SEPARATES_VIDEOS: ClassVar[bool] = True

    @property
    def lag(self) -> int:
        """The record of step k is about segment k - lag."""
        return self.depth - 1

    def init(self, segments: Segment) -> Forest:
        return mha_init(self, segments)

    def step(self, state: Forest, segment: Segment) -> tuple[Forest, StepRecord]:
        return mha_step(state, segment, self)

    def finalize(self, state: Forest, records: StepRecord) -> Paths:
        return mha_finalize(state, records)
