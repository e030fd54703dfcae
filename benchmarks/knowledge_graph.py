"""Does the knowledge graph help? Trains the default model with no graph, the annotation graph, WordNet, and text.

    python benchmarks/knowledge_graph.py --data VRD [--cases ordinary tenth unseen] [--develop]

Every arm learns an "unknown" class vector by class dropout. The measure is predicate/k=1/R@50, with
95% bootstrap intervals over images. --develop keeps off the test split: it scores a holdout, and for
unseen classes the training rows that were removed.
"""

import argparse
from dataclasses import replace

import numpy as np

from jaxvrd import RelationDetector, TrainedModel, load_config
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.records.vocabulary import triplet_codes
from jaxvrd.core.settings import assignments
from jaxvrd.datasets.genome import relabel
from jaxvrd.datasets.images import open_images
from jaxvrd.datasets.splits import hashed
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.image import ImageTask
from jaxvrd.training.loop import fit

ARMS = {
    "no graph": {"knowledge.graph": "none"},
    "annotations": {"knowledge.graph": "annotations"},
    "with WordNet": {},
    "WordNet and text": {"knowledge.text": True},
}
FOLDS = 10


def hits(config, dataset, training, images):
    """Trains on some images. For each of the others, whether each row is found."""
    task = ImageTask(config, dataset.folder)
    task.dataset = replace(dataset, splits={"train": training})
    plan = task.plan()
    detector = RelationDetector(TrainedModel(config, plan.metadata, fit(plan.stages, config)))
    results = task.results(detector, [(image, None, None) for image in images], detected=False)
    return [result.ranks["predicate/k=1"] < 50 for result in results]


def tally(found, wanted):
    """[images, 2]: hits and rows."""
    return np.array([(own[rows].sum(), rows.sum()) for own, rows in zip(found, wanted, strict=True)])


def seen_cases(name, config, dataset, options):
    dataset, split = (dataset.with_holdout(0), "holdout") if options.develop else (dataset, "test")
    training, images = dataset.split("train"), dataset.split(split)
    if name == "tenth":
        training = sorted(training, key=lambda image: hashed(f"tenth {image.name}"))[: len(training) // 10]
        config = replace(config, steps=config.steps // 6)  # the full schedule overfits so few rows, in every arm
    seen = triplet_codes(np.concatenate([image.triplets for image in training]))
    unseen = [~np.isin(triplet_codes(image.triplets), seen) for image in images]
    runs = [hits(replace(config, seed=seed), dataset, training, images) for seed in range(options.seeds)]
    return {
        name: sum(tally(found, [np.ones_like(rows) for rows in unseen]) for found in runs),
        f"{name}, zero-shot": sum(tally(found, unseen) for found in runs),
    }


def unseen_case(name, config, dataset, options):
    objects, predicates = dataset.vocabulary.objects, np.arange(len(dataset.vocabulary.predicates))
    others = sorted((index for index, name in enumerate(objects) if name != "person"), key=objects.__getitem__)
    images, total = dataset.split("train" if options.develop else "test"), 0
    for fold in options.folds:
        removed = others[fold::FOLDS]
        kept = np.where(np.isin(np.arange(len(objects)), removed), -1, np.arange(len(objects)))
        training = [relabel(image, kept, predicates) for image in dataset.split("train")]
        found = hits(replace(config, seed=fold), dataset, training, images)
        total += tally(found, [np.isin(image.triplets[:, ::2], removed).any(1) for image in images])
    return {"unseen classes": total}


def interval(tallies, baseline=None):
    """The recall, or its gain over the baseline on the same resampled images."""
    draws = np.random.default_rng(0).integers(len(tallies), size=(2000, len(tallies)))

    def recall(rows):
        return (
            100 * (tallies[rows, 0] - (0 if baseline is None else baseline[rows, 0])).sum(-1) / tallies[rows, 1].sum(-1)
        )

    low, high = np.percentile(recall(draws), [2.5, 97.5])
    sign = "" if baseline is None else "+"
    return f"{recall(slice(None)):{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data")
    parser.add_argument(
        "--cases", nargs="+", choices=["ordinary", "tenth", "unseen"], default=["ordinary", "tenth", "unseen"]
    )
    parser.add_argument("--arms", nargs="+", choices=list(ARMS), default=list(ARMS))
    parser.add_argument("--folds", nargs="+", type=int, default=range(FOLDS))
    parser.add_argument("--seeds", type=int, default=3, help="for the first two cases; each fold has its own")
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--set", nargs="+", default=[])
    options = parser.parse_args()
    keep_compiled_code()
    dataset = open_images("vrd", options.data)
    for case in options.cases:
        run = unseen_case if case == "unseen" else seen_cases
        configs = [load_config("vrd_kg", ARMS[arm] | assignments(options.set)) for arm in options.arms]
        first, *others = (run(case, config, dataset, options) for config in configs)
        rows = [
            [
                row,
                *(interval(arm[row]) for arm in (first, *others)),
                *(interval(arm[row], first[row]) for arm in others),
            ]
            for row in first
        ]
        print_table(["case", *options.arms, *(f"gain: {arm}" for arm in options.arms[1:])], rows)


if __name__ == "__main__":
    main()
