import errno
import os
import shutil
import stat
from pathlib import Path

import pytest

from jaxvrd import InputError
from jaxvrd.core.console import printable
from jaxvrd.formats.files import read_json, read_text, require_distinct, visible_files, write_json, write_text, writing
from jaxvrd.formats.spreadsheets import to_csv
from tests.helpers import ROOT, blank, copied_scenes, load, start

STORED = ROOT / "tests/stored/format2"


def test_writing_goes_through_a_link_and_keeps_a_file_private(tmp_path):
    real, link = tmp_path / "store/real.json", tmp_path / "link.json"
    link.symlink_to(real)
    write_json(link, 1)
    real.chmod(0o600)
    write_json(link, 2)
    assert link.is_symlink()
    assert load(real) == 2
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(fault, tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(type(fault)) as raised, writing(tmp_path / "a.txt") as file:
        file.write(b"half")
        raise fault
    assert isinstance(fault, KeyboardInterrupt) or "a.txt" in str(raised.value)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_writing_goes_through_a_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    require_distinct([], [pipe, pipe])
    write_text(pipe, "rows")
    assert pipe.is_fifo()
    assert os.read(reader, 100) == b"rows"
    os.close(reader)


def test_a_redirected_descriptor_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        write_text(f"/dev/fd/{log.fileno()}", "rows\n")
        print("after", file=log)
    assert read_text(tmp_path / "log").split() == ["before", "rows", "after"]


@pytest.mark.parametrize("text", ["1" * 5000, "[" * 100_000])
def test_json_that_python_cannot_hold_is_bad_input(text, tmp_path):
    write_text(tmp_path / "a.json", text)
    with pytest.raises(InputError, match="broken JSON"):
        read_json(tmp_path / "a.json")


def test_control_codes_in_an_error_do_not_act(cli):
    assert "?[2J.txt: no such file" in cli("track", "\x1b[2J.txt", "-o", "tracks.txt", status=2).err


def test_only_control_codes_are_hidden_or_spelled_out():
    assert printable("a\x1b\n\u202e\udce9") == "a????"
    assert to_csv(["label"], [["a\x1b\u202e"]]) == "label\na\\x1b\\u202e\n"
    name = "9.41\u202fAM \u3000\u200c.png"  # macOS, Japanese and Persian names hold these
    assert printable(name) == name
    assert name in to_csv(["label"], [[name]])


def test_links_that_loop_give_each_file_once_by_its_own_path(tmp_path):
    photos = tmp_path / "photos"
    files = [blank(photos / name) for name in ("a.png", "y/b.png", "z/c.png")]
    blank(tmp_path / "beside.png")
    blank(tmp_path / "elsewhere/d.png")
    for link, target in {"y/up": "..", "y/z": "../z", "z/y": "../y", "out": "..", "me": "me", "b": "z"}.items():
        (photos / link).symlink_to(target)
    (photos / "zz").symlink_to("../elsewhere")
    assert visible_files(photos, [".png"]) == [*files, photos / "zz/d.png"]


def test_an_unreadable_subfolder_is_named(tmp_path, monkeypatch):
    open_file, closed = blank(tmp_path / "a.png"), blank(tmp_path / "closed/b.png").parent
    listing, warnings = os.scandir, []

    def refusing(folder):  # permissions do not bind the root user
        if Path(folder) == closed:
            raise PermissionError(errno.EACCES, "Permission denied", folder)
        return listing(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    monkeypatch.setattr("jaxvrd.core.console.log.warning", warnings.append)
    assert visible_files(tmp_path, [".png"]) == [open_file]
    assert len(warnings) == 1
    assert f"{closed}: left out" in warnings[0]


@pytest.mark.parametrize("option", ["--json", "--save"])
@pytest.mark.parametrize("name", ["data/annotations_test.json", "data/objects.json", "run/model.json", "link.json"])
def test_evaluate_replaces_no_input(option, name, cli, tmp_path):
    data, workdir = copied_scenes(tmp_path / "data"), shutil.copytree(STORED / "image", tmp_path / "run")
    (tmp_path / "link.json").symlink_to(workdir / "model.safetensors")
    before = (tmp_path / name).read_bytes()
    error = cli("evaluate", "--workdir", as_vrd(workdir), "--data", data, option, tmp_path / name, status=2).err
    assert "is an input, and would be overwritten" in error
    assert (tmp_path / name).read_bytes() == before


def as_vrd(workdir):
    record = load(workdir / "config.json")
    record["settings"]["dataset"] = "vrd"
    write_json(workdir / "config.json", record)
    return workdir


def test_an_earlier_output_beside_the_inputs_is_replaced(cli, tmp_path):
    data, workdir = copied_scenes(tmp_path / "data"), as_vrd(shutil.copytree(STORED / "image", tmp_path / "run"))
    write_text(data / "scores.json", "old")
    cli("evaluate", "--workdir", workdir, "--data", data, "--json", data / "scores.json")
    assert load(data / "scores.json")["metrics"]


def test_other_commands_replace_no_input(cli, tmp_path):
    names, boxes, frame = tmp_path / "names.txt", tmp_path / "det.txt", blank(tmp_path / "video/1.png")
    write_text(names, "person")
    write_text(boxes, "1,-1,10,10,20,20,0.9\n")
    assert "would be overwritten" in cli("track", boxes, "--classes", names, "-o", names, status=2).err
    assert "would be overwritten" in cli("predict", frame.parent, "-o", frame, status=2).err
    code = shutil.copy(ROOT / "tests/outside/tracker.py", tmp_path)
    assert "would be overwritten" in cli("track", boxes, "--method", f"{code}:Own", "-o", code, status=2).err


def test_only_search_succeeds_when_its_reader_leaves(tmp_path):
    def unread(*arguments):
        with start(*arguments) as process:
            process.stdout.close()
            error = process.stderr.read()
        assert "Traceback" not in error
        assert "Exception" not in error
        return process.returncode

    detector = "--detector", "tests.outside.detector:find_riders", "--set", "crops=0"
    assert unread("search", shutil.copytree(STORED / "results", tmp_path / "stored")) == 0
    assert unread("detect", blank(tmp_path / "a.png"), *detector, "-o", tmp_path / "out") == 1
