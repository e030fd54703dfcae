"""Scores `search --absent` on photographs of building sites, and fits the map from a relation's score to its absence.

    python benchmarks/absence.py --data SITE [--results DIR]

SITE holds media/, and a labels.json that gives each photograph's people: a `box`, and `helmet` and `vest` where that is
known. The figures are cross-validated by photograph, in five folds. A labelled person who is not found, or not judged,
counts as missed.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from jaxvrd.cli import main as jaxvrd
from jaxvrd.core.geometry import iou
from jaxvrd.core.logistic import fit_logistic, logit, sigmoid
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.formats.files import read_json
from jaxvrd.formats.results import read_summary
from jaxvrd.knowledge.absence import MIN_RELATION_SCORE
from jaxvrd.report.visibility import likely_objects, visible_spans

ITEMS, FOLDS = ("helmet", "vest"), 5


class Case(NamedTuple):
    fold: int
    item: str
    lacks: bool
    subject_score: float  # 0 if the person is not judged
    relation_logit: float


def cases(folder, labels):
    for file in sorted(folder.glob("*.relations.json")):
        summary = read_summary(file)
        name, likely = Path(summary.origin.source).name, likely_objects(summary)
        judged = [o for o in likely if o.label == "person" and visible_spans(o, likely, summary.origin.size, False)]
        for person in labels.get(name, ()):
            overlaps = [iou(np.array(found.boxes[0]), np.array(person["box"])) for found in judged]
            found = judged[np.argmax(overlaps)] if max(overlaps, default=0) >= 0.5 else None
            for item in person.keys() & ITEMS:
                scores = [
                    r.score for r in summary.relations if found and (r.subject.id, r.object.label) == (found.id, item)
                ]
                best = logit(max([MIN_RELATION_SCORE, *scores]))
                yield Case(stable_hash(name) % FOLDS, item, not person[item], found.score if found else 0, best)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, help="keeps the results of detect for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.results or Path(scratch)
        names = ["--classes", ",".join(["person", *ITEMS]), "--predicates", "wear"]
        jaxvrd(["detect", str(options.data / "media"), *names, "--no-draw", "-o", str(folder)])
        rows = list(cases(folder, read_json(options.data / "labels.json")))
    folds, items, lacks, subjects, logits = map(np.array, zip(*rows, strict=True))
    features = np.column_stack([logits, np.ones(len(rows))])

    def fit(among):
        among = among & (subjects > 0)
        return fit_logistic(features[among], lacks[among], np.array([-1.0, 0]), np.array([1.0, 10]))

    print("SLOPE, OFFSET =", fit(folds >= 0).round(2).tolist())
    scores = subjects * sigmoid((features * np.array([fit(folds != fold) for fold in range(FOLDS)])[folds]).sum(1))
    for item in ITEMS:
        truth, of_item = lacks[items == item], scores[items == item]
        print(f"{item}: {truth.sum()} lack one and {(~truth).sum()} wear one; {(of_item > 0).sum()} are judged")
        for least in (0.3, 0.5, 0.7):
            found = of_item >= least
            print(f"  from {least}: precision {truth[found].mean():.2f}, recall {found[truth].mean():.2f}")


if __name__ == "__main__":
    main()
