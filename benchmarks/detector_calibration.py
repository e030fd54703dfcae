"""Fits the default detector's calibration, which ships as jaxvrd/data/calibration.json.

    python benchmarks/detector_calibration.py --data DIR -o FILE

DIR holds vcoco-photos, whose boxes.json has all of COCO's objects, and vrd-photos.
"""

from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from jaxvrd import Detections, load_detector
from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import iou
from jaxvrd.core.logistic import fit_logistic
from jaxvrd.core.records import Labeller
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.formats.files import write_json
from jaxvrd.formats.images import read_image
from jaxvrd.knowledge.spellings import usual_class
from jaxvrd.metrics.matching import MISSED, match
from jaxvrd.vision.named import Calibration

FREE, CLASS_SPREAD = 3.0, 0.7  # of the priors on a weight, and on a class's offset


class Verdicts(NamedTuple):
    """One network's candidates in one photograph."""

    photograph: str
    network: str  # detr, or OWL-ViT on coco or on vrd
    features: np.ndarray
    classes: np.ndarray
    right: np.ndarray  # whether each is the best one on an annotated box of its class


def judge(candidates, names, truth: Detections):
    boxes, classes, features = take(candidates, np.argsort(-candidates.features[:, 0]))
    ranks, rows = np.nonzero(classes[:, None] == Labeller(names).number(truth.labels))
    taken = match(ranks, rows, iou(boxes[ranks], truth.boxes[rows]), len(truth))
    usual = np.array(list(map(usual_class, names)))
    return features, usual[classes], np.isin(np.arange(len(boxes)), taken[taken != MISSED])


def gather(data: Path) -> list[Verdicts]:
    """OWL-ViT is judged on COCO's classes but `person`, and on those of VRD's that DETR lacks."""
    verdicts = []
    for name in ("vcoco-photos", "vrd-photos"):
        dataset = open_photographs(data / name)
        names, coco = dataset.vocabulary.objects, name == "vcoco-photos"
        detector = load_detector("detr+owlvit", classes=names)
        judged = np.array(names) != "person" if coco else ~detector.queries.known_to_detr
        for image in (image for split in dataset.splits.values() for image in split):
            pixels = read_image(dataset.files[image.name])
            truth = dataset.all_boxes[image.name] if coco else image.detections(dataset.vocabulary)
            (seen,) = detector.sightings([pixels])
            proposed = detector.proposed(seen)
            proposed = take(proposed, judged[proposed.classes])
            verdicts.append(Verdicts(image.name, "coco" if coco else "vrd", *judge(proposed, names, truth)))
            if coco:
                confirmed = detector.confirmed(detector.known([pixels])[0], seen)
                verdicts.append(Verdicts(image.name, "detr", *judge(confirmed, names, truth)))
    return verdicts


def fit(verdicts: list[Verdicts]) -> Calibration:
    """VRD boxes few of its objects, so it has a bias of its own, which is then dropped."""

    def joined(*networks):
        parts = [(*each[2:], np.full(len(each.right), each.network)) for each in verdicts if each.network in networks]
        return map(np.concatenate, zip(*parts, strict=True))

    features, _, right, _ = joined("detr")
    detr = fit_logistic(features, right, np.zeros(3), np.full(3, FREE))
    features, classes, right, sources = joined("coco", "vrd")
    names = np.unique(classes)
    features = np.column_stack([features, sources == "vrd", classes[:, None] == names])
    spread = np.array([FREE] * 6 + [CLASS_SPREAD] * len(names))
    weights = fit_logistic(features, right, np.zeros(len(spread)), spread).round(2).tolist()
    return Calibration(detr.round(2).tolist(), weights[:5], dict(zip(names.tolist(), weights[6:], strict=True)))


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("-o", "--output", required=True, type=Path)
    options = parser.parse_args()
    write_json(options.output, fit(gather(options.data))._asdict(), indent=True)


if __name__ == "__main__":
    main()
