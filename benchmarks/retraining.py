"""What 50 corrected photographs teach the ready model, and what it forgets.

    python benchmarks/retraining.py --data DIR

DIR is that of configs/ready.py. In V-COCO's photographs, `skateboard` and `skateboard on` get names that the model
lacks. Fifty go through Label Studio's two files, with V-COCO's labels in the reviewer's place; the rest are scored.
The boxes are the annotated ones, and no model sees pixels, since the ready model was trained on these photographs.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import common
import numpy as np
from photographs import load_photographs

import jaxvrd
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Vocabulary
from jaxvrd.datasets.joint import open_joint
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.formats.files import write_json
from jaxvrd.formats.label_studio import make_task
from jaxvrd.formats.results import Origin, Relation, read_summary, write_result
from jaxvrd.metrics.actions import Verdicts, action_ap, judge
from jaxvrd.metrics.images import image_ranks
from jaxvrd.report.tables import print_table
from jaxvrd.results.table import MIN_SCORE

NEW = {"skateboard": "deck", "skateboard on": "balance on"}
REVIEWED = 50


def renamed(photograph):
    _, objects, truth = photograph
    names = Vocabulary(*(tuple(NEW.get(label, label) for label in kind) for kind in vars(truth.vocabulary).values()))
    objects = replace(objects, labels=[NEW.get(label, label) for label in objects.labels])
    return photograph._replace(objects=objects, truth=replace(truth, vocabulary=names))


def reviewed(photograph, relations, scratch):
    """A task as exported. Of V-COCO's predicates it has the true ones; any other that was offered is left in."""
    _, objects, truth = photograph
    size = np.shape(np.asarray(photograph.image))[1::-1]
    write_result(scratch, Origin("a.jpg"), relations)
    summary = read_summary(scratch)
    offered = [relation for relation in summary.relations if relation.score >= MIN_SCORE]
    task = make_task(photograph.image.name, size, summary.objects, offered)
    rows = iou(truth.boxes[:, :, None], objects.boxes).argmax(2).tolist()
    kept = [
        relation
        for relation in offered
        if relation.predicate not in truth.vocabulary.predicates or relation.subject.id not in dict(rows)
    ]
    true = [
        Relation(summary.objects[subject], relation.predicate, summary.objects[object_], 1, None, (0, 1))
        for relation, (subject, object_) in zip(truth, rows, strict=True)
    ]
    return task | {"annotations": make_task("", size, summary.objects, kept + true)["predictions"]}


def only(verdicts, predicates):
    kept, rows = np.isin(verdicts.classes, predicates), verdicts.rows[np.isin(verdicts.rows, predicates)]
    return Verdicts(*(field[kept] for field in verdicts[:3]), rows)


def measure(model, photographs, vrd):
    names = photographs[0].truth.vocabulary.predicates
    detector = jaxvrd.RelationDetector(model, predicates=names)

    def verdicts(some):
        return judge(
            [photo.truth for photo in some], detector.images([None] * len(some), [photo.objects for photo in some])
        )

    everything = verdicts(photographs)
    old = verdicts([photo for photo in photographs if NEW["skateboard"] not in photo.objects.labels])
    images, detector = (
        vrd.split("test"),
        jaxvrd.RelationDetector(
            model, predicates=[vrd.vocabulary.predicates[index] for index in vrd.scopes[-1].predicates]
        ),
    )
    scenes = [image.detections(vrd.vocabulary) for image in images]
    scored = detector.score_pairs([None] * len(images), scenes, [image.pairs for image in images])
    ranks = [
        image_ranks(image.relations(vrd.vocabulary), scores.best(1, 50))
        for image, scores in zip(images, scored, strict=True)
    ]
    new = only(everything, [names.index(NEW["skateboard on"])])
    return [action_ap(everything), action_ap(new), action_ap(old), 100 * float(np.mean(np.concatenate(ranks) < 50))]


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    data = parser.parse_args().data
    keep_compiled_code()
    photographs = sorted(
        map(renamed, load_photographs(data / "vcoco-photos")), key=lambda photo: stable_hash(photo.image.name)
    )
    new = [photo for photo in photographs if NEW["skateboard"] in photo.objects.labels][::2]
    chosen = (
        new + [photo for photo in photographs if NEW["skateboard"] not in photo.objects.labels][: REVIEWED - len(new)]
    )
    others = [photo for photo in photographs if photo.image not in [each.image for each in chosen]]
    found = jaxvrd.RelationDetector().images([None] * len(chosen), [photo.objects for photo in chosen])
    with tempfile.TemporaryDirectory() as temporary:
        folder, models = Path(temporary), {"ready, untouched": "ready"}
        write_json(
            folder / "export.json", [reviewed(*pair, folder / "a.json") for pair in zip(chosen, found, strict=True)]
        )
        afresh = {"init": "", "knowledge.text": True, "learning_rate": 0.002, "class_dropout": 0.2, "mirror": True}
        for name, settings in (("from nothing", afresh), ("init=ready", {})):
            models[name] = jaxvrd.train(
                jaxvrd.load_config("retrain", settings), folder / "export.json", folder / name
            ).model
    vrd = open_joint(data)
    print(f"{len(chosen)} photographs corrected, {len(new)} of them with the new class; {len(others)} scored")
    header = ["model", "action AP", "of the new predicate", "without the new class", "VRD predicate R@50"]
    print_table(header, [[name, *measure(model, others, vrd)] for name, model in models.items()])


if __name__ == "__main__":
    main()
