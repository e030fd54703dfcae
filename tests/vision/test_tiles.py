"""Large and wide pictures and videos."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxvrd import Detections, RelationDetector
from jaxvrd.core.geometry import size
from jaxvrd.vision.tiles import choose_tiles, join_objects
from jaxvrd.vision.zoom import ZoomingDetector
from tests import colours

NAMES = {"classes": ["person", "horse", "hat"], "predicates": ["wear", "ride"]}
LARGE = (1800, 3200)


def wearer(x, y):
    """A small person, whose hat is too small to be seen in a whole large picture."""
    return [("person", (x, y, x + 59, y + 159)), ("hat", (x + 20, y + 2, x + 39, y + 15))]


def detect(objects, shape, **settings):
    colours.passes.clear()
    detector = RelationDetector(detector=colours.colour_detector(), config=settings, **NAMES)
    return detector(colours.picture(objects, shape))


def likely(objects):
    return sorted((each.label, each.box.round().tolist()) for each in objects if each.score > 0.3)


def test_small_people_in_a_large_picture_are_seen_as_if_cut_out():
    objects = [*wearer(300, 200), *wearer(2500, 1400)]
    assert "hat" not in dict(likely(detect(objects, LARGE, tiles=0).objects))
    relations = detect(objects, LARGE)
    assert len(colours.passes) == 3
    assert likely(relations.objects) == sorted((name, list(box)) for name, box in objects)
    cut_out = detect(wearer(162, 66), (294, 392))[0]
    assert [relation[:3] for relation in relations[:2]] == [("person", "wear", "hat")] * 2
    assert relations[1].score == pytest.approx(cut_out.score, abs=0.05)


@pytest.mark.parametrize(
    ("objects", "shape"),
    [
        ([("person", (500, 300, 1100, 1500)), *wearer(2500, 1400)], LARGE),
        ([], LARGE),
        ([("person", (100, 100, 119, 149))], (480, 640)),
    ],
)
def test_an_ordinary_photograph_gets_one_pass(objects, shape):
    detect(objects, shape)
    assert colours.passes == [shape]


@pytest.mark.parametrize("left", range(100, 1900, 300))
def test_a_wide_picture_has_each_object_and_relation_once(left):
    objects = [("horse", (left, 200, left + 199, 349)), ("person", (left + 70, 60, left + 129, 249))]
    relations = detect(objects, (400, 2200))
    assert len(colours.passes) == 5
    assert likely(relations.objects) == sorted((name, list(box)) for name, box in objects)
    assert [relation[:3] for relation in relations if relation.score > 0.3] == [("person", "ride", "horse")]


def test_an_object_larger_than_a_tile_is_related_to_one_in_it():
    whole = Detections([[0, 0, 2999, 1499], [1002, 1001, 1061, 1158]], ["bus", "person"], [0.9, 0.6])
    part = Detections([[0, 0, 399, 299], [100, 100, 159, 259]], ["bus", "person"], [0.95, 0.9])
    objects, (of_whole, of_part) = join_objects(whole, [part], [np.array([900, 900, 1299, 1199])], LARGE)
    assert likely(objects) == [("bus", [0, 0, 2999, 1499]), ("person", [1000, 1000, 1059, 1159])]
    assert of_whole.tolist() == [0, 1]
    assert of_part.tolist() == [-1, 1]


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(0, 5), st.integers(0, 2**16))
def test_tiles_lie_in_the_picture_and_within_the_budget(height, width, most, seed):
    corners = np.random.default_rng(seed).integers(0, (width, height), (4, 2))
    boxes = np.hstack([corners, np.minimum(corners + 40, (width - 1, height - 1))])
    tiles = choose_tiles((height, width), Detections(boxes, ["person"] * 4), most)
    assert len(tiles) <= most
    for tile in tiles:
        assert (tile >= 0).all()
        assert (tile[2:] < (width, height)).all()
        assert (size(tile) >= 1).all()


def test_a_video_follows_a_small_person_with_a_tile_and_notices_a_newcomer():
    colours.passes.clear()
    detector = colours.colour_detector().for_classes(NAMES["classes"])
    find = ZoomingDetector(lambda: lambda images, seconds: detector(images))
    for frame in range(12):
        objects = wearer(300 + 25 * frame, 200)
        (found,) = find([colours.picture(objects, LARGE)], [frame / 3])
        assert likely(found) == sorted((name, list(box)) for name, box in objects)
    assert len(colours.passes) <= 18
    assert colours.passes.count(LARGE) <= 3
    both = colours.picture([*objects, *wearer(2800, 1500)], LARGE)
    people = [likely(find([both], [4 + frame / 3])[0]) for frame in range(8)]
    assert [name for name, _ in people[-1]] == ["person", "person"]


def test_what_moves_outside_a_tile_is_not_frozen():
    detector = colours.colour_detector().for_classes(["person", "sports ball"])
    find = ZoomingDetector(lambda: lambda images, seconds: detector(images))
    for frame in range(4):
        ball = [1500 + 200 * frame, 1200, 1699 + 200 * frame, 1399]
        (found,) = find([colours.picture([*wearer(300, 200), ("sports ball", ball)], LARGE)], [frame / 3])
        assert dict(likely(found))["sports ball"] == ball
