"""The pictures that Label Studio is given."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from PIL import ExifTags, Image

from jaxvrd.formats.images import find_images
from tests.helpers import load
from tests.media import heic, quarters
from tests.results.painted import paint


def served(run, tasks, *inputs):
    """The document root that is printed, and the file of each task."""
    printed = run(*inputs, "--label-studio", tasks).out
    root = Path(re.search(r"DOCUMENT_ROOT=(\S+)", printed)[1])
    storage = Path(re.search(r"local storage (\S+),", printed)[1])
    files = [root / unquote(task["data"]["image"].partition("?d=")[2]) for task in load(tasks)]
    assert storage.parent == root
    assert all(file.is_relative_to(storage) for file in files)
    return root, files


def test_each_picture_is_upright_in_a_form_that_browsers_show(run, tmp_path):
    upright, exif = quarters(320, 240), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    inputs = [tmp_path / f"turned.{suffix}" for suffix in ("webp", "tiff", "JPG", "png")]
    for path in inputs:
        Image.fromarray(np.rot90(upright)).save(path, exif=exif)
    heic(tmp_path / "phone.heic", upright)
    _, files = served(run, tmp_path / "tasks.json", *inputs, tmp_path / "phone.heic")
    assert len(set(files)) == 5
    for file in files:
        with Image.open(file) as image:
            assert image.format in ("JPEG", "PNG")
            assert not image.getexif()
            assert np.abs(np.asarray(image, float) - upright).mean() < 5


def test_it_is_given_those_pictures_alone(run, tmp_path):
    inputs = [paint(tmp_path / f"{disk}/photos/a.png", shade) for shade, disk in enumerate(("one", "two"))]
    paint(tmp_path / "one/photos/private.png", 9)
    root, files = served(run, tmp_path / "one/tasks.json", *inputs)
    assert sorted(path for path in root.rglob("*") if path.is_file()) == sorted(files)
    assert [Image.open(file).getpixel((0, 0))[0] for file in files] == [0, 1]
    # Neither training nor a later run takes the copies for pictures of their own.
    assert find_images(tmp_path / "one", [("train", "1/a.png")], "") == inputs[:1]
    assert "of 2 inputs" in run(tmp_path / "one").err
