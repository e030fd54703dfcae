"""Evidence that adds up over a video: faint objects, actions, and what clips teach."""

from types import SimpleNamespace

import numpy as np
import pytest

import jaxvrd
from jaxvrd import Detections, FrameDetections, OnlineTracker, RelationDetector
from jaxvrd.formats.videos import writing_video
from jaxvrd.relations import features
from jaxvrd.relations.scene.windows import Window, with_actions
from jaxvrd.tracking.tracker import collect_tracks
from jaxvrd.vision.patches import PatchEncoder
from jaxvrd.vision.siglip.weights import SIGLIP, sentence_vectors
from tests import colours
from tests.helpers import MOUNT, RIDER, ROOT, Finder, blank, load


def tracks_of(frames, seconds=1 / 3, **settings):
    timed = (FrameDetections(index, index * seconds, objects) for index, objects in enumerate(frames))
    return sorted(track.label for track in collect_tracks(OnlineTracker(0.5, **settings)(timed)))


def test_an_object_that_is_faint_in_every_frame_is_a_track_and_one_glimpse_is_not():
    boxes, labels = [RIDER, [10, 10, 29, 29], [250, 10, 269, 29]], ["person", "ball", "kite"]
    frames = [Detections(boxes, labels, [0.9, 0.04, 0.04]).take(np.arange(2 + (n == 3))) for n in range(9)]
    assert tracks_of(frames, by_class=True) == ["ball", "person"]
    assert tracks_of(frames) == ["person"]


@pytest.mark.parametrize("by_class", [False, True])
def test_a_rider_who_covers_the_motorcycle_keeps_it(by_class):
    both = Detections([[100, 50, 199, 249], [100, 60, 199, 249]], ["person", "motorcycle"], [0.95, 0.9])
    assert tracks_of([both] * 9, by_class=by_class) == ["motorcycle", "person"]


def test_frames_that_are_five_seconds_apart_give_one_relation():
    found = [Detections([RIDER, MOUNT], ["person", "horse"])]
    detector = RelationDetector(detector=lambda images: found * len(images), config={"fps": 0.2}, predicates=["ride"])
    relations = detector(np.zeros((20, 4, 4, 3), np.uint8))
    assert [(relation.begin, relation.end) for relation in relations if relation.subject == "person"] == [(0, 20)]


def test_a_relation_makes_a_faint_box_an_object_of_a_one_second_clip():
    scene = Detections([RIDER, MOUNT, [0, 0, 9, 9]], ["person", "horse", "kite"], [0.98, 0.1, 0.01])
    detector = RelationDetector(detector=Finder(scene), predicates=["ride"], config={"min_score": 0.01})
    relations = detector(np.zeros((25, 240, 320, 3), np.uint8))
    assert (relations[0][:3], relations[0].seconds) == (("person", "ride", "horse"), pytest.approx((0, 1)))
    assert sorted(track.label for track in relations.objects.values()) == ["horse", "person"]
    assert relations.objects[relations[0].object_id].score >= relations[0].score


def test_an_action_goes_to_each_persons_best_box_and_only_if_its_sentence_fits():
    pairs, chances = (
        np.array([[0, 2], [0, 3], [1, 2]]),
        np.array([[0.05, 0.05], [0.02, 0.02], [0.05, 0.05]], np.float32),
    )
    fits = np.array([[-1, np.nan], [-1, np.nan], [-20, np.nan]])
    labels = np.array(["person", "person", "bat", "bat"])
    window = Window(pairs, labels, np.array([1, 1, 0.9, 0.9]), chances, fits, np.full((3, 2), -3.0), None)
    np.testing.assert_array_equal(with_actions(window._replace(doubts=np.zeros(4))), chances)
    raised = with_actions(window)
    assert raised[0, 0] > 0.5
    np.testing.assert_array_equal(raised.ravel()[1:], chances.ravel()[1:])


class Height(PatchEncoder):
    """Stands in for SigLIP. It sees only how high the ball is."""

    fingerprint = SIGLIP.revision

    def patches(self, images):
        low, high = self.sentences(["a photo of a person standing.", "a photo of a person waving."])
        heights = [1 - np.argwhere(image[..., :2].min(-1) > 127)[:, 0].mean() / len(image) for image in images]
        return np.array([np.tile(low + height * (high - low), (14, 14, 1)) for height in heights])

    def pool(self, tokens, shares):
        return 0.15 * super().pool(tokens, shares)

    def sentences(self, texts):
        known = sentence_vectors()
        unknown = known.unknown(texts)
        return known(["a photo of a person sitting." if text in unknown else text for text in texts])


def ball_clip(path, first, last):
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing_video(path, 6) as write:
        for frame, top in enumerate(np.linspace(first, last, 7).astype(int)):
            objects = [("person", (30, 10, 69, 109)), ("sports ball", (72, top, 91, top + 19))]
            write(colours.picture(objects, (120, 160)), frame / 6)
    return path


@pytest.fixture
def stand_ins(monkeypatch):
    finder = colours.colour_detector()
    monkeypatch.setattr(features, "as_patch_encoder", lambda *_: Height())
    monkeypatch.setattr("jaxvrd.inference.perception.as_detector", lambda *_: finder)
    monkeypatch.setattr("jaxvrd.inference.perception.fetch", lambda *_: None)
    return SimpleNamespace(names={"classes": ["person", "sports ball"], "predicates": ["pick up", "put down"]})


def check_that_the_order_tells(detector, folder):
    for verb, other, heights in (("pick up", "put down", (83, 38)), ("put down", "pick up", (38, 83))):
        relations = detector(ball_clip(folder / "new.mp4", *heights))
        best = {name: max((r.score for r in relations if r.predicate == name), default=0) for name in (verb, other)}
        assert best[verb] > 0.5 > best[other]


def test_a_stored_model_knows_what_clips_taught_it(tmp_path, stand_ins):
    check_that_the_order_tells(RelationDetector(ROOT / "tests/stored/format3/files/clips", **stand_ins.names), tmp_path)


@pytest.mark.slow
def test_clips_teach_what_only_the_order_of_frames_tells(cli, tmp_path, stand_ins):
    data, workdir = tmp_path / "examples", tmp_path / "run"
    for shift in (0, 4, 8):
        ball_clip(data / f"person, pick up, sports ball/{shift}.mp4", 85 - shift, 40 - shift)
        ball_clip(data / f"person, put down, sports ball/{shift}.mp4", 40 - shift, 85 - shift)
    cli("train", "--set", "dataset=examples", "--data", data, "--workdir", workdir)
    taught, ready = jaxvrd.load_model(workdir), jaxvrd.load_model()
    assert taught.metadata.scopes == ready.metadata.scopes

    check_that_the_order_tells(RelationDetector(workdir, **stand_ins.names), tmp_path)
    cli("evaluate", "--workdir", workdir, "--split", "train", "--json", tmp_path / "scores.json")
    assert load(tmp_path / "scores.json")["metrics"]["search/mAP"] == 100


def test_clips_that_cannot_teach_are_refused(cli, tmp_path, stand_ins):
    def refusal(*settings):
        options = "--data", tmp_path / "examples", "--workdir", tmp_path / "run"
        return cli("train", "--set", "dataset=examples", *settings, *options, status=2).err

    ball_clip(tmp_path / "examples/person, pick up, sports ball/a.mp4", 85, 40)
    assert "Add a folder none" in refusal()
    assert "init=ready" in refusal("init=", "model.name=scene_head")
    blank(tmp_path / "examples/none/b.png").with_name("c.mp4").write_bytes(b"no video")
    assert "c.mp4" in refusal()
