"""The ready model and the default detector on labelled photographs, with the settings that users get.

    python benchmarks/ready_model.py --data DIR [--cases site held_out]

DIR is that of configs/ready.py, with stanford40/test and site as well.

site      scores the model as it ships, which never saw those photographs, and the detector by name and taught.
held_out  trains it three more times. Each run lacks a third of vcoco-photos, a third of vrd-photos, and a third of
          Stanford 40's actions with the names that only they bring. Each is scored on what it lacked.

The detector's calibration was fitted on site's, V-COCO's and VRD's photographs, so it is fitted again without each
third.
"""

import json
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import common
import detector_calibration
import numpy as np

from jaxvrd import RelationDetector, TrainedModel, load_detector, load_model, show_messages
from jaxvrd.core.arrays import stack, take
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.geometry import iou
from jaxvrd.datasets.example_folders import Example, examples_dataset, open_examples
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.datasets.splits import part_of
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import photograph_id
from jaxvrd.metrics.actions import Verdicts, action_ap, calibration, judge
from jaxvrd.metrics.boxes import detection_ap
from jaxvrd.metrics.images import image_ranks
from jaxvrd.metrics.search import SEARCH_SCORE, search_metrics
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.detector_lessons import teach_detector
from jaxvrd.tasks.example_scores import search_table
from jaxvrd.tasks.scene import SceneTask
from jaxvrd.training.loop import fit
from jaxvrd.vision.lessons import UNTAUGHT

FOLDS = 3
RIVAL_VERBS = {"horse": ("ride", "feed"), "book": ("read", "write in")}


def remembering(network):
    """A network sees each photograph once, whatever the fold."""
    results = {}

    def remembered(images, *options):
        for image in images:
            if digest(image) not in results:
                results[digest(image)] = network([image], *options)
        return [results[digest(image)] for image in images]

    return remembered


@cache
def detector_verdicts(data):
    return detector_calibration.gather(data)


@cache
def named_detector():
    detector = load_detector("detr+owlvit")
    propose, detect = remembering(detector.propose), remembering(detector.detr.detect)
    detr = SimpleNamespace(classes=detector.detr.classes, detect=lambda *given: [found for (found,) in detect(*given)])
    detr.at_size = lambda size: detr
    return replace(detector, propose=lambda images: stack([take(each, 0) for each in propose(images)]), detr=detr)


@cache
def detector_without(data, fold):
    others = [verdicts for verdicts in detector_verdicts(data) if part_of(verdicts.photograph, FOLDS) != fold]
    return replace(named_detector(), calibration=detector_calibration.fit(others))


def images_of(dataset, fold=None):
    images = [image for split in dataset.splits.values() for image in split]
    return [image for image in images if fold in (None, part_of(image.name, FOLDS))]


def predict(detector, dataset, images, given=False):
    """The truth and the prediction of each image."""
    boxes = [dataset.all_boxes[image.name] for image in images] if given else None
    found = detector.images([dataset.files[image.name] for image in images], boxes)
    return [image.relations(dataset.vocabulary) for image in images], found


def joined(parts):
    return [[item for part in parts for item in part[side]] for side in range(2)]


def report_actions(title, verdicts):
    print(f"{title}: action AP {action_ap(verdicts):.1f}", flush=True)
    rows = [[count, f"{score:.2f}", f"{right:.2f}"] for count, score, right in calibration(verdicts)]
    print_table(["relations", "mean score", "share right"], rows)


def report_right_person(title, cases):
    """Each case is the acting person's box, and the relations of that action whoever their subject is."""
    right = [iou(relations[0].subject_box, box) >= 0.5 for box, relations in cases if relations]
    print(f"{title}: the action goes to the right person in {sum(right)} of {len(right)} crowded pictures", flush=True)


def is_crowded(relations):
    return sum(found.label == "person" and found.score >= 0.5 for found in relations.objects) >= 3


def with_untrained(model, names):
    """The model with its weights for these predicates switched off, so that it judges them as any other name."""
    rows = {model.metadata.vocabulary.predicates.index(name) for name in names}
    scopes = [scope._replace(predicates=sorted(set(scope.predicates) - rows)) for scope in model.metadata.scopes]
    return replace(model, metadata=replace(model.metadata, scopes=scopes))


def score_vcoco(models, data):
    photographs, results = open_photographs(data / "vcoco-photos"), defaultdict(list)
    predicates, lessons = photographs.vocabulary.predicates, teach_detector(site_examples(data), UNTAUGHT, "")
    for fold, model in enumerate(models):
        images, finder = images_of(photographs, fold), detector_without(data, fold)
        for title, settings in (("", {}), (", no pixels", {"crops": 0})):
            detector = RelationDetector(model, finder, settings, cache_features=True)
            results[f"Annotated boxes{title}"].append(judge(*predict(detector, photographs, images, given=True)))
            results[f"Detected boxes{title}"].append(judge(*predict(detector, photographs, images)))
        taught = RelationDetector(model, finder.with_lessons(lessons), cache_features=True)
        results["Detected boxes, with the detector taught by site"].append(judge(*predict(taught, photographs, images)))
        for asked in (predicates[start::FOLDS] for start in range(FOLDS)):
            detector = RelationDetector(with_untrained(model, asked), predicates=asked, cache_features=True)
            verdicts = judge(*predict(detector, photographs, images, given=True))
            rows = verdicts.rows[np.isin(verdicts.rows, list(map(predicates.index, asked)))]
            results["Annotated boxes, untrained predicates"].append(verdicts._replace(rows=rows))
    for title, parts in results.items():
        report_actions(title, Verdicts.joined(parts))


def site_examples(data):
    boxes = read_image_detections(data / "site/boxes.json")
    return [(ImageSource(data / "site/media" / name, name), objects) for name, objects in boxes.items()]


def score_objects(model, data):
    """The objects that `detect` reports on building sites, by name alone and taught by the other folds."""
    examples, labels = site_examples(data), json.loads((data / "site/labels.json").read_text())
    names = {"classes": detector_calibration.SITE_CLASSES, "predicates": ["wear"]}
    rows = []
    for title in ("By name", "Taught"):
        found = {}
        for fold in range(FOLDS):
            others = [example for example in examples if part_of(example[0].name, FOLDS) != fold]
            lessons = teach_detector(others, UNTAUGHT, "") if title == "Taught" else UNTAUGHT
            finder = detector_without(data, fold).with_lessons(lessons)
            detector = RelationDetector(model, finder, **names, cache_features=True)
            found |= {file.name: detector(file).objects for file, _ in examples if part_of(file.name, FOLDS) == fold}
        scenes, precisions = [found[file.name] for file, _ in examples], []
        for name in names["classes"][1:]:
            precisions.append(detection_ap([of_class(truth, name) for _, truth in examples], scenes))
        people = [(of_class(found[name], "person"), person["box"]) for name in labels for person in labels[name]]
        best = np.array([each.scores[iou(each.boxes, np.array(box)) >= 0.5].max(initial=0) for each, box in people])
        rows.append(
            [title, *precisions, np.mean(precisions), f"{(best > 0).sum()} of {len(best)}", (best >= 0.5).sum()]
        )
    print_table(["site, AP50", *names["classes"][1:], "mean", "people detected", "at 0.5"], rows)


def of_class(objects, name):
    return objects.take(np.array(objects.labels, str) == name)


def score_site(model, data):
    labels = json.loads((data / "site/labels.json").read_text())
    found, names = {}, {"classes": ["person", "helmet", "vest"], "predicates": ["wear"]}
    for fold in range(FOLDS):
        detector = RelationDetector(model, detector_without(data, fold), **names, cache_features=True)
        found |= {name: detector(data / "site/media" / name) for name in labels if part_of(name, FOLDS) == fold}
    for item in ("helmet", "vest"):
        people = [(name, person) for name in labels for person in labels[name] if item in person]
        wears = np.array([person[item] for _, person in people])
        best = np.zeros(len(people))
        for row, (name, person) in enumerate(people):
            relations = [relation for relation in found[name] if relation[:3] == ("person", "wear", item)]
            scores = [
                relation.score for relation in relations if iou(relation.subject_box, np.array(person["box"])) >= 0.5
            ]
            best[row] = max(scores, default=0)
        hits = best >= SEARCH_SCORE
        precision = search_metrics(best[:, None], wears[:, None])["search/mAP"]
        print(
            f"site, {item}: found {hits[wears].sum()} of {wears.sum()}, "
            f"false {hits[~wears].sum()} of {(~wears).sum()}, AP {precision:.1f}",
            flush=True,
        )


def lacked_objects(data, fold):
    """The objects of the actions of Stanford 40 that a fold's model is trained without."""
    return sorted(set(open_examples(data / "stanford40/train").vocabulary.objects) - {"person"})[fold::FOLDS]


class HeldOutTask(SceneTask):
    def __init__(self, config, data, fold):
        self.objects = lacked_objects(data, fold)
        scored = [open_photographs(data / name) for name in ("vcoco-photos", "vrd-photos")]
        self.photographs = {photograph_id(image.name) for dataset in scored for image in images_of(dataset, fold)}
        super().__init__(config, str(data))

    def open_dataset(self):
        dataset = super().open_dataset()
        images = [image for image in dataset.split("train") if photograph_id(image.name) not in self.photographs]
        return replace(dataset, splits={"train": images})

    def zero_shot_sets(self):
        return [examples_dataset(dataset.folder, self.kept(dataset)) for dataset in super().zero_shot_sets()]

    def kept(self, dataset):
        examples = []
        for image in dataset.split("train"):
            triplets = list(map(dataset.vocabulary.names, image.triplets))
            lacked = any(triplet[2] in self.objects for triplet in triplets)
            if not lacked and photograph_id(image.name) not in self.photographs:
                examples.append(Example(dataset.files[image.name], triplets, image.boxes[0].tolist()))
        return examples


def held_out_model(config, data, fold):
    task = HeldOutTask(config, data, fold)
    plan = task.plan()
    return task.finish(TrainedModel(config, plan.metadata, fit(plan.stages, config)))


def score_stanford(models, actions, data):
    """Each triplet is scored, in every photograph, by the model that lacked the actions on its object."""
    names, images, parts = actions.vocabulary, actions.split("train"), []
    for fold, model in enumerate(models):
        detector = RelationDetector(
            model, named_detector(), classes=names.objects, predicates=names.predicates, cache_features=True
        )
        objects = lacked_objects(data, fold)
        found = detector.images([actions.files[image.name] for image in images])
        parts.append([rows[np.array([row.object in objects for row in rows], bool)] for rows in found])
    tables = [search_table(actions, images, found) for found in parts]
    scores, truth = np.max([scores for scores, _ in tables], 0), tables[0][1]
    print("Stanford 40:", search_metrics(scores, truth), flush=True)
    # Someone who plays a guitar holds it too, but a photograph has only one label.
    holds = np.repeat(np.array(names.predicates) == "hold", truth.shape[1] // len(names.predicates))
    judged = ~holds | truth.any(0)
    print("Without the unlabelled kinds of `hold`:", search_metrics(scores[:, judged], truth[:, judged]), flush=True)
    verbs, crowds = [], []
    for row, image in enumerate(images):
        for triplet in map(names.names, image.actions):
            relations = [relation for found in parts for relation in found[row]]
            if is_crowded(parts[0][row]):
                crowds.append((image.boxes[0], [relation for relation in relations if relation[:3] == triplet]))
            if triplet[2] in RIVAL_VERBS:
                actor = [each for each in relations if iou(each.subject_box, image.boxes[0]) >= 0.5]
                rivals = [each for each in actor if each.object == triplet[2] and each[1] in RIVAL_VERBS[triplet[2]]]
                verbs.append((triplet[2], bool(rivals) and rivals[0].predicate == triplet[1]))
    for name, rivals in RIVAL_VERBS.items():
        right = [wins for object_, wins in verbs if object_ == name]
        print(f"{' or '.join(rivals)} a {name}: the right verb wins in {sum(right)} of {len(right)}")
    report_right_person("Stanford 40", crowds)


def score_vrd(models, data):
    photographs, parts = open_photographs(data / "vrd-photos"), []
    names = photographs.vocabulary
    for fold, model in enumerate(models):
        finder = detector_without(data, fold).for_classes(names.objects)
        detector = RelationDetector(model, finder, {"per_pair": 1}, predicates=names.predicates, cache_features=True)
        parts.append(predict(detector, photographs, images_of(photographs, fold)))
    ranks = np.concatenate([image_ranks(*both) for both in zip(*joined(parts), strict=True)])
    print(f"VRD's photographs: relationship R@50 {100 * np.mean(ranks < 50):.1f} of {len(ranks)} rows", flush=True)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--model", default="ready")
    cases = ["site", "held_out"]
    parser.add_argument("--cases", nargs="*", choices=cases, default=cases)
    options = parser.parse_args()
    keep_compiled_code()
    show_messages(30)
    model, data = load_model(options.model), options.data
    if "site" in options.cases:
        score_objects(model, data)
        score_site(model, data)
    if "held_out" in options.cases:
        models = [held_out_model(model.config, data, fold) for fold in range(FOLDS)]
        score_stanford(models, open_examples(data / "stanford40/test"), data)
        score_vrd(models, data)
        score_vcoco(models, data)


if __name__ == "__main__":
    main()
