import shutil
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from jaxvrd import (
    DetectConfig,
    Detections,
    InputError,
    RelationDetector,
    read_image_predictions,
    read_video_predictions,
)
from jaxvrd.formats.videos import VideoSource
from jaxvrd.results.inputs import gather_inputs
from tests.helpers import MOUNT, RIDER, blank, clip, coco, copied_scenes, load


@pytest.fixture(scope="module")
def ready():
    return RelationDetector()


def test_the_ready_model_keeps_the_detectors_names_and_places_new_classes(ready):
    for mount in ("horse", "Bike", "camel"):
        best = ready(None, Detections([RIDER, MOUNT], ["person", mount]))[:3]
        assert ("person", "ride", mount) in [relation[:3] for relation in best]
    assert ready.nearest_classes("donkey")[0][0] == "horse"
    assert "wear" in dict(ready.likely_predicates("person", "hat", 1))
    assert {"ride", "on"} & dict(ready.likely_predicates("person", "camel", 3)).keys()


def test_arrays_and_supervision_detections(ready):
    given = SimpleNamespace(
        xyxy=np.array([RIDER, MOUNT]) + np.array([0, 0, 1, 1]),
        confidence=np.array([0.5, 1]),
        class_id=np.array([0, 1]),
        data={"class_name": np.array(["person", "horse"])},
    )
    picture, sure = np.zeros((240, 320, 3), np.uint8), Detections([RIDER, MOUNT], ["person", "horse"])
    assert ready(picture, given)[0].score == pytest.approx(ready(picture, sure)[0].score / 2, abs=0.01)
    best = ready(np.stack([picture] * 50), dict.fromkeys(range(0, 50, 7), sure))[0]
    assert (best.subject, best.begin, best.end, best.seconds) == ("person", 0, 50, pytest.approx((0, 2)))
    with pytest.raises(InputError, match="uint8"):
        ready(picture / 255, sure)


def test_a_batch_with_odd_names_few_objects_and_one_bad_file(cli, tmp_path):
    media = [blank(tmp_path / name) for name in ("a/été 1.jpg", "b/été 1.jpg", "one.png", "none.png")]
    (tmp_path / "bad.jpg").write_text("no picture")
    names = [
        {"file_name": name} for name in ("a/e\u0301te\u0301 1.jpg", "b/été 1.jpg", "one.png", "none.png", "bad.jpg")
    ]
    boxes = coco(tmp_path / "boxes.json", list(zip(names, (2, 2, 1, 0, 2), strict=True)))
    options = "--detections", boxes, "--set", "per_pair=1", "-o", tmp_path / "out"
    result = cli("detect", tmp_path / "bad.jpg", *media, *options, status=2)
    assert "bad.jpg: unreadable" in result.err and "1 of 5 inputs failed" in result.err and "zebra" in result.out
    counts = {path.name: len(*read_image_predictions(path).values()) for path in (tmp_path / "out").glob("*.json")}
    assert counts == {
        "été 1.relations.json": 2,
        "été 1-2.relations.json": 2,
        "one.relations.json": 0,
        "none.relations.json": 0,
    }
    assert np.ptp(np.asarray(Image.open(tmp_path / "out/été 1.relations.jpg"))) > 200


@pytest.mark.parametrize(
    "times", [np.arange(5) / 10, np.cumsum([0, *[0.04] * 20, *[0.2] * 19])], ids=["five frames", "variable rate"]
)
def test_results_carry_frames_and_seconds(times, cli, tmp_path):
    boxes = coco(tmp_path / "boxes.json", [({"frame_id": frame}, 2) for frame in range(len(times))])
    cli("detect", clip(tmp_path / "my clip.mp4", times), "--detections", boxes, "-o", tmp_path / "out")
    best = load(tmp_path / "out/my clip.relations.json")["results"]["my clip"][0]
    assert best["duration"] == [0, len(times)] and best["seconds"] == pytest.approx([0, 2 * times[-1] - times[-2]])
    drawn = tmp_path / "out/my clip.relations.mp4"
    assert [frame.second for frame in VideoSource(drawn).frames()] == pytest.approx(times)
    with av.open(drawn) as container:
        assert container.streams.video[0].codec_context.name == "h264"


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_a_video_stored_rotated_comes_upright(degrees, tmp_path):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16, :16] = 255
    stored = np.ascontiguousarray(np.rot90(upright, -degrees // 90))
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", Fraction(10), width=stored.shape[1], height=stored.shape[0])
        stream.set_display_rotation(degrees)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")), *stream.encode()])
    np.testing.assert_allclose(next(VideoSource(tmp_path / "phone.mp4").frames()).image(), upright, atol=40)


def test_folders_hold_frames_in_natural_order_or_photographs(tmp_path):
    camera = Image.Exif()
    camera[271] = "Acme"
    for folder, exif in (("frames", Image.Exif()), ("camera", camera)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "._1.jpg").write_text("junk")
        for number in range(1, 11):
            Image.new("L", (16, 16), 20 * number).save(tmp_path / folder / f"{number}.jpg", exif=exif)
    assert [round(frame.image().mean() / 20) for frame in VideoSource(tmp_path / "frames").frames()] == list(
        range(1, 11)
    )
    assert sorted(item.name for item in gather_inputs([tmp_path], "auto")) == sorted(
        ["frames", *(f"{number}.jpg" for number in range(1, 11))]
    )


@pytest.mark.slow
def test_own_models_and_detector(cli, image_run, video_run, detector_run, tmp_path):
    scene = copied_scenes(tmp_path / "data", drawn=True) / "000061.png"
    (tmp_path / "frames").mkdir()
    for number in range(20):
        shutil.copy(scene, tmp_path / f"frames/{number}.png")
    options = "--detector", detector_run, "--set", "confidence=0.2", "-o", tmp_path / "out"
    cli("detect", scene, "--model", image_run, *options)
    assert len(read_image_predictions(tmp_path / "out/000061.relations.json")["000061.png"])
    assert "video model" in cli("detect", scene, tmp_path / "frames", "--model", video_run, *options, status=2).err
    assert {
        relation.predicate for relation in read_video_predictions(tmp_path / "out/frames.relations.json")["frames"][:2]
    } == {"left", "right"}
    with pytest.raises(InputError, match="rate"):
        DetectConfig(rate=0)
