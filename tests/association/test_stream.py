from dataclasses import dataclass

import numpy as np
import pytest

from jaxvrd import (
    AssociationStream,
    EntityConfig,
    GreedyConfig,
    HysteresisConfig,
    InputError,
    MHAConfig,
    Segment,
    associate,
)
from jaxvrd.core.arrays import take
from tests.helpers import OBJECTS, PREDICATES, assert_same_relations, observations, random_video, tube
from tests.outside.associator import Unlinked


def streamed(config, segments):
    """Each finished relation, with the segment at which it came."""
    stream = AssociationStream(config, OBJECTS, PREDICATES)
    found = [(number, relation) for number, segment in enumerate(segments) for relation in stream.push(segment)]
    return found + [(len(segments), relation) for relation in stream.close()]


def pair(confidences, ids=(4, 9), x=0, subject=0):
    rows = [((subject, predicate, 2), (0, 1), (1, confidence, 1)) for predicate, confidence in enumerate(confidences)]
    return Segment.from_arrays([tube(x), tube(300)], *zip(*rows, strict=True), ids=ids)


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [MHAConfig(), MHAConfig(leaves=4, depth=4, misses=0), GreedyConfig(), HysteresisConfig(), EntityConfig()],
    ids=str,
)
def test_a_stream_gives_the_relations_of_the_whole_video(config):
    videos = {seed: observations(random_video(seed, length=17)) for seed in range(4)}
    for name, wanted in associate(videos, config, top=0).items():
        found = streamed(config, [take(videos[name].segments, number) for number in range(17)])
        assert_same_relations([relation for _, relation in found], wanted)


@dataclass(frozen=True)
class UnlinkedWithLag(Unlinked):
    lag: int = 2


@pytest.mark.parametrize("associator", [Unlinked(), UnlinkedWithLag()], ids=["plain", "with a setting named lag"])
def test_a_stream_takes_a_users_associator(associator):
    found = streamed(associator, [pair([0.9]), pair([0.8]).padded(40, 400)])
    assert [(relation.begin, relation.end) for _, relation in found] == [(0, 30), (15, 45)]


def test_hysteresis_rides_out_a_dip_and_reports_the_end_at_once():
    series = [0.04, 0.08, 0.03, 0.06, 0.02, 0.04, 0.04]
    ((number, relation),) = streamed(HysteresisConfig(), [pair([value]) for value in series])
    assert (number, relation.begin, relation.end, relation.score) == (4, 15, 75, pytest.approx(0.08))
    assert [relation.predicate for _, relation in streamed(HysteresisConfig(), [pair([0.9, 0.1, 0.2])])] == [
        "left",
        "watch",
    ]


def test_hysteresis_gives_a_high_score_only_to_the_stretch_that_has_it():
    found = streamed(HysteresisConfig(), [pair([value]) for value in [0.1, 0.1, 0.8, 0.4, 0.9, 0.1]])
    assert [(round(r.score, 2), r.begin, r.end) for _, r in found] == [(0.1, 0, 45), (0.9, 30, 90), (0.1, 75, 105)]


def test_a_relation_begins_when_it_reaches_the_least_score():
    stream, begun = AssociationStream(HysteresisConfig(), OBJECTS, PREDICATES, min_score=0.3), []
    for value in (0.2, 0.25, 0.4, 0.5):
        assert stream.push(pair([value, 0.2])) == []
        begun.append([(relation.begin, round(relation.score, 2)) for relation in stream.begun])
    assert begun == [[], [], [(0, 0.4)], []]
    assert [(relation.predicate, relation.score) for relation in stream.close()] == [("left", 0.5)]


def test_hysteresis_follows_ids_and_not_boxes_or_classes():
    segments = [pair([0.9]), pair([0.9], x=900, subject=1), pair([0.9], ids=(5, 9), x=900, subject=1)]
    assert [
        (relation.subject_id, relation.begin, relation.end) for _, relation in streamed(HysteresisConfig(), segments)
    ] == [
        (4, 0, 45),
        (5, 30, 60),
    ]


def test_a_later_segment_may_be_larger_unless_the_state_cannot_grow():
    segments = [pair([0.9]), pair([0.9]).padded(40, 400), pair([0.9])]
    ((_, relation),) = streamed(HysteresisConfig(), segments)
    np.testing.assert_array_equal(relation.subject_boxes, np.tile(tube(0), (2, 1)))
    with pytest.raises(InputError, match="padded"):
        streamed(MHAConfig(), segments)


@pytest.mark.parametrize("ids", [(4, 9), (-1, -1)])
def test_a_relation_outlasts_the_blocks_of_a_stream(ids, monkeypatch):
    monkeypatch.setattr("jaxvrd.association.blocks.BLOCK", 4)
    other = pair([0.9], (5, 9) if ids[0] > 0 else ids, x=900)
    found = streamed(EntityConfig(), [pair([0.9], ids)] * 12 + [other] * 2)
    assert [(relation.begin, relation.end, len(relation.subject_boxes)) for _, relation in found] == [
        (0, 195, 195),
        (180, 225, 45),
    ]
