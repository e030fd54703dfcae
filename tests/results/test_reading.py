"""A results folder's files read back as they were written, and damage costs only the result that it touches."""

import json
import shutil
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxvrd import Detections, search
from jaxvrd.core.records import ImageRelations, Vocabulary
from jaxvrd.formats.results import Origin, read_origin, read_summary, write_result
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.overview import write_report, write_table
from tests.helpers import ROOT, load
from tests.media import damaged

TEXT = st.text(min_size=1, max_size=6).filter(str.strip)
WRONG = st.sampled_from([None, "", "a", -1, 0.5, 1e300, 10**19, True, [], [None], [[]], [1, 2, 3], {}, {"a": 1}])


@given(TEXT, TEXT, st.sampled_from(["ride", "in front of"]), st.lists(st.integers(2, 999), min_size=4, max_size=4))
def test_a_written_result_reads_back_the_same(tmp_path_factory, key, label, predicate, corners):
    path = tmp_path_factory.getbasetemp() / "written.relations.json"
    boxes = np.tile(np.reshape(corners, (2, 2)), 2) + np.array([0, 0, 9.5, 20])
    objects, vocabulary = (
        Detections(boxes, ["the rider", label], [0.5, 1]),
        Vocabulary(("the rider", label), (predicate,)),
    )
    relations = ImageRelations(
        vocabulary, np.array([[0, 0, 1]]), np.array([0.25]), boxes[None], np.array([[0, 1]]), objects
    )
    origin = Origin(key, f"../{key}", "content", "all", (640, 480), senses={label: "horse.n.01"}, parts={"names": "a"})
    write_result(path, origin, relations)
    summary = read_summary(path)
    (found,) = summary.relations
    assert read_origin(path) == summary.origin == origin
    assert (found.predicate, found.object.label, found.score) == (predicate, label, 0.25)
    assert found.boxes() == boxes.ravel().tolist()


@st.composite
def edited(draw, path):
    """The JSON, with one value at any depth replaced."""
    content, keys = load(path), []
    while isinstance(value := reduce(getitem, keys, content), list | dict) and value:
        keys.append(draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))))
        if not draw(st.integers(0, 5)):
            break
    reduce(getitem, keys[:-1], content)[keys[-1]] = draw(WRONG)
    return json.dumps(content).encode()


@pytest.mark.parametrize(
    "name",
    [
        "1/results/field.relations.json",
        "2/results/field.relations.json",
        "2/results/ride.relations.json",
        "2/results/.jaxvrd/written.json",
        "3/results/ride.relations.json",
    ],
)
@settings(max_examples=25)
@given(st.data())
def test_a_damaged_file_leaves_the_others_in_the_report(tmp_path_factory, name, data):
    stored, folder = ROOT / f"tests/stored/format{name}", tmp_path_factory.mktemp("results")
    shutil.copy(ROOT / "tests/stored/format1/results/ride.relations.json", folder / "whole.relations.json")
    target = folder / name.partition("results/")[2]
    target.parent.mkdir(exist_ok=True)
    target.write_bytes(data.draw(damaged(stored.read_bytes()) | edited(stored)))
    results = ResultsFolder(folder)
    with results.adding():
        write_report(results)
        table = write_table(results).path
    whole = len(read_summary(folder / "whole.relations.json").relations)
    assert search(folder, "person", min_score=0)
    assert len(table.read_text().splitlines()) > whole
