"""`detect` on files and folders as users have them."""

import errno
import os
import shutil
from fractions import Fraction
from functools import partial
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

from jaxvrd import Detections, InputError, RelationDetector, Track
from jaxvrd.formats.videos import VideoSource
from jaxvrd.report import fonts
from jaxvrd.results.inputs import gather_inputs
from tests.helpers import MOUNT, RIDER, blank, clip, coco, load, save
from tests.media import encode, heic, packets, quarters, saved, scene, tagged

FINDER = "--detector", "tests.outside.detector:find_riders"
RIDE = Detections([RIDER, MOUNT], ["person", "horse"])
FIELD = quarters(320, 240)


def names(folder):
    return [path.name for path in gather_inputs([folder], "auto")]


def write_all(folder, pattern, images):
    for number, image in enumerate(images):
        Image.fromarray(np.uint8(image)).save(folder / pattern.format(number))


@pytest.mark.parametrize(
    ("pattern", "images"),
    [
        ("{:06d}.jpg", [scene(seed) for seed in range(12)]),
        ("night-{}.jpg", [scene(seed) // 5 for seed in range(12)]),
        ("IMG-20240101-WA{:04d}.jpg", [scene(0)] * 12),
    ],
)
def test_numbered_photographs_of_one_size_are_no_video(pattern, images, tmp_path):
    write_all(tmp_path, pattern, images)
    assert len(names(tmp_path)) == 12


def test_frames_that_pan_and_cut_are_a_video_without_the_gif_beside_them(tmp_path):
    write_all(tmp_path, "{}.jpg", [scene(number // 6, 160, 96)[:, 3 * number :][:, :120] for number in range(12)])
    (tmp_path / "all.gif").write_bytes(saved(scene(0), "GIF", save_all=True, append_images=[Image.fromarray(scene(1))]))
    assert names(tmp_path) == ["all.gif", tmp_path.name] and VideoSource(tmp_path).header.frames == 12


def test_a_folder_gives_each_medium_once_and_counts_the_rest(cli, tmp_path):
    folder = blank(tmp_path / "in/a.jpg").parent
    heic(folder / "phone.HEIC", FIELD)
    (folder / "download").write_bytes(saved(FIELD, "JPEG"))
    encode(folder / "camera.rec", [FIELD] * 3, container="mpegts")
    (folder / "loop").symlink_to(folder)
    (folder / "self.jpg").symlink_to("self.jpg")
    (folder / "notes.txt").write_text("FFmpeg would play this.\n" * 400)
    (folder / "a.nef").write_bytes(saved(FIELD, "TIFF"))
    os.mkfifo(folder / "pipe")
    said = cli("detect", folder, *FINDER, "-o", tmp_path / "out", status=2).err
    done = sorted(path.name.split(".")[0] for path in (tmp_path / "out").glob("*.json"))
    assert done == ["a", "camera", "download", "phone"]
    assert "1 .nef, 1 .txt, 1 without a suffix" in said and "self.jpg: no such file" in said


def test_an_unreadable_subfolder_is_named(cli, tmp_path, monkeypatch):
    folder = blank(tmp_path / "in/a.jpg").parent
    blank(folder / "private/b.jpg")

    def refusing(listing, path):  # permissions would not stop root
        if str(path).endswith("private"):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return listing(path)

    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, partial(refusing, getattr(os, name)))
    assert f"{folder}/private: left out" in cli("detect", folder, *FINDER, "-o", tmp_path / "out").err
    assert (tmp_path / "out/a.relations.json").exists()


def test_odd_names_work_and_an_odd_video_fails_alone(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, folder = os.fsdecode(b"caf\xe9"), tmp_path / "in"
    encode(folder / "0.mkv", [FIELD], "ffv1", prepare=tagged(colorspace=8))  # YCgCo
    for path in (clip(folder / "a.mp4", [0, 0.1]), blank(folder / "a.jpg")):
        shutil.copy(path, path.with_stem("12:30"))
        path.rename(path.with_stem(name))
    for output in ("out-19:44", f"out-{name}"):
        said = cli("detect", "in", *FINDER, "-o", output, status=2).err
        assert "0.mkv: its colours cannot be converted" in said and "1 of 5 inputs failed" in said
        assert len([*(tmp_path / output).glob("*.relations.mp4"), *(tmp_path / output).glob("*.relations.jpg")]) == 4
        assert "4 of 5 inputs were done" in cli("detect", "in", *FINDER, "-o", output, status=2).err


def test_escape_codes_stay_text(cli, tmp_path):
    code = "\x1b]0;title\x07\x1b[2J\x9b2J"
    boxes = coco(tmp_path / "boxes.json", [({"file_name": "a.png"}, 2)], ("person", f"horse{code}"))
    shown = cli("detect", blank(tmp_path / "a.png"), "--detections", boxes, "-o", tmp_path / "out")
    found = cli("search", tmp_path / "out", "--min-score", 0)
    for text in (shown.out + shown.err, found.out, (tmp_path / "out/relations.csv").read_text()):
        assert "]0;title" in text and not {*"\x1b\x07\x9b"} & {*text}
    assert load(tmp_path / "out/a.relations.json")["objects"]["a.png"][1]["label"] == f"horse{code}"


def test_a_name_is_drawn_in_a_font_that_has_it_or_the_run_says_so(cli, tmp_path, monkeypatch):
    installed = [str(path) for path in (files("matplotlib") / "mpl-data/fonts/ttf").iterdir()]
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: installed)
    monkeypatch.setattr(fonts, "_installed", fonts._installed.__wrapped__)
    assert "DejaVuSans-Bold" in fonts.font_for("лошадь") and "STIX" in fonts.font_for("horse \u306e")
    boxes = coco(tmp_path / "boxes.json", [({"file_name": "a.png"}, 2)], ("person", "马"))
    said = cli("detect", blank(tmp_path / "a.png"), "--detections", boxes, "-o", tmp_path / "out").err
    assert said.count("No installed font has all the characters of 马") == 1


def test_the_boxes_of_a_video_that_is_cut_off_are_used_as_far_as_it_goes(cli, tmp_path):
    path = encode(tmp_path / "a.mp4", [FIELD] * 40, bf="0")
    path.write_bytes(path.read_bytes()[: packets(path)[10][0] + 2])
    boxes = coco(tmp_path / "boxes.json", [({"frame_id": frame}, 2) for frame in range(40)])
    assert cli("detect", path, "--detections", boxes, "-o", tmp_path / "out").err.count("10 of 40 frames") == 1
    assert load(tmp_path / "out/a.relations.json")["results"]["a"][0]["duration"] == [0, 10]


def test_boxes_in_an_anamorphic_videos_stored_pixels_stay_on_their_objects(cli, tmp_path):
    path = encode(tmp_path / "a.mp4", [FIELD] * 10, prepare=tagged(sample_aspect_ratio=Fraction(3, 2)))
    for size, sides in (
        ({}, [195, 284]),
        ({"width": 320, "height": 240}, [195, 284]),
        ({"width": 480, "height": 240}, [130, 189]),
    ):
        boxes = coco(tmp_path / "boxes.json", [({"frame_id": frame} | size, 2) for frame in range(10)])
        cli("detect", path, "--detections", boxes, "-o", tmp_path / "out")
        rider = next(
            item for item in load(tmp_path / "out/a.relations.json")["objects"]["a"] if item["label"] == "person"
        )
        assert rider["boxes"][0][::2] == pytest.approx(sides, abs=0.01)
    assert VideoSource(tmp_path / "out/a.relations.mp4").sizes == ((480, 240), (480, 240))


@pytest.fixture(scope="module")
def ready():
    return RelationDetector()


def test_percentages_are_refused(ready):
    percent, video = Detections([RIDER, MOUNT], ["person", "horse"], [90, 80]), np.stack([FIELD] * 2)
    for call in (
        lambda: ready(None, percent),
        lambda: ready(video, {0: percent}),
        lambda: ready(video, [Track(0, "person", 90, [0], [RIDER])]),
        lambda: RelationDetector(detector=lambda images: [percent])(FIELD),
    ):
        with pytest.raises(InputError, match="90 is no probability"):
            call()


def test_detections_keyed_by_seconds_get_a_message(ready, caplog, monkeypatch):
    video = np.broadcast_to(FIELD, (100, *FIELD.shape))
    for seconds in (np.arange(100) / 25, [0.0, 1.0, 2.0, 3.0]):
        with pytest.raises(InputError, match=r"seconds\. Key a video's detections by frame number"):
            ready(video, dict.fromkeys(seconds, RIDE))
    monkeypatch.setattr("jaxvrd.core.console.log.handlers", [caplog.handler])
    assert ready(video, dict.fromkeys(np.arange(0.0, 100, 9), RIDE))[0].end == 100 and not caplog.text
    ready(video, dict.fromkeys(range(4), RIDE))
    assert "as if they were keyed by seconds" in caplog.text


@pytest.mark.parametrize(("size", "turned"), [((642, 482), False), ((321, 241), True)])
def test_boxes_for_another_size_than_the_upright_pictures_fail_alone(size, turned, cli, tmp_path):
    exif, pictures = Image.Exif(), [blank(tmp_path / "a.jpg"), tmp_path / "b.jpg"]
    exif[274] = 6 if turned else 1
    Image.new("RGB", (321, 241)).save(pictures[1], exif=exif)
    options = "--detections", tmp_path / "boxes.json", "-o", tmp_path / "out"
    coco(options[1], [({"file_name": "a.jpg"}, 2), ({"file_name": "b.jpg"}, 2)])
    cli("detect", *pictures, *options)
    coco(options[1], [({"file_name": "a.jpg"}, 2), ({"file_name": "b.jpg", "width": size[0], "height": size[1]}, 2)])
    said = cli("detect", *pictures, *options, status=2).err
    upright = "241 x 321" if turned else "321 x 241"
    assert f"b.jpg: upright it is {upright}" in said and f"{size[0]} x {size[1]}." in said and "1 of 2 inputs" in said


def test_a_bare_list_with_its_index_names_a_folders_frames(cli, tmp_path):
    frames = [blank(tmp_path / f"frames/{number}.png") for number in range(100, 130, 3)]
    index = coco(tmp_path / "index.json", [({"file_name": path.name}, 2) for path in frames])
    options = "--detections", save(tmp_path / "list.json", load(index)["annotations"]), "--coco-index", index
    cli("detect", tmp_path / "frames", *options, "-o", tmp_path / "out")
    best = load(tmp_path / "out/frames.relations.json")["results"]["frames"][0]
    assert best["duration"] == [0, 10] and "zebra" in best["triplet"]
