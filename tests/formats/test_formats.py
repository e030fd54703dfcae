import gzip
import json

import numpy as np
import pytest
from PIL import Image

from jaxvrd import InputError, Segment, read_image_predictions, read_segments, read_video_predictions
from jaxvrd.formats.coco import read_image_detections, write_detections
from jaxvrd.formats.features import read_word_vectors
from jaxvrd.formats.files import read_json
from jaxvrd.formats.images import read_image
from jaxvrd.formats.segments import write_segments
from tests.helpers import observations, random_video, save, tube


def record(**changes):
    return {
        "triplet": ["dog", "chase", "ball"],
        "score": 8,
        "duration": [15, 45],
        "sub_traj": tube(0).tolist(),
        "obj_traj": tube(200).tolist(),
    } | changes


def coco(**changes):
    annotation = {"image_id": 1, "category_id": 7, "bbox": [10, 20, 30, 40], "score": 0.5} | changes
    return {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 7, "name": "Dog"}],
        "annotations": [annotation],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_people_save_it(encoding, tmp_path):
    content = json.dumps({"café": [1]}, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    (tmp_path / "a.json").write_bytes(content)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(content))
    assert read_json(tmp_path / "a.json") == read_json(tmp_path / "a.json.gz") == {"café": [1]}


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        (read_video_predictions, {"v": [record(), record(score=float("nan"))]}, "video v, relation 1.*NaN"),
        (read_video_predictions, {"v": [record(duration=[0, 31])]}, "relation 0: sub_traj has 30 boxes"),
        (read_video_predictions, {"v": [record(triplet=[1, 2, 3])]}, "must be a name"),
        (
            read_video_predictions,
            {"v": [record(sub_traj=[[0, 0, 0.5, 1]] * 30, obj_traj=[[0, 0, 1, 1]] * 30)]},
            "normalised",
        ),
        (read_image_predictions, {"results": {"a.jpg": [record()]}}, "image a.jpg, relation 0: 'sub_box' is missing"),
        (read_image_detections, coco(bbox=[0.1, 0.1, 0.5, 0.5]), "normalised"),
        (read_image_detections, coco(category_id=8), "annotation 0: category_id 8"),
        (read_image_detections, coco(bbox=[10, 20, -30, 40]), "end before they start"),
        (read_image_detections, coco(category_id=0)["annotations"], "none of COCO's 80.*--coco-index"),
        (read_segments, [record(duration=[20, 50])], "fits no segment"),
        (read_segments, [record(scores=[1, -1, 1])], "negative"),
    ],
)
def test_bad_input_names_file_record_and_cause(reader, content, message, tmp_path):
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        reader(save(tmp_path / "bad.json", content))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.json", "broken JSON at line 1"), ("a.json.gz", "damaged"), ("a.npz", "not an .npz"), ("none", "no such file")],
)
def test_broken_files(name, message, tmp_path):
    if name != "none":
        (tmp_path / name).write_text('{"cut": ')
    with pytest.raises(InputError, match=message):
        read_segments(tmp_path / name)


def test_coco_boxes_include_their_ends_both_ways(tmp_path):
    found = read_image_detections(save(tmp_path / "a.json", coco()))
    write_detections(tmp_path / "b.json", found)
    assert found["a.jpg"].boxes.tolist() == [[10, 20, 39, 59]]
    assert read_json(tmp_path / "b.json")["annotations"][0]["bbox"] == [10, 20, 30, 40]


def test_ids_and_durations_may_be_floats_or_text(tmp_path):
    rows = [record(subject_id=4.0, object_id="9", duration=["15", 45.0]), record(subject_id="dog-1", object_id=1.5)]
    found = read_video_predictions(save(tmp_path / "a.json", {"v": rows}))["v"]
    assert found.ids.tolist() == [[4, 9], [-1, -1]]
    assert found.durations.tolist() == [[15, 45]] * 2


def test_segment_predictions(tmp_path):
    partial = record(
        score=1, duration=[20, 40], sub_traj=tube(0, speed=1)[:20].tolist(), obj_traj=tube(200)[:20].tolist()
    )
    rows = [record(), record(triplet=["Dog", "watch", "ball"], scores=[2, 0.5, 1]), partial]
    ((name, video),) = read_segments(save(tmp_path / "clip.json", rows)).items()
    assert (name, video.objects, video.segments.mask.sum(1).tolist()) == ("clip", ("dog", "ball"), [0, 3])
    assert video.segments.scores[1, :3].tolist() == [[1, 1, 1], [2, 0.5, 1], [0.5, 0.5, 0.5]]
    assert video.segments.tracklets[1, :3].tolist() == [[0, 1], [0, 1], [2, 3]]
    assert video.segments.spans[1, 2].tolist() == [5, 25]
    assert video.segments.boxes[1, 2, :, 0].tolist() == [0] * 5 + list(range(20)) + [19] * 5


def test_segments_survive_a_round_trip_and_a_newer_format_is_refused(tmp_path):
    videos = {"a": observations(random_video(0)), "empty": observations([]), "b": observations(random_video(1))}
    write_segments(tmp_path / "s.npz", videos, "test")
    for before, after in zip(videos.values(), read_segments(tmp_path / "s.npz", "test").values(), strict=True):
        np.testing.assert_equal(vars(after.segments), vars(before.segments))
    with pytest.raises(InputError, match="only test"):
        read_segments(tmp_path / "s.npz", "train")
    np.savez(tmp_path / "new.npz", **dict(np.load(tmp_path / "s.npz")) | {"format_version": 2})
    with pytest.raises(InputError, match="Upgrade"):
        read_segments(tmp_path / "new.npz")


def test_limits_are_refused_before_anything_is_allocated(tmp_path):
    with pytest.raises(InputError, match="limit of 3,200"):
        Segment.from_arrays([tube(0)], np.broadcast_to(0, (10**9, 3)), [], [])
    (tmp_path / "huge.pgm").write_bytes(b"P5 16000 16000 255 ")
    with pytest.raises(InputError, match="limit of 250,000,000"):
        read_image(tmp_path / "huge.pgm")


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.png"), ("CMYK", "a.jpg"), ("P", "a.gif"), ("RGBA", "a.png"), ("I;16", "a.png"), ("EXIF", "a.jpg")],
)
def test_every_kind_of_picture_is_upright_rgb(mode, name, tmp_path):
    wanted = np.full((32, 48, 3), 255, np.uint8)
    wanted[:16, :16] = 102
    picture, exif = Image.fromarray(wanted), Image.Exif()
    if mode == "EXIF":
        picture, exif[274] = picture.rotate(90, expand=True), 6
    elif mode == "RGBA":
        picture = Image.fromarray(np.dstack([wanted % 255, 255 * (wanted[..., 0] < 255)]).astype(np.uint8))
    else:
        picture = Image.fromarray(wanted[..., 0] * np.uint16(257)) if mode == "I;16" else picture.convert(mode)
    picture.save(tmp_path / name, exif=exif, quality=100)
    np.testing.assert_allclose(read_image(tmp_path / name), wanted, atol=3)


@pytest.mark.parametrize("header", ["", "3 2\r\n"])
def test_word_vectors(header, tmp_path):
    (tmp_path / "words.txt").write_bytes(
        f"\ufeff{header}red 1 0\r\n\r\npanda 0 1 \r\nGiant_Panda 2 2\r\nred .com 7 7".encode()
    )
    found = read_word_vectors(tmp_path / "words.txt", ["red_panda", "giant panda", "yeti"])
    assert {name: vector.tolist() for name, vector in found.items()} == {"red_panda": [0.5, 0.5], "giant panda": [2, 2]}
