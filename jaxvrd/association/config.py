"""The settings of each association method.

Real-valued fields are pytree leaves: changing them, or mapping over them with `vmap`, compiles
nothing. The other fields shape the computation and are static.
"""

from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import jax

from jaxvrd.errors import require
from jaxvrd.settings import at_least, one_of, within

Kind = TypeVar("Kind", bound=type)


def _pytree(kind: Kind) -> Kind:
    """Like `register_dataclass`, but rebuilding skips validation: JAX puts all sorts of things in leaves."""
    leaves = [item.name for item in fields(kind) if item.type is float]
    static = [item.name for item in fields(kind) if item.type is not float]

    def flatten(config: Any) -> tuple[list[Any], tuple[Any, ...]]:
        return [getattr(config, name) for name in leaves], tuple(getattr(config, name) for name in static)

    def unflatten(fixed: tuple[Any, ...], values: Any) -> Any:
        config: Any = object.__new__(kind)
        vars(config).update(zip(static + leaves, (*fixed, *values), strict=True))
        return config

    jax.tree_util.register_pytree_node(kind, flatten, unflatten)
    return kind


def _normalise(config: Any) -> None:
    """0 and 0.5 must have one type, or JAX compiles for each. A config with None in it is `in_axes`, and stays."""
    for item in fields(config):
        value = getattr(config, item.name)
        if item.type is int:
            require(isinstance(value, Real) and value % 1 == 0, f"{item.name} must be a whole number, not {value!r}.")
        if isinstance(value, Real) and not any(other is None for other in vars(config).values()):
            object.__setattr__(config, item.name, item.type(value))  # type: ignore[operator]


@_pytree
@dataclass(frozen=True)
class MHAConfig:
    """Multiple Hypothesis Association (Su et al., ACM MM 2020), with the published defaults."""

    alpha: float = 0.6  # the weight of a link
    beta: float = 0.4  # the weight of the subject's and the object's confidence
    gamma: float = 0.6  # the weight of the predicate's confidence
    gate: float = 0.5  # what alpha * link + beta * confidence must exceed, for subject and object
    scale: float = 0.0  # a root's score is divided by 10 ** scale
    leaves: int = 5  # the paths that a tree keeps
    depth: int = 2  # the segments that a decision stays open
    misses: int = 3  # the segments in a row that a path may miss

    def __post_init__(self) -> None:
        _normalise(self)
        at_least(self, 0, "alpha", "beta", "gamma", "gate")
        within(self, -20, 20, "scale")
        within(self, 1, 32, "leaves")
        within(self, 1, 8, "depth")
        within(self, 0, 32, "misses")


@_pytree
@dataclass(frozen=True)
class GreedyConfig:
    """Greedy association (Shang et al., ACM MM 2017)."""

    gate: float = 0.5  # the least link, for subject and object
    pool: str = "mean"  # how a relation's score comes from its observations'

    def __post_init__(self) -> None:
        _normalise(self)
        within(self, 0, 1, "gate")
        one_of(self, "pool", ("mean", "max", "sum"))


@_pytree
@dataclass(frozen=True)
class EntityConfig:
    """Entity association: find the objects first, then the intervals in which each predicate holds."""

    fuse: float = 0.5  # the vIoU at which a segment's tracklets are one object
    strangers: float = 0.85  # the same for two tracklets that have no likely class in common
    drift: float = 0.6  # unless they move apart by more than this share of their size
    blend: float = 1.0  # a duplicate's say in the fused boxes
    class_penalty: float = 0.1  # what overlaps lose when classes disagree
    link: float = 0.3  # the least overlap that joins objects of two segments
    gap_decay: float = 0.7  # what is left of it after each missed segment
    doubt: float = 1.0  # segments of no confidence that every entity's quality starts with
    support: float = 0.6  # how much duplicates add to that quality
    silence: float = 1.0  # the weight of a duplicate pair that omits a predicate, against one that lists it
    smoothing: float = 0.35  # the weight of the next segment; the one after has its square
    lowest: float = 0.22  # the ladder of thresholds, as shares of a series' peak
    highest: float = 0.8
    margin: float = 0.36  # how far past one half an overlap in time must be to be safe
    certainty: float = 2.0  # the power of the predicate's mean confidence in the score
    quality: float = 2.0  # the power of the two entities' quality
    length: float = 3.0  # intervals of fewer strides than this lose much of their score
    alternatives: float = 0.6  # the weight of a second, overlapping interval
    misses: int = 3  # the segments in a row that an entity may miss

    def __post_init__(self) -> None:
        _normalise(self)
        within(self, 0, 1, "class_penalty", "gap_decay", "smoothing", "lowest", "highest")
        at_least(self, 0, "drift", "blend", "doubt", "support", "silence", "certainty", "quality", "alternatives")
        at_least(self, 0.001, "fuse", "strangers", "link", "margin", "length")
        within(self, 0, 15, "misses")


MethodConfig: TypeAlias = MHAConfig | GreedyConfig | EntityConfig
METHODS: dict[str, type[MethodConfig]] = {"entity": EntityConfig, "mha": MHAConfig, "greedy": GreedyConfig}


@dataclass(frozen=True)
class AssociationConfig:
    """The association of a video model: a method's name, and each method's settings."""

    method: str = "entity"
    top: int = 200
    entity: EntityConfig = field(default_factory=EntityConfig)
    mha: MHAConfig = field(default_factory=MHAConfig)
    greedy: GreedyConfig = field(default_factory=GreedyConfig)

    def __post_init__(self) -> None:
        one_of(self, "method", METHODS)
        at_least(self, 0, "top")

    @property
    def chosen(self) -> MethodConfig:
        return getattr(self, self.method)
