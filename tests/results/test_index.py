"""The index under a results folder, and the report and the table of a large one."""

import csv
import errno
import json
import os
import shutil
import sqlite3

import pytest

import jaxvrd
from jaxvrd.core.errors import describe
from jaxvrd.formats import digests, images
from jaxvrd.results import indexing, overview
from jaxvrd.results.database import Database
from tests.helpers import load
from tests.results.painted import paint


@pytest.fixture
def out(run, tmp_path):
    run(*(paint(tmp_path / f"{shade}.png", shade) for shade in range(7)))
    return tmp_path / "out"


@pytest.fixture
def parsed(monkeypatch):
    """The names of the JSON files that are read in full."""
    names, read = [], indexing.read_summary

    def noting(path):
        names.append(path.name)
        return read(path)

    monkeypatch.setattr(indexing, "read_summary", noting)
    monkeypatch.setattr(overview, "read_summary", noting)
    return names


def table(out):
    with (out / "relations.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_only_new_results_are_read(out, run, parsed, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert jaxvrd.search(copy) == jaxvrd.search(out)
    run(paint(tmp_path / "new.png", 9))
    assert set(parsed) == {"new.relations.json"}


def test_an_input_is_read_again_only_if_it_was_written_to(out, run, tmp_path, monkeypatch):
    read, file_digest = [], images.file_digest
    monkeypatch.setattr(images, "file_digest", lambda path: read.append(path.name) or file_digest(path))
    inputs = [paint(tmp_path / "a.bmp", 10), paint(tmp_path / "b.bmp", 11)]
    for seconds, names in ((1000, ["a.bmp", "b.bmp"]), (0, ["a.bmp", "b.bmp"]), (0, [])):
        monkeypatch.setattr(digests, "_SETTLED_SECONDS", seconds)
        read.clear()
        run(*inputs)
        assert read == names
    before = inputs[1].stat()
    os.utime(paint(inputs[1], 12), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(*inputs).seen == [12]
    assert read == ["b.bmp"]


def test_it_follows_json_files_that_are_edited_removed_or_brought(out):
    edited = out / "0.relations.json"
    edited.write_text(json.dumps(load(edited)).replace("horse", "camel"))
    (out / "1.relations.json").unlink()
    shutil.copy(out / "2.relations.json", out / "brought.relations.json")
    found = [row.object for row in jaxvrd.search(out, "person", "ride", min_score=0)]
    assert sorted(found) == ["bicycle", "camel", "elephant", "elephant", "elephant", "horse", "horse"]


def _set_version(file):
    with sqlite3.connect(file) as connection:
        connection.executescript("DROP TABLE relations; PRAGMA user_version = 99;")
    connection.close()


DAMAGE = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "no database": lambda file: file.write_bytes(b"no database" * 100),
    "cut off": lambda file: file.write_bytes(file.read_bytes()[:20_000]),
    "later pages": lambda file: file.write_bytes(file.read_bytes()[:32_768].ljust(file.stat().st_size, b"\0")),
    "another version": _set_version,
}


def test_it_is_made_again(out, run, tmp_path):
    rows, index = jaxvrd.search(out, min_score=0), out / ".jaxvrd/index.sqlite"
    for name, damage in DAMAGE.items():
        damage(index)
        assert jaxvrd.search(out, min_score=0) == rows, name
        damage(index)
        assert run(tmp_path / "0.png").seen == [], name
        assert len(table(out)) == len(rows), name


def test_a_folder_that_cannot_hold_an_index_is_searched_all_the_same(out):
    rows = jaxvrd.search(out, min_score=0)
    shutil.rmtree(out / ".jaxvrd")
    (out / ".jaxvrd").touch()  # permissions would not stop root
    assert jaxvrd.search(out, min_score=0) == rows


def test_a_full_disk_is_named_with_its_remedy(tmp_path):
    database = Database(tmp_path / "index.sqlite", "CREATE TABLE blobs (content);", 1, lambda connection: None)
    too_much = "PRAGMA max_page_count = 2; INSERT INTO blobs VALUES (zeroblob(100000));"
    with pytest.raises(OSError, match=r"index\.sqlite") as raised:
        database.run(lambda connection: connection.executescript(too_much))
    assert "Free some space" in describe(raised.value)[0]


def test_a_failing_disk_stops_a_search_and_a_forbidden_file_is_left_out(out, monkeypatch):
    def fail_with(number):
        def fail(path):
            raise OSError(number, os.strerror(number), str(path))

        monkeypatch.setattr(indexing, "file_digest", fail)

    rows = jaxvrd.search(out, min_score=0)
    os.utime(out / "0.relations.json", (1, 1))
    fail_with(errno.EIO)
    with pytest.raises(OSError, match=r"0\.relations\.json"):
        jaxvrd.search(out, min_score=0)
    fail_with(errno.EACCES)
    assert jaxvrd.search(out, min_score=0) == [row for row in rows if not row.source.endswith("0.png")]


def test_a_score_is_compared_as_it_is_printed(out):
    result = load(out / "0.relations.json")
    for relation, score in zip(result["results"]["0.png"], (0.99996, 0.99994), strict=False):
        relation["score"] = score
    (out / "0.relations.json").write_text(json.dumps(result))
    assert [row.score for row in jaxvrd.search(out, min_score=1)] == [1]


def test_an_object_has_its_id_in_the_table_and_the_printout(run, tmp_path):
    printed = run(paint(tmp_path / "a.png", 0)).out
    objects = load(tmp_path / "out/a.relations.json")["objects"]["a.png"]
    labels = {str(item["id"]): item["label"] for item in objects}
    rows = table(tmp_path / "out")
    assert {(row[f"{role}_id"], row[role]) for row in rows for role in ("subject", "object")} == labels.items()
    texts = ["{subject} #{subject_id} {predicate} {object} #{object_id}".format(**row) for row in rows]
    assert printed.splitlines()[1].split(maxsplit=1)[1] in texts


def test_a_large_table_keeps_the_likely_rows_and_says_where_the_rest_is(out, run, tmp_path, monkeypatch):
    scores = [row.score for row in jaxvrd.search(out, min_score=0)]
    likely = [score for score in scores if score >= 0.3]
    assert 4 < len(likely) < len(scores)
    monkeypatch.setattr(overview, "WHOLE_TABLE_ROWS", len(scores) - 1)
    for most, kept in ((len(likely), likely), (4, likely[:4])):
        monkeypatch.setattr(overview, "MAX_ROWS", most)
        said = run(tmp_path / "0.png").err
        assert sorted((float(row["score"]) for row in table(out)), reverse=True) == kept
        assert f"The other {len(scores) - len(kept)} are in the JSON files" in said
        assert f"jaxvrd search {out} --min-score 0" in said


def test_a_large_report_rewrites_only_the_scripts_that_change(out, run, tmp_path, monkeypatch):
    def scripts():
        return {path.name: path.read_text() for path in out.glob("report_files/*.js")}

    monkeypatch.setattr(overview, "GROUP_SIZE", 3)
    run(tmp_path / "0.png")
    before = scripts()
    (out / "3.relations.json").unlink()
    run(tmp_path / "0.png")
    after = scripts()
    assert (len(before), len(after), len(before.keys() & after.keys())) == (3, 3, 2)
    assert all(name in (out / "report.html").read_text() for name in after)
    assert ["".join(after.values()).count(f"../{shade}.png") for shade in range(7)] == [1, 1, 1, 0, 1, 1, 1]
