"""Time, cuts, crowds, long videos and live streams."""

import logging

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector, Track, read_video_predictions, write_predictions
from jaxvrd.core.console import log
from tests.helpers import assert_same_relations, load
from tests.media import scene

RIDER, MOUNT = np.array([130, 30, 189, 169]), np.array([70, 100, 269, 229])
RIGHT = np.array([1, 0, 1, 0])


def blank(frames):
    return np.zeros((frames, 4, 4, 3), np.uint8)


def ride(second):
    """From the second 2 to the second 8, a person rides along."""
    present = 2 * (2 <= second < 8)
    return Detections((np.array([RIDER, MOUNT]) + 20 * second * RIGHT)[:present], ["person", "horse"][:present])


def rides(relations):
    return sorted(
        (relation for relation in relations if relation[:2] == ("person", "ride")), key=lambda relation: relation.begin
    )


@pytest.fixture
def warnings(monkeypatch):
    said = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: said.append(record.getMessage())
    monkeypatch.setattr(log, "handlers", [handler])
    return said


def test_one_scene_gives_the_same_relations_at_any_frame_rate():
    found = {}
    for fps in (1, 10, 30, 60):
        given = {frame: ride(frame / fps) for frame in range(10 * fps)}
        relations = RelationDetector(config={"fps": fps, "motion": False})(blank(10 * fps), given)
        (found_ride,) = rides(relations)
        assert (found_ride.begin, found_ride.end, found_ride.seconds) == (2 * fps, 8 * fps, pytest.approx((2, 8)))
        np.testing.assert_allclose(found_ride.subject_boxes[:, 0], 130 + 20 * np.arange(2 * fps, 8 * fps) / fps)
        found[fps] = {relation[:3]: relation.score for relation in relations}
    assert all(scores == pytest.approx(found[30], rel=0.01) for scores in found.values())


@pytest.mark.parametrize("ids", [None, [4, 9]])
def test_a_cut_ends_every_relation_and_the_trackers_tracks(ids):
    frames = np.array([scene(0)] * 50 + [scene(1)] * 50)
    given = dict.fromkeys(range(100), Detections([RIDER, MOUNT], ["person", "horse"], ids=ids))
    found = rides(RelationDetector()(frames, given))
    assert [(relation.begin, relation.end, relation.subject_id) for relation in found] == [
        (0, 50, 4 if ids else 0),
        (50, 100, 4 if ids else 2),
    ]
    assert [
        (relation.begin, relation.end) for relation in rides(RelationDetector(config={"cuts": False})(frames, given))
    ] == [(0, 100)]


@pytest.mark.parametrize("fault", ["source", "size", "detector", "interrupt"])
def test_every_begin_gets_its_end_whatever_fails(fault):
    calls = []

    def camera():
        yield from blank(100)
        if fault == "size":
            yield np.zeros((8, 8, 3), np.uint8)
        raise KeyboardInterrupt if fault == "interrupt" else OSError("unplugged")

    def find(images):
        calls.append(1)
        assert fault != "detector" or len(calls) < 12
        return [ride(2)] * len(images)

    events = []
    errors = {"source": OSError, "size": InputError, "detector": AssertionError, "interrupt": KeyboardInterrupt}
    with pytest.raises(errors[fault]):
        events.extend(RelationDetector(detector=find).stream(camera(), fps=25))
    begun, ended = ([event.relation for event in events if event.kind == kind] for kind in ("begin", "end"))
    assert rides(ended)
    assert sorted(relation[:3] for relation in begun) == sorted(relation[:3] for relation in ended)
    assert fault not in ("source", "size") or rides(ended)[0].end == 100


def test_min_score_decides_the_events_and_a_begin_has_the_real_score():
    frames, given = blank(100), dict.fromkeys(range(100), ride(2))
    every = RelationDetector()(frames, given)
    events = list(RelationDetector(config={"min_score": 0.3}).stream(frames, objects=given))
    assert_same_relations([event.relation for event in events if event.kind == "end"], every[every.scores >= 0.3])
    (begin, end) = (event.to_dict() for event in events if event.relation.predicate == "ride")
    assert (begin["event"], begin["score"]) == ("begin", pytest.approx(end["score"], abs=1e-3))
    assert end["score"] == pytest.approx(rides_in_a_picture(), abs=1e-3)


def rides_in_a_picture():
    return next(relation.score for relation in RelationDetector()(None, ride(2)) if relation.predicate == "ride")


def test_a_stream_gives_the_files_relations_and_each_event_within_three_seconds():
    read = []

    def camera():
        for frame in range(350):
            read.append(frame / 25)
            yield np.dstack([np.full((4, 4), value, np.uint8) for value in (frame // 20, frame % 20, 0)])

    detector = RelationDetector(
        detector=lambda images: [ride((20 * int(image[0, 0, 0]) + image[0, 0, 1].item()) / 25) for image in images]
    )
    events = [(event, read[-1]) for event in detector.stream(camera(), fps=25)]
    assert max(now - event.relation.seconds[event.kind == "end"] for event, now in events) < 3
    began, ended = ([event.relation for event, _ in events if event.kind == kind] for kind in ("begin", "end"))
    assert sorted(relation[:3] + relation[4:5] for relation in began) == sorted(
        relation[:3] + relation[4:5] for relation in ended
    )
    assert rides(ended)[0].seconds == pytest.approx((2, 8), abs=0.4)
    assert_same_relations(ended, detector(np.stack(list(camera()))))


@pytest.mark.slow
def test_a_long_video_keeps_every_ride_and_its_file_refers_to_tracks(tmp_path):
    riders, fps = 63, 2
    tracks = [
        Track(2 * number + role, label, 0.9, 10 * fps * number + np.arange(6 * fps), [box] * 6 * fps)
        for number in range(riders)
        for role, (label, box) in enumerate((("person", RIDER), ("horse", MOUNT)))
    ]
    relations = RelationDetector(config={"fps": fps, "motion": False})(blank(10 * fps * riders), tracks)
    assert [relation.seconds for relation in rides(relations)] == [
        (10 * number, 10 * number + 6) for number in range(riders)
    ]
    write_predictions(tmp_path / "long.json", {"long": relations})
    assert "sub_traj" not in load(tmp_path / "long.json")["results"]["long"][0]
    assert_same_relations(read_video_predictions(tmp_path / "long.json")["long"], relations)


@pytest.mark.slow
def test_a_crowd_keeps_every_rider_and_a_cap_says_what_it_left_out(warnings):
    places = [np.tile([400 * (number % 15), 300 * (number // 15)], 2) for number in range(75)]
    crowd = Detections(
        [box + place for place in places for box in (RIDER, MOUNT)], ["person", "horse"] * 75, ids=range(150)
    )
    given = dict.fromkeys(range(30), crowd)
    found = {
        (relation.subject_id, relation.object_id)
        for relation in rides(RelationDetector(config={"motion": False})(blank(30), given))
    }
    assert found >= {(2 * number, 2 * number + 1) for number in range(75)}
    assert any("distant pairs" in line and "neighbours" in line for line in warnings)
    RelationDetector(config={"objects": 20, "motion": False})(blank(30), given)
    assert "130 tracklets are left out. To keep more, raise the setting objects." in warnings
    assert len({relation.subject_id for relation in RelationDetector(config={"top": 0})(None, crowd)}) == 150


def test_the_ready_video_model_adds_motion_and_keeps_animal_verbs_off_cups():
    def predicates(label):
        walker = [
            np.array([0, 100, 59, 259]) + 3 * frame * RIGHT + 2 * np.sin(frame / 3) * np.array([-1, 0, 1, 0])
            for frame in range(120)
        ]
        tracks = [Track(0, label, 1, range(120), walker), Track(1, "dog", 1, range(120), [[440, 190, 529, 259]] * 120)]
        return {relation.predicate for relation in RelationDetector()(blank(120), tracks) if relation.subject == label}

    assert "walk toward" in predicates("person")
    assert not [name for name in predicates("cup") if name.startswith(("walk t", "walk a", "run", "chase", "follow"))]


def test_tracks_that_skip_frames_give_the_relations_of_whole_ones():
    def relations(step):
        frames = np.arange(0, 61, step)
        pair = enumerate((("person", RIDER), ("horse", MOUNT)))
        return RelationDetector()(
            blank(61), [Track(number, name, 1, frames, [box] * len(frames)) for number, (name, box) in pair]
        )

    assert rides(relations(5))
    assert_same_relations(relations(5), relations(1))


@pytest.mark.parametrize("ids", [None, [4, 9]])
def test_a_track_and_its_relations_take_the_class_that_wins_in_the_end(ids):
    frames = {
        frame: Detections([RIDER, MOUNT], ["person", "pony" if frame < 60 else "horse"], ids=ids)
        for frame in range(250)
    }
    relations = RelationDetector(predicates=["on"])(blank(250), frames)
    assert {track.label for track in relations.objects.values()} == {"person", "horse"}
    assert (relations[0].object, relations[0].begin, relations[0].end) == ("horse", 0, 250)


def test_two_given_people_who_overlap_stay_two():
    pair = Detections([[100, 50, 179, 249], [118, 50, 197, 249]], ["person", "person"])
    assert len(RelationDetector()(blank(50), dict.fromkeys(range(50), pair)).objects) == 2


@pytest.mark.parametrize("label", ["person", "woman", "worker"])
def test_the_tracker_knows_a_person_by_any_name(label):
    # A person is no duplicate of the thing that they cover.
    covering = Detections([[100, 50, 179, 249], [102, 54, 181, 249]], [label, "motorcycle"])
    detector = RelationDetector(config={"tracker.drop_duplicates": True})
    tracks = detector(blank(25), dict.fromkeys(range(25), covering)).objects
    assert {track.label for track in tracks.values()} == {label, "motorcycle"}


def test_confidence_applies_to_a_detector_that_gives_ids():
    scene = Detections([RIDER, MOUNT], ["person", "horse"], [0.9, 0.35], ids=[1, 2])
    detector = RelationDetector(detector=lambda images: [scene] * len(images), config={"confidence": 0.8})
    assert list(detector(blank(50)).objects) == [1]
