"""A bug of ours keeps its traceback, and is not reported as a fault of the file that was being read."""

import numpy as np
import pytest

from jaxvrd import InputError
from jaxvrd.core.errors import located
from jaxvrd.formats.coco import read_coco
from jaxvrd.formats.files import read_arrays
from jaxvrd.formats.images import read_image
from jaxvrd.formats.mot import read_mot
from jaxvrd.formats.videos import VideoSource
from tests.helpers import coco
from tests.media import counting, encode, quarters, saved


def changed_signature():
    """A library's function that no longer takes our arguments."""


def wrong_index(*arguments, **options):
    raise IndexError("ours")


@pytest.fixture
def read(tmp_path):
    """Reads a sound file of some kind."""
    clip = encode(tmp_path / "a.mp4", counting(2))
    boxes = coco(tmp_path / "a.json", [({"file_name": "a.jpg"}, 2)])
    (tmp_path / "a.txt").write_text("1,1,10,20,40,80,0.9")
    np.savez(tmp_path / "a.npz", a=[1])
    return {
        "video": lambda: next(VideoSource(clip).frames()).image(),
        "picture": lambda: read_image(saved(quarters(), "PNG")),
        "coco": lambda: read_coco(boxes),
        "mot": lambda: read_mot(tmp_path / "a.txt"),
        "npz": lambda: read_arrays(tmp_path / "a.npz"),
    }


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("video", "av.open"),
        ("picture", "PIL.Image.open"),
        ("coco", "jaxvrd.formats.coco.from_xywh"),
        ("npz", "numpy.lib.format.read_array"),
    ],
)
def test_a_call_that_a_library_no_longer_takes(kind, function, read, monkeypatch):
    monkeypatch.setattr(function, changed_signature)
    with pytest.raises(TypeError, match="argument"):
        read[kind]()


@pytest.mark.parametrize(
    ("kind", "function"), [("video", "videos.Display"), ("picture", "images.to_sdr"), ("mot", "mot.from_xywh")]
)
def test_a_slip_in_our_own_code(kind, function, read, monkeypatch):
    monkeypatch.setattr(f"jaxvrd.formats.{function}", wrong_index)
    with pytest.raises(IndexError, match="ours"):
        read[kind]()


def test_a_name_that_a_library_has_dropped(read, monkeypatch):
    monkeypatch.setattr("jaxvrd.formats.coco.np", object())
    with pytest.raises(AttributeError):
        read["coco"]()


def test_a_record_with_the_wrong_fields_is_still_the_files_fault():
    class Record:
        def __init__(self, name):
            self.name = name

    with pytest.raises(InputError, match=r"a\.json: not in the expected form"), located("a.json"):
        Record(**{"title": "x"})
