"""A results folder that grows, and its search."""

import csv
import io
import re
import shutil
import time

import numpy as np
import pytest

import jaxvrd
from jaxvrd.results.folder import ResultsFolder
from tests.helpers import MOUNT, RIDER, ROOT, blank, clip, coco, load, start

FINDER = "--detector", "tests.outside.detector:find_riders"


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name not in ("lock", "index.sqlite")
    }


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def detect(cli, tmp_path):
    return lambda *arguments, **options: cli("detect", *arguments, *FINDER, "-o", tmp_path / "out", **options)


def test_a_run_adds_and_does_again_only_what_changed(detect, tmp_path, monkeypatch):
    first, second, out = blank(tmp_path / "a.png"), blank(tmp_path / "b.png", colour="blue"), tmp_path / "out"
    detect(first)
    monkeypatch.chdir(tmp_path)
    assert detect("a.png", "b.png").out.splitlines()[0] == "b.png"
    assert {row["source"] for row in table(out / "relations.csv")} == {"../a.png", "../b.png"}
    before = files(out)
    assert "2 of 2 inputs were done already" in detect(first, second).err and files(out) == before

    blank(first, colour="red")
    (out / "b.relations.jpg").unlink()
    assert "already" not in detect(first, second).err
    monkeypatch.setenv("JAXVRD_PRECISION", "bfloat16")
    assert "already" not in detect(first).err
    assert "already" not in detect(first, "--set", "top=1").err
    assert len(load(out / "a.relations.json")["results"]["a.png"]) == 1
    (tmp_path / "moved").mkdir()
    detect(first.rename(tmp_path / "moved/a.png"))
    assert files(out).keys() == before.keys()


def test_a_faint_relation_is_not_printed_as_zero(cli, tmp_path):
    (finder := tmp_path / "faint.py").write_text(
        "from jaxvrd import Detections\n"
        "boxes = [[130, 30, 189, 169], [70, 100, 269, 229]]\n"
        "find = lambda images: [Detections(boxes, ['person', 'horse'], [0.06, 0.06])]\n"
    )
    printed = cli("detect", blank(tmp_path / "a.png"), "--detector", f"{finder}:find", "-o", tmp_path / "out").out
    assert 0 < float(printed.splitlines()[1].split()[0]) < 0.005


def test_one_name_in_two_runs_shares_no_result_and_no_key(detect, tmp_path):
    for shade, name in enumerate(("x/a.png", "y/a.png", "z/A.png", "z/a.jpg")):
        detect(blank(tmp_path / name, colour=(shade, 0, 0)))
    for folder in "xy":
        detect(clip(tmp_path / folder / "a.mp4", np.arange(10) / 10))
    results = [load(path) for path in (tmp_path / "out").glob("*.json")]
    assert sorted(key for result in results for key in result["results"]) == [
        "A.png",
        "a",
        "a-2",
        "a-2.png",
        "a.jpg",
        "a.png",
    ]
    for result in results:
        ((key, relations),) = result["results"].items()
        labels = {row["id"]: row["label"] for row in result["objects"][key]}
        assert (tmp_path / "out" / result["source"]).is_file()
        assert labels[relations[0]["subject_id"]] == relations[0]["triplet"][0]


def test_nobody_elses_file_is_replaced(detect, cli, tmp_path):
    out = tmp_path / "out"
    theirs = [blank(out / "a.relations.jpg"), out / "report.html", out / "b.relations.json", out / "tasks.json"]
    for path in theirs[1:]:
        path.write_text("mine")
    before, inputs = files(out), [blank(out / "a.png"), blank(out / "b.png")]
    assert "report-2.html" in detect(*inputs).out
    with (out / "relations.csv").open("a") as file:
        file.write("my note\n")
    assert "relations-2.csv" in detect(out).out and "my note" in (out / "relations.csv").read_text()
    assert "Name another file" in detect(out, "--label-studio", out / "tasks.json", status=2).err
    assert before.items() <= files(out).items() and not (out / "report-3.html").exists()
    (out / "report-2.html").write_text((out / "report-2.html").read_text() + "my note")
    assert "report-3.html" in detect(out).out
    assert len(table(out / "relations-2.csv")) == len(jaxvrd.search(out, min_score=0))
    with ResultsFolder(out).adding():
        assert "another jaxvrd detect" in detect(out, status=2).err


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_folder(tmp_path):
    for number in range(40):
        blank(tmp_path / f"in/{number}-{'x' * number}.png", colour=(number, 0, 0))

    def run(name):
        return start("detect", tmp_path / "in", *FINDER, "--set", "crops=0", "-o", tmp_path / name)

    whole, broken = run("whole"), run("broken")
    while len(list(tmp_path.glob("broken/*.json"))) < 10 and broken.poll() is None:
        time.sleep(0.002)
    broken.kill()
    broken.communicate()
    assert not (tmp_path / "broken/report.html").exists()
    (tmp_path / "broken/.0123456789ab.partial").write_text("half a file")
    assert "were done already" in run("broken").communicate()[1]
    whole.communicate()
    assert files(tmp_path / "broken") == files(tmp_path / "whole")


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/stored/*/results")), ids=lambda path: path.parent.name)
def test_a_stored_folder_is_added_to(stored, detect, tmp_path):
    out = shutil.copytree(stored, tmp_path / "out")
    before, rows = files(out), jaxvrd.search(out, min_score=0)
    detect(blank(tmp_path / "ride.png", colour="red"))
    after = files(out)
    # The stored failure goes, since its input is not there.
    changed = {str(path) for path in before if after.get(path) != before[path] and path.parent.name != "failures"}
    assert changed <= {"report.html", "relations.csv", ".jaxvrd/written.json"} and not list(out.glob("report-*"))
    assert {row.begin_seconds for row in rows} == {None, 0} and set(rows) < set(jaxvrd.search(out, min_score=0))
    page = (out / "report.html").read_text()
    assert len(re.findall(r'"name":"[^"]*ride\.png"', page)) == 2
    assert re.search(r'"name":"[^"]*field', page)
    assert load(out / "ride-2.relations.json")["origin"]["key"] == "ride-2.png"


def test_search_by_synonym_and_kind(cli, tmp_path):
    for number, label in enumerate(["horse", "Bike", "hot dog", "=1+1"]):
        boxes = coco(tmp_path / "boxes.json", [({"file_name": f"é{number}.png"}, 2)], ("woman", label))
        cli("detect", blank(tmp_path / f"é{number}.png"), "--detections", boxes, "-o", tmp_path / "out")

    def objects(**names):
        return {row.object for row in jaxvrd.search(tmp_path / "out", "person", min_score=0, **names)}

    assert objects(object="Animals") == {"horse"} and objects(object="bicycle") == objects(object="vehicle") == {"Bike"}
    assert objects(object="food") == {"hot dog"} and not objects(object="dog")
    assert objects(predicate="beside") == objects(predicate="next to") and "horse" in objects(predicate="riding")
    ridden = jaxvrd.search(tmp_path / "out", "horse", "ridden by", "human", 0)
    assert ridden == jaxvrd.search(tmp_path / "out", "woman", "ride", "horse", 0) != []
    assert "search --absent" in cli("search", tmp_path / "out", "--predicate", "not riding", status=2).err

    printed = list(csv.DictReader(io.StringIO(cli("search", tmp_path / "out", "--min-score", "0").out)))
    listed = [row | {"source": str(tmp_path / row["source"][3:])} for row in table(tmp_path / "out/relations.csv")]
    assert printed == sorted(listed, key=lambda row: -float(row["score"]))
    assert {row["object"] for row in printed} == {"woman", "horse", "Bike", "hot dog", "'=1+1"}
    assert (tmp_path / "out/relations.csv").read_bytes().startswith(b"\xef\xbb\xbfsource,subject_id,subject,predicate,")
    assert "Lower --min-score" in cli("search", tmp_path / "out", "--object", "horse", "--min-score", "1").err
    assert "at any score" in cli("search", tmp_path / "out", "--object", "piano").err
    assert "holds no results" in cli("search", tmp_path, status=2).err


def test_pictures_reach_the_detector_in_batches_and_a_bad_one_fails_alone(cli, tmp_path, monkeypatch):
    batches = []

    def find(images):
        batches.append(len(images))
        if any(len(image) == 100 for image in images):
            raise jaxvrd.InputError("too small")
        return [jaxvrd.Detections([RIDER, MOUNT], ["person", "horse"])] * len(images)

    monkeypatch.setattr("tests.outside.detector.find_riders", find)
    monkeypatch.setattr("jaxvrd.results.batch.batch_size", lambda: 3)
    monkeypatch.setattr("jaxvrd.inference.pictures.batch_size", lambda: 3)
    paths = [blank(tmp_path / f"{index}.png", (321, 100 if index == 4 else 241 + index)) for index in range(5)]
    printed = cli("detect", *paths, *FINDER, "-o", tmp_path / "out", status=2)
    assert batches == [3, 2, 1, 1] and "4.png: too small" in printed.err
    assert sorted(path.name[0] for path in (tmp_path / "out").glob("*.json")) == ["0", "1", "2", "3"]
