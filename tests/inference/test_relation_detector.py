import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxvrd.cli
from jaxvrd import DetectConfig, Detections, InputError, RelationDetector, Track, read_video_predictions
from jaxvrd.datasets.generated_videos import generate_videos
from jaxvrd.datasets.videos import open_videos
from jaxvrd.formats.videos import writing_video
from jaxvrd.vision import load as networks
from jaxvrd.vision.network import NetworkEncoder
from tests.helpers import MOUNT, RIDER, TINY, assert_same_relations, copied_scenes, load, save
from tests.outside.detector import find_riders

FRAMES = np.zeros((50, 240, 320, 3), np.uint8)


def test_every_form_of_an_image_reaches_the_detector_alike(tmp_path):
    pixels, seen = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8), []
    path = tmp_path / "a.png"
    Image.fromarray(pixels).save(path)
    forms = [path, str(path), path.read_bytes(), Image.open(path), pixels, jnp.asarray(pixels)]
    detector = RelationDetector(detector=lambda images: seen.extend(images) or find_riders(images))
    results = [*detector(forms), *map(detector, forms)]
    assert len(seen) == 12 and all(np.array_equal(image, pixels) for image in seen)
    assert len({json.dumps(relations.to_dict()) for relations in results}) == 1
    assert detector([]) == []
    for form in forms:
        assert (np.asarray(jaxvrd.draw(form, results[0])) != pixels).any()
    for wrong, message in ((3, "not a int"), (b"text", "not a readable"), (None, "needs the image")):
        with pytest.raises(InputError, match=message):
            detector(wrong)


def test_a_list_may_mix_images_and_videos(tmp_path):
    with writing_video(tmp_path / "a.mp4", 25) as write:
        for number, frame in enumerate(FRAMES):
            write(frame, number / 25)
    media = [(tmp_path / "a.mp4").read_bytes(), FRAMES[0], jnp.asarray(FRAMES)]
    first, image, second = RelationDetector(detector=find_riders)(media)
    assert len(image) > 2 and first[0][:6] == second[0][:6] and first[0].end == 50
    assert json.loads(json.dumps(first.to_dict()))["objects"][first[0].subject_id]["label"] == "person"
    assert np.asarray(jaxvrd.draw(media[0], first, 20)).max() > 200


def test_ids_are_rows_of_the_objects_that_were_given():
    given = Detections([[0, 0, 9, 9], MOUNT, RIDER], ["cup", "horse", "person"], [0.01, 0.8, 0.9], ids=[5, 6, 7])
    relations = RelationDetector()(None, given)
    assert (relations[0].subject_id, relations[0].object_id) == (2, 1)
    assert relations.objects[relations[0].subject_id].id == 7
    assert len(RelationDetector(config={"per_pair": 3, "top": 0})(None, given)) == 2 * 3


@pytest.mark.parametrize("method", ["hysteresis", "entity", "mha", "greedy"])
def test_given_ids_are_kept_and_nothing_is_tracked(method):
    def refuse(frames):
        raise AssertionError

    given = dict.fromkeys(range(0, 50, 7), Detections([RIDER, MOUNT], ["person", "horse"], ids=[41, 7]))
    detector = RelationDetector(config={"association.method": method}, tracker=refuse)
    relations = detector(FRAMES, given)
    assert {(relation.subject, relation.subject_id, relation.object_id) for relation in relations} == {
        ("person", 41, 7),
        ("horse", 7, 41),
    }
    assert_same_relations(detector(FRAMES, list(relations.objects.values())), relations)


@pytest.mark.slow
def test_threads_share_one_detector_and_it_can_be_pickled():
    names = ["zebra", "cow", "bicycle", "couch", "tv", "toaster", "lion", "piano", "sheep", "bird", "cake", "fork"]
    scenes = [Detections([RIDER, MOUNT, [0, 0, 50, 50]], ["person", a, b]) for a in names for b in names[:3]]
    wanted = [RelationDetector()(None, scene).to_dict() for scene in scenes[::5]]
    detector = RelationDetector()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda scene: detector(None, scene).to_dict(), scenes))
    assert found[::5] == wanted
    for copy in (detector, pickle.loads(pickle.dumps(detector))):
        assert [copy(None, scene).to_dict() for scene in scenes] == found


def test_detect_and_evaluate_give_the_same_relations_in_images(cli, image_run, detector_run, tmp_path):
    options = "--detector", detector_run, "--set", "confidence=0.2", "objects=4", "per_pair=2"
    cli("evaluate", "--workdir", image_run, "--preset", "detect", "--save", tmp_path / "saved.json", *options)
    saved, data = load(tmp_path / "saved.json")["results"], copied_scenes(tmp_path / "data", drawn=True)
    cli("detect", *(data / name for name in saved), "--model", image_run, "-o", tmp_path / "out", *options)
    assert sum(map(len, saved.values())) > 100
    for name, wanted in saved.items():
        found = load(tmp_path / "out" / name.replace(".png", ".relations.json"))["results"][name]
        assert found == [record | {"score": pytest.approx(record["score"], rel=1e-4)} for record in wanted]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["entity", "mha"])
def test_detect_and_evaluate_give_the_same_relations_in_videos(method, video_run, tmp_path):
    settings = {"association.method": method, "association.top": 20}
    jaxvrd.evaluate(video_run, settings=settings, save=tmp_path / "saved.json")
    saved, detector = read_video_predictions(tmp_path / "saved.json"), RelationDetector(video_run, config=settings)
    for video in open_videos("vidvrd", generate_videos(16)).split("test"):
        assert_same_relations(detector(np.zeros((video.frames, 8, 8, 3), np.uint8), video.tracks), saved[video.name])


def test_a_video_model_brings_its_association(video_run, tmp_path):
    workdir = shutil.copytree(video_run, tmp_path / "run")
    record = load(workdir / "config.json")
    record["settings"] |= {"association.method": "mha", "association.mha.gate": 0.4, "association.top": 3}
    save(workdir / "config.json", record)
    for config in (None, DetectConfig(rate=5), {"association.mha.alpha": 0.6}):
        detector = RelationDetector(workdir, find_riders, config)
        assert detector.config.association.associator == jaxvrd.MHAConfig(gate=0.4)
    assert len(detector(FRAMES)) == 3


@pytest.fixture(scope="module")
def seeing(detector_run, tmp_path_factory):
    """An image model on the features of a detector that stands in for DETR."""
    folder, asked = tmp_path_factory.mktemp("seeing"), []
    with pytest.MonkeyPatch.context() as patch:
        for shipped in (networks.DETECTORS, networks.ENCODERS):
            patch.setitem(shipped, "detr", lambda weights: asked.append(weights) or jaxvrd.load_detector(detector_run))
        assert jaxvrd.cli.main(["train", *TINY, "steps=5", "appearance=detr", "--workdir", str(folder)]) == 0
        yield folder, asked


def test_weights_reach_the_encoder(seeing):
    folder, asked = seeing
    asked.clear()
    assert len(RelationDetector(folder, find_riders, weights="my-weights")(FRAMES[0])) and asked == ["my-weights"]


def test_a_track_whose_features_come_late_is_related_from_its_start(seeing):
    frames = np.zeros((12, 240, 320, 3), np.uint8)  # at three a second, the first features come after two seconds
    tracks = [Track(1, "person", 1, range(12), [RIDER] * 12), Track(2, "horse", 1, range(12), [MOUNT] * 12)]
    found = RelationDetector(seeing[0], config={"fps": 3}).video(frames, tracks)
    assert (found[0].begin, found[0].end) == (0, 12)


def test_an_object_that_no_described_frame_shows_does_not_stop_the_others(seeing):
    def tracker(frames):
        for frame in frames:
            ids = [1, 3] if frame.index in (2, 3) else [1, 2]
            yield frame._replace(detections=replace(frame.detections, ids=ids))

    boxes = dict.fromkeys(range(50), Detections([RIDER, MOUNT], ["person", "horse"]))
    assert RelationDetector(seeing[0], tracker=tracker).video(FRAMES, boxes)[0].end == 50


@pytest.mark.parametrize(("one", "both"), [([1], [1, 2]), (None, None)])
def test_an_object_is_related_however_briefly_it_is_seen(seeing, one, both):
    boxes = dict.fromkeys(range(50), Detections([RIDER], ["person"], ids=one))
    boxes |= dict.fromkeys(range(2, 7), Detections([RIDER, MOUNT], ["person", "horse"], ids=both))
    best = RelationDetector(seeing[0]).video(FRAMES, boxes)[0]
    assert ({best.subject, best.object}, best.begin, best.end) == ({"person", "horse"}, 2, 7)


def test_tracks_that_lack_their_video_are_refused_before_any_other_is_worked_on(seeing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "field").mkdir()
    Image.fromarray(FRAMES[0]).save("field/0.png")
    tracks = {name: [Track(1, "person", 1, [0], [RIDER])] for name in ("field", "park")}
    monkeypatch.setattr(RelationDetector, "video", lambda *_: pytest.fail("a video was worked on"))
    with pytest.raises(InputError, match=r"park\.mp4"):
        jaxvrd.predict_videos(RelationDetector(seeing[0]), ["field"], tracks)


def test_a_tracker_that_loses_the_features_gives_an_error_and_not_an_empty_result(seeing):
    def tracker(frames):
        for frame in frames:
            yield frame._replace(detections=Detections([RIDER, MOUNT], ["person", "horse"], ids=[1, 2]))

    with pytest.raises(InputError, match="features for each object"):
        RelationDetector(seeing[0], find_riders, tracker=tracker).video(FRAMES)


def test_the_detectors_own_features_are_not_extracted_again(seeing, tmp_path, monkeypatch):
    image = np.asarray(Image.open(copied_scenes(tmp_path / "data", drawn=True) / "000061.png"))
    detector = RelationDetector(seeing[0], "detr", config={"confidence": 0.2})
    found = detector(image)
    again = detector(image, replace(found.objects, features=np.zeros_like(found.objects.features), encoder="another"))
    np.testing.assert_allclose(again.scores, found.scores, atol=1e-3)
    monkeypatch.setattr(NetworkEncoder, "regions", None)
    assert len(detector(image)) and len(detector(np.stack([image] * 50)))
