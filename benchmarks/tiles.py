"""What tiles gain in large and in wide pictures, and how often an ordinary one gets any.

    python benchmarks/tiles.py --data DIR [--photographs 24]

Some of the photographs of DIR/vcoco-photos are pasted, at their own size, into the middle of a grey canvas. The ready
model was trained on them, so compare the figures only with each other.
"""

from dataclasses import replace
from pathlib import Path

import common
import numpy as np

from jaxvrd import RelationDetector
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.formats.images import read_image
from jaxvrd.metrics.actions import action_ap, judge
from jaxvrd.report.tables import print_table
from jaxvrd.vision.tiles import choose_tiles

CANVASES = {"As it is": (1, 1), "Six times as wide and as high": (6, 6), "Four times as wide": (1, 4)}
ENLARGED = 6  # times, to the size of a phone's photograph


def pasted(pixels, truth, factors):
    canvas = np.full((*np.multiply(pixels.shape[:2], factors), 3), 128, np.uint8)
    top, left = np.subtract(canvas.shape[:2], pixels.shape[:2]) // 2
    canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return canvas, replace(truth, boxes=truth.boxes + np.array([left, top, left, top]))


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--photographs", type=int, default=24)
    options = parser.parse_args()
    keep_compiled_code()
    dataset = open_photographs(options.data / "vcoco-photos")
    images = [image for split in dataset.splits.values() for image in split]

    tiled = 0
    for image in images:
        objects = dataset.all_boxes[image.name]
        shape = np.multiply(read_image(dataset.files[image.name]).shape, ENLARGED)
        tiled += bool(choose_tiles(shape, replace(objects, boxes=ENLARGED * objects.boxes), 4))
    print(f"Enlarged {ENLARGED} times, {tiled} of {len(images)} would get a tile, going by their annotated boxes.")

    detectors, rows = [RelationDetector(config={"tiles": 0}), RelationDetector()], []
    chosen = images[:: len(images) // options.photographs][: options.photographs]
    for title, factors in CANVASES.items():
        truths, found = [], []
        for image in chosen:
            canvas, truth = pasted(read_image(dataset.files[image.name]), image.relations(dataset.vocabulary), factors)
            truths.append(truth)
            found.append([detector(canvas) for detector in detectors])
        rows.append([title, *(action_ap(judge(truths, relations)) for relations in zip(*found, strict=True))])
    print_table(["canvas", "action AP without tiles", "with tiles"], rows)


if __name__ == "__main__":
    main()
