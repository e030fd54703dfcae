"""A result follows its input's content, and all that made it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxvrd
from jaxvrd.formats.files import file_digest, read_names
from tests.helpers import ROOT, blank, clip, coco, load
from tests.results.painted import paint


def sources(folder):
    """Each result's source, by the stem of its files."""
    return {path.name.removesuffix(".relations.json"): load(path)["source"] for path in folder.glob("*.relations.json")}


def mounts(folder):
    """What is ridden in each input that the search finds."""
    rows = jaxvrd.search(folder, "person", min_score=0)
    return {Path(row.source).name: row.object for row in rows}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_renaming_moving_and_swapping_cost_no_work(run, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    for shade, name in enumerate("abcd"):
        paint(photos / f"{name}.png", shade)
    run(photos)
    drawing = (out / "a.relations.jpg").read_bytes()
    (photos / "old").mkdir()
    for old, new in (("a", "z"), ("b", "old/b"), ("c", "spare"), ("d", "c"), ("spare", "d")):
        (photos / f"{old}.png").rename(photos / f"{new}.png")
    printed = run(photos)
    assert printed.seen == []
    assert "4 of them under another path" in printed.err
    assert "Replaced" not in printed.err
    assert sources(out) == {name[-1]: f"../photos/{name}.png" for name in ("z", "old/b", "c", "d")}
    assert mounts(out) == {"z.png": "horse", "b.png": "bicycle", "d.png": "elephant", "c.png": "horse"}
    assert list(load(out / "z.relations.json")["results"]) == ["z.png"]
    assert (out / "z.relations.jpg").read_bytes() == drawing
    assert not list(out.rglob("a.*"))


def test_a_renamed_video_keeps_its_result_and_its_drawing(run, tmp_path):
    video, out = clip(tmp_path / "a.mp4", np.arange(5) / 10), tmp_path / "out"
    run(video)
    rows = jaxvrd.search(out, min_score=0)
    assert run(video.rename(tmp_path / "b.mp4")).seen == []
    assert jaxvrd.search(out, min_score=0) == [row._replace(source=str(tmp_path / "b.mp4")) for row in rows]
    assert list(jaxvrd.read_video_predictions(out / "b.relations.json")) == ["b"]
    assert sorted(path.name for path in out.rglob("*.mp4")) == ["b.relations.mp4"] * 2


def test_a_copy_costs_no_work_and_stands_alone_once_the_original_is_gone(run, tmp_path):
    first, out = paint(tmp_path / "a.png", 0), tmp_path / "out"
    second = shutil.copy(first, tmp_path / "b.png")
    assert run(first, second).seen == [0]
    assert mounts(out) == {"a.png": "horse", "b.png": "horse"}
    first.unlink()
    assert run(second).seen == []
    assert mounts(out) == {"b.png": "horse"}


def test_a_copied_project_and_a_moved_folder_need_no_work(run, tmp_path):
    project = tmp_path / "project"
    paint(project / "photos" / os.fsdecode(b"caf\xe9.png"), 0)
    run(project / "photos", out=project / "out")
    copy = shutil.copytree(project, tmp_path / "copy", copy_function=shutil.copy)
    assert {Path(row.source) for row in jaxvrd.search(copy / "out", min_score=0)} == set(copy.glob("photos/*"))
    assert run(copy / "photos", out=copy / "out").seen == []
    moved = (copy / "out").rename(tmp_path / "elsewhere")
    assert run(copy / "photos", out=moved).seen == []
    assert list(sources(moved).values()) == ["../copy/photos/caf\\xe9.png"]


def test_a_result_of_0_2_0_gives_way_to_its_input_and_is_not_doubled(run, tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/format2/results", tmp_path / "out")
    original, stored = blank(tmp_path / "ride.png"), out / "ride.relations.json"
    content = load(stored)["origin"]["content"]
    stored.write_text(
        stored.read_text().replace("/photos/ride.png", str(original)).replace(content, file_digest(original))
    )
    assert "Replaced 1 earlier result: made by an earlier release" in run(blank(tmp_path / "copy/ride.png")).err
    assert sources(out) == {"ride": "../copy/ride.png", "field": "/photos/field.mp4"}


def test_the_run_says_what_it_replaces_and_why(run, tmp_path):
    pictures = [paint(tmp_path / f"{shade}.png", shade) for shade in range(2)]
    assert "Replaced" not in run(*pictures).err
    assert "Replaced 2 earlier results: a change in the names." in run(*pictures, "--predicates", "ride").err
    paint(pictures[0], 2)
    moved = pictures[1].rename(tmp_path / "moved.png")
    said = run(pictures[0], moved, "--set", "per_pair=1").err
    assert "Replaced 1 earlier result: the file has changed." in said
    assert "Replaced 1 earlier result: a change in the names and the settings." in said
    assert mounts(tmp_path / "out") == {"0.png": "elephant", "moved.png": "bicycle"}


def test_other_given_boxes_are_named_as_the_reason(cli, tmp_path):
    picture = blank(tmp_path / "a.png")
    for label in ("horse", "zebra"):
        boxes = coco(tmp_path / "boxes.json", [({"file_name": "a.png"}, 2)], ("person", label))
        said = cli("detect", picture, "--detections", boxes, "-o", tmp_path / "out").err
    assert "a change in the given boxes." in said
    # A fault of the boxes is no reason to drop the result.
    coco(boxes, [({"file_name": "other.png"}, 2)])
    cli("detect", picture, "--detections", boxes, "-o", tmp_path / "out", status=2)
    assert mounts(tmp_path / "out") == {"a.png": "zebra"}
    assert not [path for path, content in contents(tmp_path / "out").items() if bytes(tmp_path) in content]


def test_redo_and_no_draw(run, tmp_path):
    inputs, out = (paint(tmp_path / "a.png", 1), clip(tmp_path / "b.mp4", [0, 0.1])), tmp_path / "out"
    assert "a.relations.jpg" not in run(*inputs, "--no-draw").out
    assert sorted(path.name for path in out.glob("*.relations.*")) == ["a.relations.json", "b.relations.json"]
    assert not list(out.rglob("*.mp4"))
    assert run(*inputs, "--no-draw").seen == []
    run(*inputs)
    assert (out / "a.relations.jpg").exists()
    assert (out / "b.relations.mp4").exists()
    assert run(inputs[0], "--no-draw").seen == []
    assert run(inputs[0], "--redo").seen == [1]
    assert sources(out) == {"a": "../a.png", "b": "../b.mp4"}


@pytest.mark.parametrize("cut_off", [False, True], ids=["no picture", "cut off"])
def test_an_input_that_breaks_loses_its_relations_and_stays_listed(cut_off, run, tmp_path):
    picture, other, out = paint(tmp_path / "a.png", 0), paint(tmp_path / "b.png", 1), tmp_path / "out"
    run(picture)
    picture.write_bytes(picture.read_bytes()[:200] if cut_off else b"no picture")
    printed = run(picture, status=2)
    assert "Replaced 1 earlier result: the file has changed, and has failed." in printed.err
    assert printed.out == ""
    assert "horse" not in (out / "relations.csv").read_text()
    run(other)
    assert mounts(out) == {"b.png": "bicycle"}
    assert "a.png: unreadable" in (out / "report.html").read_text()
    run(paint(picture, 2))
    assert "a.png: unreadable" not in (out / "report.html").read_text()


def test_a_run_in_which_every_input_fails_makes_no_report(run, tmp_path):
    printed = run(tmp_path / "missing.png", status=2)
    assert printed.out == ""
    assert "1 of 1 inputs failed" in printed.err
    assert not (tmp_path / "out/report.html").exists()
    run(paint(tmp_path / "a.png", 0))
    assert "missing.png" not in (tmp_path / "out/report.html").read_text()


def test_no_file_holds_an_absolute_path_and_the_search_prints_paths_that_open(run, tmp_path):
    photos, out = tmp_path / "my photos", tmp_path / "out"
    paint(photos / "a.png", 0)
    clip(photos / "b.mp4", [0, 0.1])
    (photos / "c.jpg").write_text("no picture")
    paint(tmp_path / "my frames/0.png", 0)
    (tmp_path / "my frames/1.png").write_text("no picture")
    run(photos / "a.png", photos / "b.mp4", photos / "c.jpg", tmp_path / "my frames", "--folders", "frames", status=2)
    assert [path for path, content in contents(out).items() if os.fsencode(tmp_path.name) in content] == []
    assert {row.source for row in jaxvrd.search(out, min_score=0)} == {str(photos / "a.png"), str(photos / "b.mp4")}


def test_a_deleted_result_leaves_nothing_behind(run, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    paint(photos / "a.png", 0)
    secrets = paint(photos / "secret.png", 2), clip(photos / "secret-film.mp4", [0, 0.1])
    run(photos)
    for path in (*secrets, *out.glob("secret*")):
        path.unlink()
    run(photos)
    left = contents(out)
    assert [path for path in left if "secret" in path.name] == []
    assert [path for path, content in left.items() if b"secret" in content or b'"elephant"' in content] == []


@pytest.mark.parametrize(
    "option",
    [("--predicates", "verbs.csv"), ("--classes", "lists/things.JSON"), ("--set", "predicates=./verbs")],
    ids=" ".join,
)
def test_a_missing_file_of_names_changes_nothing(option, run, tmp_path):
    picture = paint(tmp_path / "a.png", 0)
    run(picture)
    before = contents(tmp_path / "out")
    assert "no such file" in run(picture, *option, status=2).err
    assert contents(tmp_path / "out") == before


def test_names_with_dots_and_slashes_are_names():
    for name in ("St. Bernard", "tv/monitor", "t.v.", "no.1"):
        assert read_names(name) == [name]
    assert read_names("node.js,") == ["node.js"]
