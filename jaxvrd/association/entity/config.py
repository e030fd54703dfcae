"""The settings of entity association."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxvrd.core.records import Segment
from jaxvrd.core.settings import TracedSettings, setting


@dataclass(frozen=True)
class EntityConfig(TracedSettings):
    """Entity association: find the objects first, then the intervals in which each predicate holds."""

    fuse: float = setting(0.5, "The viou at which a segment's tracklets are one object.", 0)
    strangers: float = setting(0.85, "The same for two tracklets that have no likely class in common.", 0)
    drift: float = setting(0.6, "Unless they move apart by more than this share of their size.", 0)
    blend: float = setting(1.0, "A duplicate's say in the fused boxes.", 0)
    class_penalty: float = setting(0.1, "What overlaps lose when classes disagree.", 0)
    link: float = setting(0.3, "The least overlap that joins objects of two segments.", 0)
    gap_decay: float = setting(0.7, "What is left of it after each missed segment.", 0)
    doubt: float = setting(1.0, "Segments of no confidence that every entity's quality starts with.", 0)
    support: float = setting(0.6, "How much duplicates add to that quality.", 0)
    silence: float = setting(1.0, "The weight of a duplicate pair that omits a predicate, against one tha.", 0)
    smoothing: float = setting(0.35, "The weight of the next segment; the one after has its square.", 0)
    lowest: float = setting(0.22, "The ladder of thresholds, as shares of a series' peak.", 0)
    highest: float = setting(0.8, "The last threshold.", 0)
    margin: float = setting(0.36, "How far past one half an overlap in time must be to be safe.", 0)
    certainty: float = setting(2.0, "The power of the predicate's mean confidence in the score.", 0)
    quality: float = setting(2.0, "The power of the two entities' quality.", 0)
    length: float = setting(3.0, "Intervals of fewer strides than this lose much of their score.", 0)
    alternatives: float = setting(0.6, "The weight of a second, overlapping interval.", 0)
    misses: int = setting(3, "The segments in a row that an entity may miss.", 0)

    SEPARATES_VIDEOS: ClassVar[bool] = True

    def init(self, segments: Segment) -> None:
        return None

    def step(self, state: None, segment: Segment) -> tuple[None, Segment]:
        return state, segment

    def finalize(self, state: None, records: Segment) -> Any:
        from jaxvrd.association.entity.associator import find_entities

        return find_entities(records, records.video, self, 160)
