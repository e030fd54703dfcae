import numpy as np
import pytest

from jaxvrd import InputError
from jaxvrd.core.records import Labeller
from jaxvrd.formats.coco import read_coco, read_frame_detections, read_image_detections, read_relations
from jaxvrd.formats.matching import find_by_name
from jaxvrd.formats.vidvrd import read_tracks
from tests.helpers import save

BOX = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40], "score": 0.5}


@pytest.fixture
def written(tmp_path):
    """A file whose annotations differ from BOX by the changes."""

    def write(*changes, images=({"file_name": "a.jpg"},), **more):
        content = {
            "images": [{"id": number} | image for number, image in enumerate(images, 1)],
            "categories": [{"id": 1, "name": "otter"}],
            "annotations": [{"id": number} | BOX | change for number, change in enumerate(changes)],
        }
        return save(tmp_path / "boxes.json", content | more)

    return write


def test_a_bare_list_has_stems_and_cocos_classes(tmp_path, said):
    results = [BOX | {"image_id": "yard", "category_id": 19}, BOX | {"image_id": 139, "category_id": 90.0}]
    file = read_coco(save(tmp_path / "results.json", results))
    found = file.for_pictures(["in/yard.jpg", "in/000000000139.jpg", "in/empty.jpg"])
    assert [image.detections.labels for image in found] == [("horse",), ("toothbrush",), ()]
    assert "file stems and COCO's classes" in said.text
    assert "no box for 1 of the 3" in said.text
    assert file.for_pictures(["other.jpg"]) == [None]


def test_an_index_names_a_bare_lists_images_and_categories(written, tmp_path):
    results = save(tmp_path / "results.json", [BOX])
    index = written({"bbox": [1, 2, 3, 4]})
    found = read_image_detections(results, index)["a.jpg"]
    assert (found.labels, found.boxes.tolist()) == (("otter",), [[10, 20, 39, 59]])
    with pytest.raises(InputError, match="Drop --coco-index"):
        read_coco(index, index)
    with pytest.raises(InputError, match="must be a COCO file with `images`"):
        read_coco(results, results)


@pytest.mark.parametrize(
    ("change", "box", "score"),
    [
        ({"image_id": 1.0, "category_id": "1"}, [10, 20, 39, 59], 0.5),
        ({"score": None}, [10, 20, 39, 59], 1),
        ({"score": None, "confidence": 0.25}, [10, 20, 39, 59], 0.25),
        ({"score": None, "attributes": {"score": 0.25, "rotation": 0.0}}, [10, 20, 39, 59], 0.25),
        ({"iscrowd": "0", "ignore": False}, [10, 20, 39, 59], 0.5),
        ({"attributes": {"rotation": 90}}, [5, 25, 44, 54], 0.5),
        ({"attributes": {"rotation": 180}}, [10, 20, 39, 59], 0.5),
        ({"attributes": {"rotation": np.degrees(np.arctan2(-3, 4))}}, [1, 15, 48, 64], 0.5),
    ],
)
def test_annotations_as_tools_write_them(change, box, score, written):
    found = read_image_detections(written(change))["a.jpg"]
    assert (found.boxes.tolist(), found.scores.tolist()) == ([box], [score])


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"iscrowd": 1}, "1 region marked iscrowd"),
        ({"ignore": True}, "1 region marked iscrowd or ignore"),
        ({"bbox": [50, 96, 20, 0]}, "1 annotation with an empty box"),
        ({"bbox": [50, 96, -2, 9]}, "1 annotation with an empty box"),
        ({"bbox": []}, "1 annotation without a bbox"),
    ],
)
def test_what_is_no_object_is_left_out_and_counted(change, why, written, said):
    assert len(read_image_detections(written({}, change, {}))["a.jpg"]) == 2
    assert why in said.text


@pytest.mark.parametrize(
    ("scores", "wanted", "message"),
    [
        ([90, 0.5], [0.9, 0.005], "read as percentages"),
        ([4, 1], [1, 0.25], "reach 4, so all are divided"),
        ([0, -1000, -2000], [0.5, 0, 0], "logits"),
        ([0.5, -0.0000001], [0.5, 0], ""),
        ([1.0000001, 0.5], [1, 0.5], ""),
        ([50, None], [0.5, 1], "missing score is taken to be 1, for 1 of 2"),
    ],
)
def test_scores_become_probabilities(scores, wanted, message, written, said):
    found = read_image_detections(written(*({"score": score} for score in scores)))["a.jpg"]
    assert found.scores.tolist() == pytest.approx(wanted)
    assert found.scores.max() <= 1
    assert message in said.text
    assert bool(message) == bool(said.text)


@pytest.mark.parametrize("scores", [[0.9, 0.8, -0.3], [90, -1, -1], [-0.2, -0.3, *(n / 100 for n in range(100))]])
def test_a_few_negative_scores_are_not_taken_for_logits(scores, written):
    with pytest.raises(InputError, match="too few different negative scores"):
        read_image_detections(written(*({"score": score} for score in scores)))


@pytest.mark.parametrize(("size", "advice"), [((96, 160), "upright picture"), ((640, 384), "Scale the boxes")])
def test_a_declared_size_must_be_the_pictures(size, advice, written):
    file = read_coco(written({}, images=[{"file_name": "a.jpg", "width": 160.0, "height": 96}]))
    file.require_size(file.images, (160, 96), "a.jpg")
    with pytest.raises(InputError, match=f"a.jpg.*{size[0]} x {size[1]}.*boxes.json.*160 x 96.*{advice}"):
        file.require_size(file.images, size, "a.jpg")


def test_boxes_outside_a_picture_of_undeclared_size_are_reported(written, said):
    file = read_coco(written({}, {"bbox": [400, 20, 30, 40]}, images=[{"file_name": "a.jpg", "width": 0}]))
    file.require_size(file.images, (160, 96), "a.jpg")
    assert "1 of 2 boxes lie mostly outside" in said.text


@pytest.mark.parametrize(
    ("entries", "names", "wanted"),
    [
        (["..\\tool\\upload\\7\\a.jpg"], ["images/a.jpg"], [0]),
        (["https://example.com/x/my%20a.jpg?signature=1/2"], ["images/my a.jpg"], [0]),
        (["/data/local-files/?d=x%2Fa.jpg"], ["images/a.jpg"], [0]),
        (["/old/train/a.jpg", "/old/val/a.jpg"], ["new/val/a.jpg", "new/test/a.jpg"], [1, None]),
        (["val/a.jpg"], ["data/train/a.jpg", "data/val/a.jpg"], [None, 0]),
        (["a.jpg", "val/a.jpg"], ["data/train/a.jpg", "data/val/a.jpg"], [0, 1]),
        (["a.jpg"], ["a.jpg", "copy/a.jpg"], [0, None]),
        (["139", "a.b"], ["COCO_val2014_000000000139.jpg", "a.b.jpeg", "x139.jpg"], [0, 1, None]),
        (["7"], ["007.jpg", "7.jpg"], [None, 0]),
        (["a.png"], ["a.jpg"], [None]),
    ],
)
def test_the_one_entry_with_a_files_name_matches(entries, names, wanted):
    assert find_by_name({key: row for row, key in enumerate(entries)}, names) == wanted


@pytest.mark.parametrize(
    ("entries", "names"),
    [(["x/a.jpg", "y/a.jpg"], ["a.jpg"]), (["z/a.jpg"], ["x/a.jpg", "y/a.jpg"]), (["a"], ["a.jpg", "a.png"])],
)
def test_an_ambiguous_name_is_refused(entries, names):
    with pytest.raises(InputError, match="could be"):
        find_by_name(dict.fromkeys(entries, 1), names)


def test_frames_match_a_folder_by_file_name(written, said):
    folder = ["clip/b5.png", "clip/b6.png", "clip/b7.png"]
    images = [{"file_name": name} for name in ("b7.png", "b5.png", "c1.png")]
    frames = read_coco(written({}, images=images)).for_video(folder)
    assert {number: len(image.detections) for number, image in frames.items()} == {0: 0, 2: 1}
    assert "1 image of other frames" in said.text
    with pytest.raises(InputError, match=r"none of its images, such as b7\.png"):
        read_coco(written({}, images=images)).for_video(["clip/1.png"])


def test_a_folders_names_settle_where_frame_ids_start(written, said):
    file = read_coco(written({}, images=[{"file_name": f"{number}.jpg", "frame_id": number} for number in (1, 2)]))
    assert list(file.for_video(["clip/1.jpg", "clip/2.jpg"])) == [0, 1]
    assert not said.text
    assert list(file.for_video(["a.jpg", "b.jpg", "c.jpg"])) == list(file.for_video()) == [1, 2]
    assert "count from 0" in said.text


@pytest.mark.parametrize(("numbers", "wanted", "first"), [((0, 5), [0, 5], 0), ((2, 1), [0, 1], 1), ((9,), [9], 0)])
def test_without_a_folder_file_names_number_the_frames(numbers, wanted, first, written, said):
    images = [{"file_name": f"take3/cam2_{number:04}_v1.mp4.jpg" if numbers[1:] else "9.jpg"} for number in numbers]
    assert list(read_frame_detections(written({}, images=images))) == wanted
    assert f"counting from {first}" in said.text


@pytest.mark.parametrize("names", [("a.jpg", "b.jpg"), ("v1_1.jpg", "v2_2.jpg"), ("IMG_20240101.jpg",)])
def test_names_that_number_no_frames_are_refused(names, written):
    with pytest.raises(InputError, match="Give each image a frame_id"):
        read_frame_detections(written({}, images=[{"file_name": name} for name in names]))


def test_a_bare_list_is_tracked(written, cli, tmp_path):
    results = save(tmp_path / "results.json", [BOX | {"image_id": frame} for frame in (1, 2, 3, 4, 5, 6, 9)])
    assert [len(found) for found in read_frame_detections(results).values()] == [1] * 6 + [0, 0, 1]
    index = written(images=[{"frame_id": frame} for frame in range(9)])
    for options, label in (([], "person"), (["--coco-index", index], "otter")):
        cli("track", results, *options, "-o", tmp_path / "out.json")
        (track,) = read_tracks(tmp_path / "out.json")["results"]
        assert (track.label, track.begin, track.end) == (label, 0, 9)


def test_relations_follow_their_boxes_past_those_left_out(written, said):
    relations = [{"subject_id": 4.0, "predicate": "watch", "object_id": other} for other in (1, 2)]
    changes = {"iscrowd": 1}, {"bbox": [5, 5, 0, 9]}, {"iscrowd": 1}, {}, {"bbox": [1, 2, 30, 40]}
    (image,) = read_relations(written(*changes, relations=relations), Labeller(), Labeller())
    assert (image.boxes[:, 0].tolist(), image.rows.tolist()) == ([10, 10, 1], [[2, 0, 0]])
    assert "1 relation of an annotation without a box" in said.text
