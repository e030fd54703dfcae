"""Fits the default detector's calibration, which ships as jaxvrd/data/calibration.json.

    python benchmarks/detector_calibration.py --data DIR -o FILE

DIR holds site and vcoco-photos, whose boxes.json have all the objects of their classes, and vrd-photos.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from jaxvrd import Detections, load_detector
from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import iou
from jaxvrd.core.logistic import fit_logistic
from jaxvrd.core.records import Labeller
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.files import PACKAGE_DATA, read_json, write_json
from jaxvrd.formats.images import read_image
from jaxvrd.metrics.matching import MISSED, match
from jaxvrd.vision.cache import CachedPatches
from jaxvrd.vision.calibration import Calibration, Weights, detr_features
from jaxvrd.vision.patches import patches_of
from jaxvrd.vision.sightings import Candidates, find_candidates, fused_boxes, gather_evidence
from jaxvrd.vision.siglip.weights import SiglipEncoder

SPREAD = 3.0  # of the prior on a weight
BOX_WEIGHTS = np.linspace(0, 1, 11)  # that are tried
SIGLIP_FOUND, SIGLIP_NARROW = [5, 6], [1]  # its columns in the evidence
WITH_DETR = ("joined", "familiar")
SITE_CLASSES = ("person", "helmet", "vest", "mask", "traffic cone", "machinery")  # its `vehicle` leaves out machinery
# Kinds of people that V-COCO's actions give away, by the action's object.
ROLES = {
    "skier": {"skis"},
    "surfer": {"surfboard"},
    "skateboarder": {"skateboard"},
    "snowboarder": {"snowboard"},
    "tennis player": {"tennis racket"},
    "baseball player": {"baseball bat", "baseball glove"},
    "motorcyclist": {"motorcycle"},
    "cyclist": {"bicycle"},
    "horseman": {"horse"},
}


class Verdicts(NamedTuple):
    """Some candidates of one photograph."""

    photograph: str
    # alone: OWL-ViT's; sparse: the same where few objects are boxed; joined: with DETR's; familiar: the same in a
    # photograph that DETR was trained on; narrow: narrow names on one person
    kind: str
    candidates: Candidates
    features: np.ndarray
    right: np.ndarray
    overlaps: np.ndarray  # [BOX_WEIGHTS]: the summed IoU of the right ones with their annotated boxes


class Photograph:
    """One photograph under the three networks."""

    def __init__(self, name, file, detector, siglip):
        self.name, self.detector, self.pixels = name, detector, read_image(file)
        proposals = detector.propose([self.pixels])
        self.detector = replace(detector, propose=lambda images: proposals)
        (self.patches,) = patches_of(siglip, [self.pixels])

    def look(self, names, known):
        """The candidates for some names, their evidence, and the sighting."""
        detector = self.detector.for_classes(names)
        (seen,) = detector.sightings([self.pixels])
        candidates = find_candidates(known(detector), seen, detector.queries)
        return candidates, gather_evidence(candidates, seen, detector.queries, detector.check(self.patches, seen)), seen

    def judge(self, kind, names, truth):
        """A candidate is right if it is the best one on an annotated box of its class."""

        def known(detector):
            return detector.known([self.pixels])[0] if kind in WITH_DETR else NO_DETECTIONS

        candidates, evidence, seen = self.look(names, known)
        order = np.lexsort((-evidence.found[:, 0], -candidates.detr_logits, ~candidates.by_detr))
        candidates, features = take(candidates, order), evidence.found[order]
        ranks, rows = np.nonzero(candidates.classes[:, None] == Labeller(names).number(truth.labels))
        taken = match(ranks, rows, iou(candidates.boxes[ranks], truth.boxes[rows]), len(truth))
        hits, boxes = take(candidates, taken[taken != MISSED]), truth.boxes[taken != MISSED]
        overlaps = np.array([iou(fused_boxes(hits, seen, weight), boxes).sum() for weight in BOX_WEIGHTS])
        return Verdicts(self.name, kind, candidates, features, np.isin(np.arange(len(order)), taken), overlaps)

    def judge_person(self, box, names, right=None):
        """Narrow names on one annotated person. Without `right`, it is the name that OWL-ViT and SigLIP agree on."""
        candidates, evidence, _ = self.look(names, lambda detector: Detections([box], ["person"]))
        candidates, features = take((candidates, evidence.narrow), candidates.by_detr)
        if right is None:
            by_owlvit, by_siglip = features[:, :2].argmax(0)
            if by_owlvit != by_siglip:
                return []
            right = np.arange(len(names)) == by_owlvit
        return [
            Verdicts(self.name, "narrow", candidates, features, np.array(right)[candidates.classes], 0 * BOX_WEIGHTS)
        ]


def kinds_of_people(photograph, image, dataset, worn):
    """What V-COCO's actions and the shipped labels of what people wear say of narrow names."""
    verdicts = []
    for subject in set(image.rows[:, 0]):
        rows = image.rows[image.rows[:, 0] == subject]
        objects = {dataset.vocabulary.objects[index] for index in image.classes[rows[:, 2]]}
        right = [bool(objects & wanted) for wanted in ROLES.values()]
        verdicts += photograph.judge_person(image.boxes[subject], list(ROLES), right)
    if label := worn.get(image.name):
        box = dataset.all_boxes[image.name].boxes[label["box"]]
        garments = sorted({garment for other in worn.values() for garment in other["wears"]})
        names = [f"person in {garment}" for garment in garments]
        verdicts += photograph.judge_person(box, names, np.isin(garments, label["wears"]))
        verdicts += photograph.judge_person(box, ["man", "woman"])
    return verdicts


def gather(data: Path) -> list[Verdicts]:
    detector, siglip, verdicts = load_detector("detr+owlvit"), CachedPatches(SiglipEncoder()), []
    for name, truth in read_image_detections(data / "site/boxes.json").items():
        photograph = Photograph(name, data / "site/media" / name, detector, siglip)
        verdicts += [photograph.judge("alone", SITE_CLASSES, truth), photograph.judge("joined", ["person"], truth)]
    worn = read_json(PACKAGE_DATA / "worn.json")
    for dataset in (open_photographs(data / name) for name in ("vcoco-photos", "vrd-photos")):
        names = dataset.vocabulary.objects
        for image in (image for split in dataset.splits.values() for image in split):
            photograph = Photograph(image.name, dataset.files[image.name], detector, siglip)
            if truth := dataset.all_boxes.get(image.name):
                verdicts += [photograph.judge(kind, names, truth) for kind in ("alone", "familiar")]
                verdicts += kinds_of_people(photograph, image, dataset, worn)
            else:
                verdicts.append(photograph.judge("sparse", names, image.detections(dataset.vocabulary)))
    return verdicts


def logistic(features, right):
    width = features.shape[1]
    return fit_logistic(features, right, np.zeros(width), np.full(width, SPREAD))


def balanced(candidates, features, right, groups):
    """As many wrong cases as right ones of each name. Whoever asks for a narrow name expects to find it."""
    names, rows = 1000 * groups + candidates.classes, []
    for name in np.unique(names):
        yes, no = (np.flatnonzero((names == name) & (right == value)) for value in (True, False))
        count = min(len(yes), len(no))
        rows += [side[np.linspace(0, len(side) - 1, count).astype(int)] for side in (yes, no)]
    rows = np.concatenate(rows)
    return features[rows], right[rows]


def joined(verdicts, *kinds):
    """The candidates, features and truth of these kinds of verdict, and the verdict that each row is from."""
    chosen = [each for each in verdicts if each.kind in kinds]
    candidates = Candidates(*map(np.concatenate, zip(*(each.candidates for each in chosen), strict=True)))
    features, right = (np.concatenate([getattr(each, name) for each in chosen]) for name in ("features", "right"))
    return candidates, features, right, [each for each in chosen for _ in each.right]


def fit_weights(verdicts, checked):
    """VRD boxes few of its objects, and DETR was trained on COCO's photographs.

    Each of the two gets biases of its own, which are then dropped.
    """
    _, features, right, sources = joined(verdicts, "alone", "sparse")
    features[:, SIGLIP_FOUND] *= checked
    found = logistic(np.column_stack([features, [each.kind == "sparse" for each in sources]]), right)[:-1]
    candidates, features, right, sources = joined(verdicts, *WITH_DETR)
    is_familiar = np.array([each.kind == "familiar" for each in sources])
    biases = [is_familiar & candidates.by_detr, is_familiar & ~candidates.by_detr]
    detr = logistic(np.column_stack([detr_features(candidates, features @ found), *biases]), right)[:-2]
    candidates, features, right, sources = joined(verdicts, "narrow")
    features[:, SIGLIP_NARROW] *= checked
    # The three lists of names have different lengths.
    narrow = logistic(*balanced(candidates, features, right, np.array([len(each.right) for each in sources])))
    return Weights(*(weights.round(3).tolist() for weights in (found, detr, narrow)))


def fit(verdicts: list[Verdicts]) -> Calibration:
    overlaps = sum(each.overlaps for each in verdicts if each.kind in WITH_DETR)
    box_weight = round(float(BOX_WEIGHTS[overlaps.argmax()]), 1)
    return Calibration(fit_weights(verdicts, checked=True), fit_weights(verdicts, checked=False), box_weight)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("-o", "--output", required=True, type=Path)
    options = parser.parse_args()
    checked, unchecked, box_weight = fit(gather(options.data))
    content = {"checked": checked._asdict(), "unchecked": unchecked._asdict(), "box_weight": box_weight}
    write_json(options.output, content, indent=True)


if __name__ == "__main__":
    main()
