"""Scores the default tracker and four peers on MOTChallenge sequences, and times them on the same detections.

    python benchmarks/tracking.py --data mot

The folder holds MOT17-half/ and DanceTrack/, each with a folder for every sequence (seqinfo.ini, det/det.txt and
gt/gt.txt). It needs the `trackers` package, which supplies the peers and HOTA. Every tracker runs at its defaults.
Speed is frames for each second of CPU time, after a warm-up, and leaves out reading, converting and scoring.
"""

import argparse
import configparser
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import supervision as sv
import trackers
from trackers.eval import evaluate_mot_sequences

from jaxvrd import Detections, FrameDetections, OnlineTracker
from jaxvrd.core.geometry import from_xywh, to_xywh

COLUMNS = (("MOT17-half", 1), ("DanceTrack", 1), ("MOT17-half", 6), ("DanceTrack", 6))  # a dataset and its stride
WARM_UP_FRAMES = 30


class Sequence(NamedTuple):
    name: str
    fps: float
    detections: list[np.ndarray]  # for each frame [N, 5]: x, y, w, h, score
    truth: np.ndarray  # the rows of gt.txt


class Run(NamedTuple):
    tracks: list[np.ndarray]  # for each frame [N, 5]: id, x, y, w, h
    seconds: float


def read_sequence(folder: Path, stride: int) -> Sequence:
    """Every `stride`-th frame from the first, numbered anew."""
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    rows = np.loadtxt(folder / "det" / "det.txt", delimiter=",")
    numbers = range(1, info.getint("Sequence", "seqLength") + 1, stride)
    detections = [rows[rows[:, 0] == number, 2:7] for number in numbers]
    truth = np.loadtxt(folder / "gt" / "gt.txt", delimiter=",")
    truth = truth[(truth[:, 0] - 1) % stride == 0]
    truth[:, 0] = (truth[:, 0] - 1) // stride + 1
    return Sequence(folder.name, info.getfloat("Sequence", "frameRate") / stride, detections, truth)


def run_ours(sequence: Sequence) -> Run:
    frames = [
        FrameDetections(
            index, index / sequence.fps, Detections(from_xywh(rows[:, :4]), ("person",) * len(rows), rows[:, 4])
        )
        for index, rows in enumerate(sequence.detections)
    ]
    start = time.process_time()
    results = [frame.detections for frame in OnlineTracker()(frames)]
    seconds = time.process_time() - start
    return Run([np.column_stack([result.ids, to_xywh(result.boxes)]) for result in results], seconds)


def run_peer(make_tracker: Callable[..., Any], sequence: Sequence) -> Run:
    frames = [
        sv.Detections(sv.xywh_to_xyxy(rows[:, :4]), confidence=rows[:, 4], class_id=np.zeros(len(rows), int))
        for rows in sequence.detections
    ]
    tracker = make_tracker(frame_rate=sequence.fps)
    start = time.process_time()
    results = [tracker.update(frame) for frame in frames]
    seconds = time.process_time() - start
    tracks = [np.column_stack([result.tracker_id, sv.xyxy_to_xywh(result.xyxy)]) for result in results]
    return Run([rows[rows[:, 0] >= 0] for rows in tracks], seconds)  # -1 marks a detection that has no track


PEERS = {
    "ByteTrack": partial(run_peer, trackers.ByteTrackTracker),
    "OC-SORT": partial(run_peer, trackers.OCSORTTracker),
    "C-BIoU": partial(run_peer, trackers.CBIoUTracker),
    "BoT-SORT": partial(run_peer, partial(trackers.BoTSORTTracker, enable_cmc=False)),  # its compensation needs pixels
}
TRACKERS: dict[str, Callable[[Sequence], Run]] = {"jaxvrd": run_ours, **PEERS}


def hota(sequences: list[Sequence], runs: list[Run]) -> float:
    with tempfile.TemporaryDirectory() as truths, tempfile.TemporaryDirectory() as results:
        for sequence, run in zip(sequences, runs, strict=True):
            rows = [
                (number, *row, 1, -1, -1, -1) for number, track in enumerate(run.tracks, 1) for row in track.tolist()
            ]
            np.savetxt(Path(truths, f"{sequence.name}.txt"), sequence.truth, "%g", ",")
            np.savetxt(Path(results, f"{sequence.name}.txt"), rows, "%g", ",")
        return 100 * evaluate_mot_sequences(truths, results, metrics=["HOTA"]).aggregate.HOTA.HOTA


def measure(sequences: list[Sequence]) -> tuple[dict[str, float], dict[str, float]]:
    """Each tracker's HOTA, and its frames a second."""
    for run in TRACKERS.values():
        run(sequences[0]._replace(detections=sequences[0].detections[:WARM_UP_FRAMES]))
    runs: dict[str, list[Run]] = {name: [] for name in TRACKERS}
    # The trackers take turns on each sequence, so that a change in the machine's load falls on all of them.
    for sequence in sequences:
        for name, run in TRACKERS.items():
            runs[name].append(run(sequence))
    frames = sum(len(sequence.detections) for sequence in sequences)
    scores = {name: hota(sequences, tracker_runs) for name, tracker_runs in runs.items()}
    speeds = {name: frames / sum(run.seconds for run in tracker_runs) for name, tracker_runs in runs.items()}
    return scores, speeds


def print_row(name: str, cells: Iterable[str]) -> None:
    print("| " + " | ".join([name, *cells]) + " |")


def print_header(title: str) -> None:
    print()
    print_row(title, (name if stride == 1 else f"{name}, 1 frame in {stride}" for name, stride in COLUMNS))
    print_row("---", ["---"] * len(COLUMNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder with MOT17-half/ and DanceTrack/")
    data = parser.parse_args().data

    results = []
    for dataset, stride in COLUMNS:
        sequences = [read_sequence(path.parent, stride) for path in sorted((data / dataset).glob("*/seqinfo.ini"))]
        if not sequences:
            parser.error(f"{data / dataset} holds no sequences.")
        results.append(measure(sequences))

    print_header("HOTA")
    for name in TRACKERS:
        print_row(name, (f"{scores[name]:.1f}" for scores, _ in results))
    print_header("Frames a second")
    for name in TRACKERS:
        print_row(name, (f"{speeds[name]:.0f}" for _, speeds in results))
    ratios = [speeds["jaxvrd"] / max(speeds[name] for name in PEERS) for _, speeds in results]
    print_row("jaxvrd over the fastest peer", (f"{ratio:.1f}" for ratio in ratios))


if __name__ == "__main__":
    main()
