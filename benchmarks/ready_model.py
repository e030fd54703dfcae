"""The ready model and the default detector on annotated photographs, with the settings that users get.

    python benchmarks/ready_model.py --data DIR [--cases given detected vrd by_name]

DIR is that of configs/ready.py. The correction and the detector's calibration were fitted on these photographs, so
both are fitted again here for each of five folds, and each photograph is scored by the fit that did not see it.
`by_name` also trains the head again, without a quarter of V-COCO's predicates at a time.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import common
import numpy as np

from jaxvrd import RelationDetector, TrainedModel, load_detector, load_model, show_messages
from jaxvrd.core.arrays import NONE, take
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.geometry import iou
from jaxvrd.core.logistic import fit_logistic
from jaxvrd.core.records import Labeller, Scope, Vocabulary
from jaxvrd.datasets.splits import part_of
from jaxvrd.formats.files import digest, write_json
from jaxvrd.metrics.actions import Verdicts, action_ap, calibration, judge
from jaxvrd.metrics.images import image_ranks
from jaxvrd.metrics.matching import MISSED, match
from jaxvrd.relations.image.correction import CORRECTION
from jaxvrd.report.tables import print_table
from jaxvrd.results.table import MIN_SCORE
from jaxvrd.tasks.correction import as_detected, with_correction
from jaxvrd.tasks.image import ImageTask
from jaxvrd.training.loop import fit
from jaxvrd.vision.named import Calibration, NamedDetector

FOLDS, PREDICATE_FOLDS = 5, 4
BY_NAME_STEPS = 3000  # fewer than the ready model has, to save time
CLASS_SPREAD = 0.7  # of the prior on a class's offset


def split(photographs, fold):
    """Those to fit on, and those to score."""
    held = [part_of(own.image.name, FOLDS) == fold for own in photographs]
    return [[own for own, out in zip(photographs, held, strict=True) if out == wanted] for wanted in (False, True)]


def remembering(method):
    """The networks see each photograph once, whatever the fold."""
    results = {}

    def remembered(detector, images):
        images = list(map(np.asarray, images))
        keys = [(detector.classes, digest(image)) for image in images]
        for key, image in zip(keys, images, strict=True):
            if key not in results:
                (results[key],) = method(detector, [image])
        return [results[key] for key in keys]

    return remembered


def labelled(candidates, names, truth):
    """Some candidates' features and names, and whether each is the best one on an annotated box of its class."""
    boxes, classes, features = (field[np.argsort(-candidates.features[:, 0])] for field in candidates)
    ranks, rows = np.nonzero(classes[:, None] == Labeller(names).number(truth.labels))
    taken = match(ranks, rows, iou(boxes[ranks], truth.boxes[rows]), len(truth))
    return features, np.array(names)[classes], np.isin(np.arange(len(boxes)), taken[taken != MISSED])


def only(candidates, wanted):
    return take(candidates, wanted[candidates.classes])


def fit_calibration(everyday, coco, vrd_detector, vrd):
    """OWL-ViT's weights are learned on COCO's classes and on VRD's. VRD boxes few objects, so it has its own bias."""
    names, parts = everyday.classes, ([], [])
    scored = np.isin(names, coco[0].truth.vocabulary.objects) & (np.array(names) != "person")
    for own in coco:
        (known,), (seen,) = everyday.known([own.image]), everyday.sightings([own.image])
        parts[0].append(labelled(everyday.confirmed(known, seen), names, own.objects))
        parts[1].append(labelled(only(everyday.proposed(seen), scored), names, own.objects))
    for own in vrd:
        (seen,) = vrd_detector.sightings([own.image])
        parts[1].append(
            labelled(
                only(vrd_detector.proposed(seen), ~vrd_detector.queries.known_to_detr),
                vrd_detector.classes,
                own.objects,
            )
        )
    (x, _, y), (features, labels, right) = (map(np.concatenate, zip(*part, strict=True)) for part in parts)
    detr = fit_logistic(x, y, np.zeros(3), np.full(3, 3.0))
    classes = np.unique(labels)
    x = np.column_stack([features, ~np.isin(labels, np.array(names)[scored]), labels[:, None] == classes])
    weights = fit_logistic(x, right, np.zeros(x.shape[1]), np.array([3.0] * 6 + [CLASS_SPREAD] * len(classes))).round(2)
    return Calibration(
        detr.round(2).tolist(), weights[:5].tolist(), dict(zip(classes.tolist(), weights[6:].tolist(), strict=True))
    )


def cross_validate(photographs, detector_of, given):
    """The verdicts on all photographs. `detector_of(fold)` has been fitted without that fold."""
    truths, found = [], []
    for fold in range(FOLDS):
        held = split(photographs, fold)[1]
        truths += [own.truth for own in held]
        found += detector_of(fold).images([own.image for own in held], [own.objects if given else None for own in held])
    return truths, found


def without_predicates(dataset, names):
    """The dataset as if nobody had named these predicates."""
    kept = np.array([name not in names for name in dataset.vocabulary.predicates])
    numbers = np.where(kept, np.cumsum(kept) - 1, NONE)

    def renumbered(image):
        rows = image.rows[kept[image.rows[:, 1]]]
        return replace(image, rows=np.column_stack([rows[:, 0], numbers[rows[:, 1]], rows[:, 2]]).astype(np.int32))

    predicates = tuple(name for name in dataset.vocabulary.predicates if name not in names)
    scopes = [Scope([int(numbers[row]) for row in own.predicates if kept[row]], *own[1:]) for own in dataset.scopes]
    vocabulary = Vocabulary(dataset.vocabulary.objects, predicates)
    return replace(
        dataset, vocabulary=vocabulary, splits={"train": [*map(renumbered, dataset.split("train"))]}, scopes=scopes
    )


def train_head(task):
    task.config = replace(task.config, steps=BY_NAME_STEPS)
    plan = task.plan()
    return TrainedModel(task.config, plan.metadata, fit(plan.stages, task.config))


def by_name(task, photographs):
    """The verdicts on each of the photographs' predicates, from a model that never met it."""
    names, whole, parts = photographs[0].truth.vocabulary.predicates, task.dataset, []
    for part in range(PREDICATE_FOLDS):
        asked = names[part::PREDICATE_FOLDS]
        task.dataset = without_predicates(whole, asked)
        head, actions = train_head(task), task.dataset.actions()

        def detector_of(fold, head=head, actions=actions, asked=asked):
            model = with_correction(head, split(photographs, fold)[0], actions)
            return RelationDetector(model, predicates=asked, cache_features=True)

        parts.append(judge(*cross_validate(photographs, detector_of, given=True)))
    task.dataset = whole
    return Verdicts(*(np.concatenate(field) for field in zip(*(own[:3] for own in parts), strict=True)), parts[0].rows)


def report(title, verdicts):
    print(f"{title}: action AP {action_ap(verdicts):.1f}", flush=True)
    print_table(
        ["relations", "mean score", "share right"], [[n, f"{a:.2f}", f"{b:.2f}"] for n, a, b in calibration(verdicts)]
    )


def report_search(truths, found, least=MIN_SCORE):
    """Precision and recall, by photograph, of a search for `hold cup` at the default threshold."""
    wanted, hits = (
        np.array([any(row[1:3] == ("hold", "cup") and row.score >= least for row in own) for own in relations])
        for relations in (truths, found)
    )
    print(f"hold cup: {(wanted & hits).sum()} of {hits.sum()} hits are annotated, of {wanted.sum()} annotated")


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--model", default="ready")
    parser.add_argument("--calibration", metavar="FILE", help="gets the detector's calibration on all photographs")
    cases = ["given", "detected", "vrd", "by_name"]
    parser.add_argument("--cases", nargs="*", choices=cases, default=cases)
    options = parser.parse_args()
    keep_compiled_code()
    show_messages(30)
    NamedDetector.known, NamedDetector.sightings = map(remembering, (NamedDetector.known, NamedDetector.sightings))
    model = load_model(options.model)
    head = replace(model, params={stage: own for stage, own in model.params.items() if stage != CORRECTION})
    task = ImageTask(model.config, options.data)
    coco, vrd = (own.load() for own in task.photographs)
    names, actions = vrd[0].truth.vocabulary, task.dataset.actions()

    @cache
    def corrected(fold):
        photographs = split(coco, fold)[0]
        finder = RelationDetector(head, replace(detector(), calibration=calibrated(fold)))
        return with_correction(head, photographs + as_detected(photographs, finder), actions)

    @cache
    def detector(classes=()):
        return load_detector("detr+owlvit", classes=classes)

    @cache
    def calibrated(fold):
        return fit_calibration(detector(), split(coco, fold)[0], detector(names.objects), split(vrd, fold)[0])

    def run(photographs, given, model_of=corrected, classes=(), **settings):
        def detector_of(fold):
            named = "detr+owlvit" if given else replace(detector(classes), calibration=calibrated(fold))
            return RelationDetector(model_of(fold), named, settings, cache_features=True)

        return cross_validate(photographs, detector_of, given)

    if options.calibration:
        write_json(options.calibration, calibrated(None)._asdict(), indent=True)
    for case, given in (("given", True), ("detected", False)):
        if case in options.cases:
            print(f"{case} boxes, the head alone: action AP {action_ap(judge(*run(coco, given, lambda _: head))):.1f}")
            print(f"{case} boxes, no pixels: action AP {action_ap(judge(*run(coco, given, crops=0))):.1f}", flush=True)
            results = run(coco, given)
            report(f"{case} boxes", judge(*results))
            report_search(*results)
    if "vrd" in options.cases:
        truths, found = run(vrd, False, classes=names.objects, predicates=names.predicates, per_pair=1)
        ranks = np.concatenate([image_ranks(*own) for own in zip(truths, found, strict=True)])
        print(f"VRD's photographs: relationship R@50 {100 * np.mean(ranks < 50):.1f} of {len(ranks)} rows", flush=True)
    if "by_name" in options.cases:
        report("predicates by name, given boxes", by_name(task, coco))


if __name__ == "__main__":
    main()
