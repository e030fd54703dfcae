"""The ids of a user's boxes, and boxes that do not fit their picture."""

from pathlib import Path

import pytest

from jaxvrd import InputError
from jaxvrd.results.inputs import GivenObjects
from tests.helpers import load, save

CLIP, SIZE = Path("clip.mp4"), (640, 360)
CLASSES = ["person", "bicycle"]
LEFT, BELOW, RIGHT = [65, 60, 50, 130], [40, 130, 110, 90], [455, 160, 50, 130]


def as_mot(folder, rows, header=""):
    """A row is a frame from 0, an id, a class and a box."""
    lines = [",".join(map(str, [frame + 1, identity, *box, 0.9, kind + 1])) for frame, identity, kind, box in rows]
    (folder / "tracks.txt").write_text("\n".join([header, *lines]))
    return GivenObjects(tracks=folder / "tracks.txt", classes=CLASSES)


def as_coco(folder, rows, spelled=lambda identity: {"track_id": identity}, **image):
    content = {
        "images": [{"id": frame, "frame_id": frame, **image} for frame in sorted({row[0] for row in rows})],
        "categories": [{"id": kind, "name": name} for kind, name in enumerate(CLASSES)],
        "annotations": [
            {"image_id": frame, "category_id": kind, "bbox": box, **spelled(identity)}
            for frame, identity, kind, box in rows
        ],
    }
    return GivenObjects(detections=save(folder / "boxes.json", content))


def as_sized_coco(folder, rows):
    return as_coco(folder, rows, width=SIZE[0], height=SIZE[1])


def as_tracks(folder, rows):
    tracks = [
        {"tid": identity, "category": CLASSES[kind], "trajectory": {frame: [x, y, x + w - 1, y + h - 1]}}
        for frame, identity, kind, (x, y, w, h) in rows
    ]
    return GivenObjects(tracks=save(folder / "tracks.json", {"clip": tracks}))


def read(given):
    return given.read([CLIP])[0].for_picture(CLIP, SIZE, SIZE)


def objects(given):
    return [[(found.label, found.id) for found in scene] for scene in read(given).values()]


@pytest.mark.parametrize("write", [as_mot, as_coco])
@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        pytest.param(
            [(0, 1, 0, LEFT), (0, 1, 1, BELOW), (0, 2, 0, RIGHT), (1, 1, 1, BELOW), (1, 1, 0, LEFT)],
            [[("person", 1), ("bicycle", 3), ("person", 2)], [("bicycle", 3), ("person", 1)]],
            id="each class counts from 1",
        ),
        pytest.param(
            [(0, 1, 0, LEFT), (1, 1, 1, RIGHT)], [[("person", 1)], [("bicycle", 2)]], id="and they never meet"
        ),
        pytest.param([(0, 1, 0, LEFT), (1, 1, 1, LEFT)], [[("person", 1)], [("bicycle", 1)]], id="a label wavers"),
        pytest.param([(0, 7, 0, LEFT), (0, 7, 1, LEFT)], [[("person", 7)]], id="one box with two labels"),
        pytest.param(
            [(0, 0, 0, LEFT), (0, 12, 1, BELOW), (0, -1, 0, RIGHT)],
            [[("person", 0), ("bicycle", 12)]],
            id="a box in no track",
        ),
    ],
)
def test_each_object_has_one_id(write, rows, wanted, tmp_path):
    assert objects(write(tmp_path, rows)) == wanted


def test_ids_that_only_fill_a_column_drop_no_box(tmp_path):
    rows = [(frame, 0, 0, box) for frame in (0, 1) for box in (LEFT, RIGHT)]
    assert objects(as_coco(tmp_path, rows)) == [[("person", None)] * 2] * 2
    with pytest.raises(InputError, match=r"share an id\. Link its boxes"):
        read(as_mot(tmp_path, rows))


def test_a_file_that_holds_each_line_twice_is_read(tmp_path):
    rows = [(frame, 4, 0, LEFT) for frame in range(3)]
    assert objects(as_mot(tmp_path, rows * 2)) == [[("person", 4)]] * 3


def test_a_category_without_a_name_is_named(tmp_path):
    content = load(as_coco(tmp_path, [(0, 1, 1, LEFT)]).path)
    content["categories"][1]["name"] = None
    with pytest.raises(InputError, match="category 1 has no `name`"):
        read(GivenObjects(save(tmp_path / "boxes.json", content)))


def test_new_ids_are_named(tmp_path, said):
    read(as_mot(tmp_path, [(0, 1, 0, LEFT), (0, 1, 1, BELOW)]))
    assert "each class counts its own ids, so bicycle 1 is now 2" in said.text


@pytest.mark.parametrize(
    ("spelled", "ids"),
    [
        (lambda identity: {"attributes": {"track_id": identity, "keyframe": True}}, [7, 12]),
        (lambda identity: {"tracker_id": float(identity)}, [7, 12]),
        (lambda identity: {"track_id": str(identity)}, [7, 12]),
        (lambda identity: {"track_id": f"object-{identity}"}, [0, 1]),
        (lambda identity: {"track_id": None}, [None, None]),
        (lambda identity: {"track_id": 7} if identity == 7 else {}, [None, None]),
    ],
)
def test_track_ids_as_tools_write_them(spelled, ids, tmp_path):
    rows = [(frame, *row) for frame in (0, 1) for row in ((7, 0, LEFT), (12, 1, BELOW))]
    assert objects(as_coco(tmp_path, rows, spelled)) == [list(zip(CLASSES, ids, strict=True))] * 2


def with_corners():
    boxes = ([x, y, x + w, y + h] for x, y, w, h in (LEFT, BELOW, RIGHT))
    return [(0, identity, 0, box) for identity, box in enumerate(boxes)]


@pytest.mark.parametrize("write", [as_mot, as_coco, as_sized_coco])
def test_corners_in_place_of_sizes_are_refused(write, tmp_path):
    with pytest.raises(InputError, match=r"1 of 3 boxes reach far outside the picture.* corners"):
        read(write(tmp_path, with_corners()))


def test_the_header_that_the_message_names_mends_corners(tmp_path):
    with pytest.raises(InputError) as refusal:
        read(as_mot(tmp_path, with_corners()))
    header = next(word for word in str(refusal.value).split() if word.startswith("frame,"))
    assert read(as_mot(tmp_path, with_corners(), header))[0].boxes[2].tolist() == [455, 160, 504, 289]


@pytest.mark.parametrize("write", [as_mot, as_coco, as_tracks])
def test_boxes_for_a_larger_picture_are_refused(write, tmp_path):
    rows = [(0, number, 0, [3 * side for side in box]) for number, box in enumerate((LEFT, BELOW, RIGHT))]
    with pytest.raises(InputError, match="2 of 3 boxes lie outside the picture's 640 x 360 pixels"):
        read(write(tmp_path, rows))


@pytest.mark.parametrize("write", [as_mot, as_coco, as_sized_coco])
@pytest.mark.parametrize("boxes", [[[100, 40, 400, 350]], [LEFT, [600, 160, 200, 130]]], ids=["close-up", "leaving"])
def test_boxes_that_pass_the_edge_are_kept(write, boxes, tmp_path):
    assert len(read(write(tmp_path, [(0, number, 0, box) for number, box in enumerate(boxes)]))[0]) == len(boxes)
