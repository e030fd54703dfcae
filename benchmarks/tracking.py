"""MOTA of `jaxvrd track` on a MOTChallenge sequence, scored by motmetrics, and how it moves with the longest gap.

    python benchmarks/tracking.py SEQUENCE

SEQUENCE is a folder with det.txt and gt.txt. The baseline gives every detection an identity of its own.
"""

import tempfile
from pathlib import Path

import common
import motmetrics
import numpy as np

from jaxvrd.cli import main as jaxvrd
from jaxvrd.report.tables import print_table


def score(truth, tracks):
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for frame in np.union1d(truth[:, 0], tracks[:, 0]):
        wanted, found = truth[truth[:, 0] == frame], tracks[tracks[:, 0] == frame]
        distances = 1 - motmetrics.distances.boxiou(wanted[:, None, 2:6], found[None, :, 2:6])
        accumulator.update(wanted[:, 1], found[:, 1], np.where(distances > 0.5, np.nan, distances))
    mota, idf1, switches = (
        motmetrics.metrics.create().compute(accumulator, metrics=["mota", "idf1", "num_switches"]).iloc[0]
    )
    return [100 * float(mota), 100 * float(idf1), int(switches)]


def main():
    parser = common.parser(__doc__)
    parser.add_argument("sequence", type=Path)
    sequence = parser.parse_args().sequence
    truth, detections = (np.loadtxt(sequence / name, delimiter=",") for name in ("gt.txt", "det.txt"))
    detections[:, 1] = np.arange(len(detections))
    rows = [["no linking", *score(truth, detections)]]
    with tempfile.TemporaryDirectory() as folder:
        for settings in ([], ["--set", "gap=0.4"], ["--set", "gap=0.7"], ["--set", "gap=2"]):
            jaxvrd(["track", str(sequence / "det.txt"), "-o", f"{folder}/tracks.txt", *settings])
            rows.append(
                [" ".join(settings) or "defaults", *score(truth, np.loadtxt(f"{folder}/tracks.txt", delimiter=","))]
            )
    print_table(["", "MOTA", "IDF1", "switches"], rows)


if __name__ == "__main__":
    main()
