"""Boxes as other detectors hand them over."""

from types import SimpleNamespace

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector
from tests.helpers import MOUNT, RIDER


def with_clutter(score):
    """A rider, a horse and 898 boxes with this score."""
    corners = np.random.default_rng(0).uniform(0, 200, (898, 2))
    boxes = [*np.hstack([corners, corners + 30]), RIDER, MOUNT]
    return Detections(boxes, ["cup"] * 898 + ["person", "horse"], [score] * 898 + [0.9, 0.9])


def test_boxes_below_the_least_score_do_not_count_against_the_limit():
    detector = RelationDetector()
    found = detector(None, with_clutter(0.01))
    wanted = detector(None, Detections([RIDER, MOUNT], ["person", "horse"], [0.9, 0.9]))
    assert [relation[:4] for relation in found] == [relation[:4] for relation in wanted]
    assert {found[0].subject_id, found[0].object_id} == {898, 899}
    video = detector.video(np.zeros((10, 240, 320, 3), np.uint8), dict.fromkeys(range(10), with_clutter(0.01)))
    assert sorted(track.label for track in video.objects.values()) == ["horse", "person"]
    with pytest.raises(InputError, match=r"900 boxes .* limit of 500\. Raise the setting least_confidence"):
        detector(None, with_clutter(0.5))


def supervision(class_id, **data):
    return SimpleNamespace(xyxy=np.array([RIDER, MOUNT]), class_id=class_id, confidence=None, data=data)


@pytest.mark.parametrize("names", [["cat", "dog"], {0: "cat", 1: "dog"}])
@pytest.mark.parametrize(
    ("given", "labels"),
    [
        (supervision(np.array([0, -1])), ("cat", "object")),
        (supervision(np.array([None, 1])), ("object", "dog")),
        (supervision(None), ("object", "object")),
        (supervision(None, class_name=np.array(["cow", "hat"])), ("cow", "hat")),
        (supervision(np.array([0, -1]), class_name=np.array(["cow", "hat"])), ("cat", "hat")),
    ],
)
def test_a_box_without_a_class_id_takes_no_name_from_the_list(given, labels, names):
    assert Detections.from_supervision(given, names).labels == labels


@pytest.mark.parametrize("class_id", [2, -2])
def test_a_class_id_outside_the_names_is_refused(class_id):
    with pytest.raises(InputError, match=f"class_id {class_id} is not among the 2 names"):
        Detections.from_supervision(supervision(np.array([0, class_id])), ["cat", "dog"])
