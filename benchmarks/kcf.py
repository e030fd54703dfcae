"""KCF beside linear interpolation, by mean IoU with DETR's own boxes in skipped frames.

    python benchmarks/kcf.py VIDEO... [--seconds 25]

DETR runs at 3 frames a second, and on one skipped frame in each gap, whose place in the gap cycles. A class counts in
a gap if it has equally many confident boxes in those three frames. The time is KCF's, warm, for each skipped frame.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from jaxvrd import Detections, FrameDetections, load_detector
from jaxvrd.core.geometry import iou
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.carry import BoxCarrier
from jaxvrd.report.tables import print_table

RATE, MIN_SCORE = 3, 0.7


def gaps(path, seconds):
    """The frames from each detected frame to the next, where any are skipped."""
    gap = []
    for frame in VideoSource(path).frames():
        if frame.second > seconds:
            return
        gap.append(frame)
        if int(frame.second * RATE + 1e-6) > int(gap[0].second * RATE + 1e-6):
            if len(gap) > 2:
                yield gap
            gap = [frame]


def matched(found):
    """The boxes [3, N, 4] of the same objects in the first, the skipped and the last frame."""
    objects = [np.zeros((3, 0, 4))]
    for label in sorted(set(found[0].labels)):
        first, middle, last = (each.boxes[[name == label for name in each.labels]] for each in found)
        if len(first) == len(middle) == len(last):
            last = last[linear_sum_assignment(distances(first, last))[1]]
            middle = middle[linear_sum_assignment(distances(first, middle) + distances(last, middle))[1]]
            objects.append(np.stack([first, middle, last]))
    return np.concatenate(objects, 1)


def distances(a, b):
    return np.abs(a[:, None] - b).sum(-1)


def carry(gap, first, last):
    """The boxes [frames, N, 4] that `detect` gives these objects."""
    carrier, boxes, ids = BoxCarrier(), np.linspace(first, last, len(gap)), range(len(first))
    list(carrier.keeping(gap))
    for frame, end_boxes in ((gap[0], first), (gap[-1], last)):
        moved = carrier.between(
            FrameDetections(*frame[:2], Detections(end_boxes, ["object"] * len(end_boxes), ids=list(ids)))
        )
    for identity, trajectory in moved.items():
        boxes[1:-1, identity] = trajectory
    return boxes


def measure(path, seconds, detect):
    """Each compared box's IoU by interpolation and by KCF, and each gap's milliseconds a skipped frame."""
    plain, carried, times = [], [], []
    for number, gap in enumerate(gaps(path, seconds)):
        skipped = 1 + number % (len(gap) - 2)
        boxes = matched([detect(gap[place]) for place in (0, skipped, -1)])
        if not boxes.size:
            continue
        first, truth, last = boxes
        carry(gap, first, last)  # compiles
        start = time.perf_counter()
        result = carry(gap, first, last)
        times.append(1000 * (time.perf_counter() - start) / (len(gap) - 2))
        plain.extend(iou(np.linspace(first, last, len(gap))[skipped], truth))
        carried.extend(iou(result[skipped], truth))
    return plain, carried, times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=25, help="how much of each video to use")
    options = parser.parse_args()
    detector = load_detector("detr", size=448)
    rows = []
    for path in options.videos:
        results = measure(path, options.seconds, lambda frame: detector.detect([frame.image()], MIN_SCORE)[0])
        rows.append([path.name, len(results[0]), *(f"{np.mean(values):.3f}" for values in results)])
    print_table(["Clip", "Boxes", "IoU, interpolation", "IoU, KCF", "ms a frame"], rows)


if __name__ == "__main__":
    main()
