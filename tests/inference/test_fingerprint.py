"""A fingerprint changes with the content of what makes a result, and not with where that lies."""

import os
import shutil

from jaxvrd import RelationDetector
from jaxvrd.core.user_code import source_files
from jaxvrd.formats import digests
from jaxvrd.inference.fingerprint import fingerprints
from tests.helpers import ROOT


def made_by(detector="detr", model=None, weights="", **settings):
    loaded = RelationDetector(model, detector, settings, str(weights))
    return fingerprints(loaded.model, loaded.config, str(detector))


def changed(before, after):
    return [name for name in before if before[name] != after[name]]


def test_weights_count_by_content_and_large_ones_are_read_once(tmp_path, monkeypatch):
    read, file_digest = [], digests.file_digest
    monkeypatch.setattr(digests, "_MIN_CACHED_BYTES", 0)
    monkeypatch.setattr(digests, "_SETTLED_SECONDS", 0)
    monkeypatch.setattr(digests, "file_digest", lambda path: read.append(path) or file_digest(path))
    file = tmp_path / "here/detr-resnet-50/model.safetensors"
    file.parent.mkdir(parents=True)
    file.write_text("old")
    before, times = made_by(weights=tmp_path / "here"), (file.stat().st_atime_ns, file.stat().st_mtime_ns)
    assert made_by(weights=tmp_path / "here") == before
    assert read == [file]
    assert made_by(weights=shutil.copytree(tmp_path / "here", tmp_path / "there")) == before
    file.write_text("new")
    os.utime(file, ns=times)
    assert changed(before, made_by(weights=tmp_path / "here")) == ["weights"]


def test_a_users_code_counts_by_content_with_the_files_that_it_imports(tmp_path):
    def of(folder):
        parts = {
            "tracker.method": f"{folder}/tracker.py:ByRow",
            "association.method": f"{folder}/associator.py:Unlinked",
        }
        return made_by(f"{folder}/detector.py:find_riders", **parts)

    folder = shutil.copytree(ROOT / "tests/outside", tmp_path / "here")
    (folder / "helper.py").write_text("LIMIT = 1\n")
    with (folder / "tracker.py").open("a") as file:
        file.write("def limit():\n    from helper import LIMIT\n")
    assert of(shutil.copytree(folder, tmp_path / "there")) == of(folder)
    for name in ("tracker", "associator", "detector", "helper", "encoder"):
        before = of(folder)
        with (folder / f"{name}.py").open("a") as file:
            file.write("EDITED = True\n")
        assert changed(before, of(folder)) == ([] if name == "encoder" else ["code of your own parts"])


def test_an_installed_package_counts_without_its_libraries(tmp_path, monkeypatch):
    files = {
        "parts_of_mine/__init__.py": "",
        "parts_of_mine/main.py": "import library_of_theirs\nfrom . import first\nfind = print\n",
        "parts_of_mine/first.py": "from parts_of_mine.second import LIMIT\n",
        "parts_of_mine/second.py": "LIMIT = 1\n",
        "parts_of_mine/unused.py": "",
        "library_of_theirs.py": "",
    }
    root = tmp_path / "site-packages"
    (root / "parts_of_mine").mkdir(parents=True)
    for name, text in files.items():
        (root / name).write_text(text)
    monkeypatch.syspath_prepend(root)
    assert {file.stem for file in source_files("parts_of_mine.main:find")} == {"__init__", "main", "first", "second"}


def test_workdirs_count_by_content(tmp_path):
    stored = ROOT / "tests/stored/format2/image"
    copy = shutil.copytree(stored, tmp_path / "copy")
    before = made_by(stored, stored)
    assert made_by(copy, copy) == before
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\1\1\1")
    assert changed(before, made_by(copy, copy)) == ["model", "detector"]
