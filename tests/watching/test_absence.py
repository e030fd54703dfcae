"""`search --absent` and `--summary`, on the command line and in the report."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

import jaxvrd
from jaxvrd import Track, VideoRelation, VideoRelations
from jaxvrd.formats.results import Origin, write_result
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.overview import write_report
from tests.helpers import ROOT, blank
from tests.results.pages import chromium, photograph

NAMES = {"classes": ["person", "helmet", "boots"], "predicates": ["wear"]}
WEARER, BARE, TINY, HEADLESS, WAIST_UP = (
    [10, 40, 49, 169],
    [60, 40, 99, 169],
    [110, 40, 119, 69],
    [130, 0, 169, 99],
    [200, 120, 259, 239],
)
HELMET = [20, 40, 39, 54]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")

    def write(name, relations, looked_for=NAMES, **video):
        origin = Origin(name, name, size=(320, 240), looked_for=looked_for, **video)
        write_result(folder / f"{name}.relations.json", origin, relations)

    boxes = [WEARER, BARE, TINY, HEADLESS, WAIST_UP, HELMET]
    write("site.jpg", photograph(["person"] * 5 + ["helmet"], [(0, "wear", 5, 0.8), (1, "wear", 5, 0.002)], boxes))
    write("farm.jpg", photograph(["person", "horse"], [(0, "ride", 1, 0.9)]), {"classes": ["person"], "predicates": []})
    # The helmet is off from second 2 to 7 and from 12 to 15, and is missed for half a second at 9.
    frames = np.arange(200)
    tracks = {0: Track(0, "person", 0.9, frames, [WEARER] * 200), 1: Track(1, "helmet", 0.9, frames, [HELMET] * 200)}
    none = np.zeros((0, 4))
    spans = (0, 20), (70, 90), (95, 120), (150, 200)
    rows = [VideoRelation("person", "wear", "helmet", 0.7, *span, none, none, None, 0, 1) for span in spans]
    write(
        "yard.mp4", replace(VideoRelations.from_rows(rows, tracks), clock=np.arange(201) / 10), seconds=20, frames=200
    )
    return folder


def absent(folder, **names):
    rows = jaxvrd.search(folder, **{"predicate": "wearing", "object": "helmets"} | names, absent=True, absolute=False)
    return sorted((row.source, row.subject_id, row.begin_seconds, row.end_seconds) for row in rows)


def test_only_those_who_can_be_judged_lack_something(folder):
    assert absent(folder) == [("site.jpg", 1, None, None), ("site.jpg", 4, None, None), ("yard.mp4", 0, 2, 7)]
    assert [row[:2] for row in absent(folder, object="boots")] == [("site.jpg", 0), ("site.jpg", 1), ("yard.mp4", 0)]
    assert absent(folder, min_score=0.999) == []


def test_what_was_left_out_is_said_and_what_was_never_looked_for_is_refused(cli, folder):
    said = cli("search", folder, "--predicate", "wear", "--object", "helmet", "--absent")
    assert "1 of 3 results are left out" in said.err
    assert "2 of 6 subjects are too small, cut off or hidden" in said.err
    assert {row["object_id"] for row in csv.DictReader(said.out.splitlines())} == {""}
    for names in (["wear", "--object", "vest"], ["wear", "--object", "headgear"], ["hold"]):
        assert "has no result that looked for" in cli("search", folder, "--absent", "--predicate", *names, status=2).err
    assert "--predicate" in cli("search", folder, "--absent", status=2).err
    assert "--absent" in cli("search", folder, "--predicate", "not wearing", status=2).err


def test_a_result_that_was_filtered_says_nothing_about_absence(cli, tmp_path):
    finder = "--detector", "tests.outside.detector:find_riders", "--predicates", "ride"
    for name, least, status in (("whole", 0.001, 0), ("filtered", 0.5, 2)):
        cli("detect", blank(tmp_path / "a.png"), *finder, "--set", f"min_score={least}", "-o", tmp_path / name)
        cli("search", tmp_path / name, "--predicate", "ride", "--absent", status=status)


def test_a_summary_counts_subjects_and_seconds(cli, folder):
    def totals(*options):
        rows = csv.DictReader(cli("search", folder, "--predicate", "wear", "--summary", *options).out.splitlines())
        return [(row["subjects"], row["seconds"]) for row in rows]

    assert totals() == [("1", ""), ("1", "11.5")]
    assert totals("--absent", "--object", "helmet") == [("2", ""), ("1", "8.0")]


def test_a_stored_log_of_watch_opens(tmp_path):
    log = shutil.copytree(ROOT / "tests/stored/format3/watched", tmp_path / "watched")
    (ride,) = jaxvrd.search_summary(log)
    (bare,) = jaxvrd.search_summary(log, predicate="wear", object="helmet", absent=True)
    assert (ride[1:], bare[1:]) == (("person", "ride", "horse", 1, 3), ("person", "wear", "helmet", 1, 3))


def test_the_report_gives_the_same_answers(folder):
    results = ResultsFolder(folder)
    with results.adding():
        report = write_report(results)
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{report.as_uri()}#predicate=wear&object=helmet")
        page.wait_for_selector("#filters:not([inert])", state="attached")

        def table():
            return sorted(row.split("\t") for row in page.locator("#summary tr").all_inner_texts()[1:])

        page.check("[name=summary]")
        assert table() == [["site.jpg", "person wear helmet", "1", ""], ["yard.mp4", "person wear helmet", "1", "11.5"]]
        page.check("[name=absent]")
        assert [row[1:] for row in table()] == [["person not wear helmet", *rest] for rest in (["2", ""], ["1", "8.0"])]
        scores = page.evaluate("gallery.hits.flatMap(({file, rows}) => rows.map((row) => relationOf(file, row).units))")
        rows = jaxvrd.search(folder, predicate="wear", object="helmet", absent=True)
        assert sorted(scores) == sorted(round(10_000 * row.score) for row in rows)
        assert "2 subjects, too small" in page.inner_text("#advice")
        page.click(".card[title='yard.mp4']")
        assert "2.0\u20137.0 s" in page.inner_text("#relations")
        page.click("#close")
        page.fill("[name=object]", "boots")
        assert page.inner_text("#count") == "3 subjects in 2 of 3 files"
        page.fill("[name=object]", "vest")
        assert "No run here looked for" in page.inner_text("#advice")
        assert not errors
