from dataclasses import replace

import jax
import numpy as np
import pytest

from jaxvrd import EntityConfig, Observations, Segment, associate, stack_segments
from tests.helpers import tube

OBJECTS, PREDICATES = ("person", "dog", "ball"), ("left", "chase", "hug")
PERSON, DOG, BALL = range(3)
LEFT, CHASE, HUG = range(3)
FAR = 1000
CONFIG = EntityConfig()


def segment(boxes, rows, ids=None, classes=None, confidences=None, spans=None):
    """Rows are (subject, predicate, object, confidence). Tracklets are people unless `classes` says otherwise."""
    classes = classes or [PERSON] * len(boxes)
    confidences = confidences or [0.9] * len(boxes)
    return Segment.from_arrays(
        boxes,
        triplets=[(classes[subject], predicate, classes[object_]) for subject, predicate, object_, _ in rows],
        tracklets=[(subject, object_) for subject, _, object_, _ in rows],
        scores=[(confidences[subject], score, confidences[object_]) for subject, _, object_, score in rows],
        spans=spans,
        ids=ids,
    )


def video_of(segments):
    return Observations(stack_segments(segments), OBJECTS, PREDICATES)


def relations_of(segments, config=CONFIG):
    return associate({"": video_of(segments)}, config, top=0)[""]


def series_of(confidences, config=CONFIG):
    """The relations of one pair and one predicate, which is omitted where its confidence is 0."""
    rows = [[(0, LEFT, 1, value)] if value else [] for value in confidences]
    return relations_of([segment([tube(0), tube(FAR)], observed, [0, 1]) for observed in rows], config)


def random_segments(seed, length):
    """Four jittering objects that come and go, and that have an id only some of the time."""
    rng, segments = np.random.default_rng(seed), []
    for _ in range(length):
        shown = rng.permutation(4)[: rng.integers(1, 5)]
        boxes = [tube(40 * number + rng.uniform(0, 30)) for number in shown]
        ids = np.where(rng.random(len(shown)) < 0.4, shown, -1)
        rows = [(rng.integers(len(shown)), rng.integers(3), rng.integers(len(shown)), rng.random()) for _ in range(12)]
        segments.append(segment(boxes, rows, ids, rng.integers(3, size=len(shown)).tolist()))
    return segments


@jax.jit
def scanned(segments, config=CONFIG):
    return config.finalize(*jax.lax.scan(config.step, config.init(segments), segments))


def assert_same_relations(found, wanted):
    for field in ("triplets", "durations", "scores", "ids", "starts", "boxes"):
        np.testing.assert_array_equal(getattr(found, field), getattr(wanted, field))


@pytest.mark.parametrize("ids", [[7, 3], None, [7, -1]], ids=["ids", "no ids", "mixed"])
def test_two_people_at_viou_06_keep_their_hug(ids):
    (found,) = relations_of([segment([tube(0), tube(25)], [(0, HUG, 1, 0.9)], ids)] * 6)
    assert (found.subject, found.predicate, found.object, found.begin, found.end) == ("person", "hug", "person", 0, 105)
    assert (found.subject_boxes[:, 0] == 0).all()
    assert (found.object_boxes[:, 0] == 25).all()


@pytest.mark.parametrize("known", [True, False], ids=["ids", "no ids"])
def test_a_person_whose_dog_leaves_for_100_frames_stays_one_person(known):
    together = segment([tube(0), tube(FAR)], [(0, LEFT, 1, 0.9)], [4, 9] if known else None, [PERSON, DOG])
    alone = segment([tube(0)], [], [4] if known else None)
    found = relations_of([together] * 4 + [alone] * 8 + [together] * 4)
    found = found[np.argsort(found.durations[:, 0])]
    assert found.durations.tolist() == [[0, 75], [180, 255]]
    assert found.ids.tolist() == ([[4, 9], [4, 9]] if known else [[0, 1], [0, 2]])


def test_known_ids_are_never_fused():
    same_place = segment([tube(0), tube(0), tube(FAR)], [(0, LEFT, 2, 0.9), (1, LEFT, 2, 0.8)], [5, 6, 7])
    assert relations_of([same_place] * 4).ids.tolist() == [[5, 7], [6, 7]]


def test_known_ids_are_never_linked_even_through_a_tracklet_without_one():
    subjects = [5, 5, -1, 6, 6]
    found = relations_of([segment([tube(0), tube(FAR)], [(0, LEFT, 1, 0.9)], [subject, 7]) for subject in subjects])
    assert found.ids.tolist() == [[5, 7], [6, 7]]
    assert found.durations.tolist() == [[0, 60], [45, 90]]


def test_a_known_id_is_never_split():
    largest = 2**31 - 1
    jumping = [segment([tube(300 * k), tube(-FAR)], [(0, LEFT, 1, 0.9)], [largest, 0]) for k in range(3)]
    found = relations_of(jumping + [segment([], [])] * 9 + jumping)
    assert found.durations.tolist() == [[0, 60], [180, 240]]
    assert found.ids.tolist() == [[largest, 0]] * 2


def test_a_tracklet_without_an_id_takes_none_that_is_in_use():
    before = segment([tube(0), tube(FAR)], [(0, LEFT, 1, 0.9)], [0, 1])
    after = segment([tube(0), tube(FAR), tube(500)], [(0, CHASE, 1, 0.5)], [-1, 1, 0])
    found = relations_of([before] * 3 + [after] * 3)
    assert found.ids[found.triplets[:, 1] == CHASE].tolist() == [[2, 1]]


@pytest.mark.parametrize("speeds", [(3, -3), (3, 0), (1.5, -1.5)])
@pytest.mark.parametrize("meeting", [60, 67, 75])
def test_crossing_objects_keep_their_identities_without_ids(speeds, meeting):
    def at(start):
        movers = [tube(400 - speed * meeting, speed=speed, start=start) for speed in speeds]
        return segment([*movers, tube(FAR)], [(0, LEFT, 2, 0.9), (1, CHASE, 2, 0.8)])

    found = relations_of([at(15 * k) for k in range(9)])
    assert [(relation.predicate, relation.begin, relation.end) for relation in found] == [
        ("left", 0, 150),
        ("chase", 0, 150),
    ]
    for relation, speed in zip(found, speeds, strict=True):
        np.testing.assert_allclose(relation.subject_boxes[:, 0], 400 + speed * (np.arange(150) - meeting), atol=1e-3)


def test_without_ids_missed_segments_are_bridged_and_a_wrong_label_is_mended():
    def at(k):
        boxes = [tube(0, speed=1, start=15 * k), tube(FAR)]
        return segment(boxes, [(0, LEFT, 1, 0.9)], classes=[DOG if k == 6 else PERSON, BALL])

    (found,) = relations_of([segment([], []) if k in (2, 3) else at(k) for k in range(9)])
    assert (found.subject, found.object, found.begin, found.end) == ("person", "ball", 0, 150)
    np.testing.assert_allclose(found.subject_boxes[:, 0], np.arange(150))


def test_a_relation_ends_where_a_known_track_is_away():
    shown = segment([tube(0), tube(FAR)], [(0, LEFT, 1, 0.9)], [0, 1])
    found = relations_of([shown] * 4 + [segment([], [])] * 2 + [shown] * 3)
    assert found.durations.tolist() == [[0, 75], [90, 150]]


@pytest.mark.parametrize("pause", [0, 0.02], ids=["omitted", "faint"])
def test_a_pause_makes_two_relations(pause):
    found = series_of([0.9] * 6 + [pause] * 5 + [0.9] * 6)
    assert sorted(found.durations[:2].tolist()) == [[0, 105], [165, 270]]
    assert found.scores[2:].max(initial=0) < found.scores[1] / 4


def test_a_dip_does_not_end_a_relation():
    assert series_of([0.9] * 5 + [0.3] + [0.9] * 5).durations[0].tolist() == [0, 180]


def test_a_peak_on_a_plateau_gives_both_intervals():
    confidences = [0.3] * 12 + [0.9] * 4 + [0.3] * 12
    long_first = series_of(confidences, EntityConfig(smoothing=0, threshold_power=0.5))
    short_first = series_of(confidences, EntityConfig(smoothing=0, threshold_power=1))
    assert long_first.durations.tolist() == [[0, 435], [180, 255]]
    assert short_first.durations.tolist() == [[180, 255], [0, 435]]


def test_a_steady_relation_scores_its_confidence_less_the_length_penalty():
    assert series_of([0.7] * 5, EntityConfig(length_penalty=0)).scores == pytest.approx([0.7])
    assert series_of([0.7] * 5, EntityConfig(length_penalty=90)).scores == pytest.approx([0.35])


def test_the_scale_of_the_confidences_changes_no_interval():
    confidences = np.random.default_rng(0).random(16)
    large, small = series_of(confidences), series_of(confidences / 64)
    np.testing.assert_array_equal(small.durations, large.durations)
    np.testing.assert_allclose(64 * small.scores, large.scores, rtol=1e-6)


def test_a_doubtful_track_ranks_lower():
    rows = [(0, LEFT, 2, 0.8), (1, LEFT, 2, 0.8)]
    segments = [segment([tube(0), tube(300), tube(FAR)], rows, [0, 1, 2], confidences=[0.2, 0.4, 0.4])] * 3
    found = relations_of(segments, EntityConfig(length_penalty=0, track_weight=2))
    assert found.ids[:, 0].tolist() == [1, 0]
    assert found.scores == pytest.approx([0.8, 0.2])


def test_a_relation_keeps_to_the_frames_that_both_tracks_cover():
    spans = [[(4, 30), (9, 30)], [(0, 30), (0, 30)], [(0, 22), (0, 30)]]
    found = relations_of([segment([tube(0), tube(FAR)], [(0, LEFT, 1, 0.9)], spans=pair) for pair in spans])
    assert found.durations.tolist() == [[9, 52]]


def test_observations_that_say_nothing_make_no_relation():
    boxes = [tube(0), tube(FAR)]
    for nothing in (
        segment(boxes, []),
        segment(boxes, [(0, LEFT, 0, 0.9)]),
        segment(boxes, [(0, LEFT, 1, 0.0)]),
        segment(boxes, [(0, LEFT, 1, 0.9)], spans=[(0, 10), (20, 30)]),
    ):
        assert relations_of([nothing]).ids.shape == (0, 2)


def test_every_event_of_a_long_video_is_found():
    found = series_of(([0.9] * 6 + [0.01] * 10) * 40)
    assert sorted(found.durations[:40].tolist()) == [[240 * event, 240 * event + 105] for event in range(40)]


def test_top_keeps_the_best():
    video = video_of(random_segments(0, 12))
    result = scanned(video.segments)
    everything, best = result.relations(video, 0), result.relations(video, 5)
    assert (np.diff(everything.scores) <= 0).all()
    assert everything.scores.max() <= 1
    np.testing.assert_array_equal(best.scores, everything.scores[:5])
    for few, many in zip(best, everything, strict=False):
        np.testing.assert_array_equal(few.subject_boxes, many.subject_boxes)


def test_padding_and_batching_change_nothing():
    videos = {seed: video_of(random_segments(seed, 17)) for seed in range(6)}
    together = associate(videos | {"empty": video_of([])}, CONFIG, top=0)
    assert not len(together["empty"])
    for name, video in videos.items():
        padded = Observations(video.segments.padded(40, 400, leading=[30]), video.objects, video.predicates)
        assert len(together[name])
        assert_same_relations(scanned(padded.segments).relations(padded, 0), together[name])


def test_nothing_continues_from_one_video_to_the_next():
    segments = random_segments(1, 6)
    pack = replace(stack_segments(segments * 2), video=np.repeat([3, 1], 6))
    result = scanned(pack)
    np.testing.assert_array_equal(result.select(slice(6, 12)).entities, result.select(slice(0, 6)).entities)
