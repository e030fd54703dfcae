import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from jaxvrd import GreedyConfig, MHAConfig, plot_timeline, plot_trees
from jaxvrd.core.records import Track, VideoAnnotation, Vocabulary
from jaxvrd.datasets.splits import part_of
from jaxvrd.formats.segments import write_segments
from jaxvrd.formats.vidvrd import write_annotation
from jaxvrd.tasks.study import read_study
from jaxvrd.tasks.sweep import GOAL, sweep
from tests.helpers import OBJECTS, PREDICATES, load, observations, random_video, tube


def annotation(name):
    tracks = tuple(
        Track(tid, OBJECTS[tid], 1.0, np.arange(90), np.tile(tube(30 + 200 * tid), (3, 1))) for tid in (0, 1)
    )
    return VideoAnnotation(name, 90, tracks, PREDICATES[:2], np.array([[0, 1]] * 2), np.array([[0, 90], [15, 60]]))


def write_study(folder):
    videos = {f"v{seed}": observations(random_video(seed, length=5, crowd=8)) for seed in range(30)}
    write_segments(folder / "segments.npz", videos, "train")
    for name in (*videos, "unobserved"):
        write_annotation(folder / f"data/train/{name}.json", annotation(name))
    return folder / "segments.npz", "--data", folder / "data"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "grid"),
    [
        ("mha", ["gate=0.4,0.6,0.7", "alpha=0.5,0.8"]),
        ("greedy", ["gate=0.3,0.8", "pool=max,sum"]),
        ("entity", ["gate=0.3,0.9"]),
    ],
)
def test_each_row_equals_a_single_run(method, grid, cli, metrics, tmp_path):
    segments, *data = write_study(tmp_path)
    printed = cli("sweep", segments, *data, "--method", method, "--grid", *grid, "-o", tmp_path / "sweep").out
    rows, keys = (
        list(csv.DictReader((tmp_path / "sweep/sweep.csv").read_text().splitlines())),
        [axis.partition("=")[0] for axis in grid],
    )
    assert len({row["detection/mAP"] for row in rows}) == len(rows) > 1
    for row in rows:
        cli(
            "associate",
            segments,
            "--method",
            method,
            "--set",
            *(f"{key}={row[key]}" for key in keys),
            "-o",
            tmp_path / "single.json",
        )
        single = metrics("--predictions", tmp_path / "single.json", "--dataset", "vidvrd", *data, "--split", "train")
        assert {key: float(row[key]) for key in single} == pytest.approx(single)
    best = max(rows, key=lambda row: float(row["detection/mAP"]))
    assert (
        " ".join(f"--set {key}={best[key]}" for key in keys)
        == (tmp_path / "sweep/best.txt").read_text().strip()
        in printed
    )
    assert Image.open(tmp_path / "sweep/sweep.png").width > 300


def test_cross_fitting_scores_each_half_with_the_others_choice(cli, tmp_path):
    segments, *data = write_study(tmp_path)
    grid = "--method", "greedy", "--grid", "gate=0.3,0.5,0.8", "pool=max,sum", "--split", "train"
    result = cli("sweep", segments, *data, *grid, "--cross-fit", "-o", tmp_path / "sweep")
    assert "cross-fitted" in result.out and "chunks" not in result.err
    videos, truth = read_study(str(segments), data[1], "train")
    configs = [GreedyConfig(gate, pool) for gate in (0.3, 0.5, 0.8) for pool in ("max", "sum")]
    halves = [{name: relations for name, relations in truth.items() if part_of(name, 2) == half} for half in (0, 1)]
    scores = [[point.metrics[GOAL] for point in sweep(videos, half, configs)] for half in halves]
    wanted = np.average([scores[half][np.argmax(scores[1 - half])] for half in (0, 1)], weights=list(map(len, halves)))
    assert load(tmp_path / "sweep/cross_fit.json")["metrics"][GOAL] == pytest.approx(wanted)


def test_a_split_that_is_labelled_in_chunks_is_pointed_out(cli, tmp_path):
    study = write_study(tmp_path)
    for file in (tmp_path / "data/train").iterdir():
        write_annotation(file, replace(annotation(file.stem), durations=np.array([[0, 30], [45, 75]])))
    assert "only in chunks" in cli("sweep", *study, "--method", "greedy", "--grid", "gate=0.3", "-o", tmp_path).err


def test_a_huge_grid_is_refused_before_any_file_is_read(cli, tmp_path):
    values = ",".join(str(step / 100) for step in range(100))
    grid = (f"{key}={values}" for key in ("alpha", "beta", "gate"))
    assert (
        "1,000,000 grid points"
        in cli("sweep", "none.npz", "--data", "none", "--method", "mha", "--grid", *grid, "-o", tmp_path, status=2).err
    )


def test_associate_never_writes_over_its_input(cli, tmp_path):
    segments = write_study(tmp_path)[0]
    assert "would be overwritten" in cli("associate", "--set", "gate=0.4", segments, "-o", segments, status=2).err


@pytest.mark.slow
def test_pictures(cli, tmp_path):
    pictures = "--plot-trees", tmp_path / "trees.png", "--plot-timeline", tmp_path / "timeline.svg", "--video", "v3"
    cli("associate", *write_study(tmp_path), "--method", "mha", "-o", tmp_path / "out.json", *pictures)
    assert Image.open(tmp_path / "trees.png").width > 300 and "ground truth" in (tmp_path / "timeline.svg").read_text()
    lines = [
        line
        for axes in plot_trees(observations(random_video(3, length=5, crowd=8)), MHAConfig()).axes
        for line in axes.lines
    ]
    assert {(line.get_marker(), line.get_markerfacecolor() == "white") for line in lines} >= {
        ("o", False),
        ("o", True),
        ("x", False),
    }
    truth = annotation("v").relations(Vocabulary(("person", "dog"), ("left", "chase")))
    assert sorted((bar.get_x(), bar.get_width()) for bar in plot_timeline(truth[:1], truth).axes[0].patches) == [
        (0, 90),
        (0, 90),
        (15, 45),
    ]
