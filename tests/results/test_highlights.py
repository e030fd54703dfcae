"""Which relations are drawn, and what their objects are called."""

import numpy as np
import pytest

from jaxvrd import VideoRelation, VideoRelations
from jaxvrd.formats.results import Origin, read_summary, write_result
from jaxvrd.report.highlights import MAX_NAMED_AT_ONCE, edges_of, highlights, score_text
from tests.results.pages import chase, photograph


def texts(relations, **names):
    return [edge.text for edge in highlights(edges_of(relations), 1000, **names)]


def test_an_object_has_the_number_that_its_result_gives_it(tmp_path):
    def row(begin, dog, ball):
        boxes = np.tile([0.0, 0, 9, 9], (10, 1))
        return VideoRelation("dog", "chase", "ball", 0.5, begin, begin + 10, boxes, boxes, None, dog, ball)

    tracks = chase(np.arange(60) / 10, [("chase", 0.5, 0, 10)]).objects
    rows = [row(50, 7, None), row(0, 7, 12), row(0, None, 12), row(50, None, None)]
    relations = VideoRelations.from_rows(rows, tracks)
    write_result(tmp_path / "a.json", Origin("a"), relations)
    stored = [(row.subject.id, row.object.id) for row in read_summary(tmp_path / "a.json").relations]
    assert stored == [(7, 13), (7, 12), (14, 12), (15, 13)]
    assert [edge.text for edge in edges_of(relations)] == [f"dog #{dog} chase ball #{ball}" for dog, ball in stored]


def test_a_faint_score_is_not_shown_as_zero():
    scores = [0.876, 0.01, 0.0096, 0.004, 0.00032, 0.00001]
    assert [score_text(score) for score in scores] == ["0.88", "0.01", "0.01", "0.004", "0.0003", "<0.0001"]


def test_a_named_relation_is_shown_however_small_or_doubtful_its_object():
    boxes = [[100, 100, 299, 599], [190, 100, 205, 110], [250, 200, 799, 599]]
    rows = [(0, "wear", 1, 0.9), (0, "near", 2, 0.8), (2, "near", 0, 0.7), (0, "drive", 2, 0.6), (0, "on", 2, 0.5)]
    site = photograph(["person", "helmet", "forklift"], rows, boxes)
    site.objects.scores[1] = 0.1
    wear, near, _, drive, on = (edge.text for edge in edges_of(site))
    assert texts(site) == [drive]
    assert texts(site, predicates=["wear", "near", "drive", "on"]) == [wear, near, drive, on]
    assert texts(site, classes=["person", "helmet", "forklift"]) == [wear, near, drive]


@pytest.mark.parametrize("seed", range(5))
def test_no_named_relation_is_hidden_for_a_weaker_one(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 500, (12, 2))
    boxes = np.hstack([corners, corners + rng.uniform(3, 300, (12, 2))])
    pairs = [rng.choice(12, 2, replace=False) for _ in range(60)]
    rows = [(first, str(rng.choice(["wear", "ride", "on"])), second, rng.random()) for first, second in pairs]
    edges = edges_of(photograph(["person"] * 12, rows, boxes))
    by_score = sorted(edges, key=lambda edge: -edge.score)
    shown = highlights(edges, 1000, predicates=["wear", "ride", "on"])
    assert [edge.score for edge in shown] == [edge.score for edge in by_score[:MAX_NAMED_AT_ONCE]]

    shown = highlights(edges, 1000, classes=["person"])
    for edge in (edge for edge in edges if edge.score >= shown[-1].score):
        assert any(set(other.nodes) == set(edge.nodes) and other.score >= edge.score for other in shown)


def test_a_named_relation_of_a_video_is_kept_if_any_of_its_frames_has_room():
    rows = [(f"verb {number}", 0.9, 0, 10) for number in range(MAX_NAMED_AT_ONCE)]
    rows += [("brief", 0.8, 2, 8), ("long", 0.7, 5, 40), ("late", 0.6, 20, 30)]
    shown = highlights(edges_of(chase(np.arange(40) / 10, rows)), 400, predicates=[row[0] for row in rows])
    assert [edge.predicate for edge in shown[MAX_NAMED_AT_ONCE:]] == ["long", "late"]
