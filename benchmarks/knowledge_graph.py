"""Does the knowledge graph help? Trains the default model with no graph, the annotation graph, WordNet, and text.

    python benchmarks/knowledge_graph.py --data VRD [--cases ordinary tenth unseen] [--develop]

Every arm learns an "unknown" class vector by class dropout. The measure is predicate/k=1/R@50, with
95% bootstrap intervals over images. --develop keeps off the test split: it scores a holdout, and for
unseen classes the training rows that were removed.
"""

from dataclasses import replace

import common
import numpy as np

from jaxvrd import Evaluation, RelationDetector, TrainedModel, load_config
from jaxvrd.core.arrays import take
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.settings import assignments
from jaxvrd.datasets.genome import relabel
from jaxvrd.datasets.images import open_images
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.tasks.image import ImageTask
from jaxvrd.tasks.image_results import ImageBenchmark
from jaxvrd.tasks.scoring import score_images
from jaxvrd.training.loop import fit

ARMS = {
    "no graph": {"knowledge.graph": "none"},
    "annotations": {"knowledge.graph": "annotations"},
    "with WordNet": {},
    "WordNet and text": {"knowledge.text": True},
}
FOLDS = 10
MEASURE = "predicate/k=1/R@50"


def trained(config, dataset, training, images):
    """Trains on some images, and returns the dataset with those and the others, and each of the others' ranks."""
    task = ImageTask(config, dataset.folder)
    task.dataset = replace(dataset, splits={"train": training, "scored": images})
    plan = task.plan()
    detector = RelationDetector(TrainedModel(config, plan.metadata, fit(plan.stages, config)))
    results = ImageBenchmark(detector, task.dataset).results([(image, None, None) for image in images])
    return task.dataset, [result.matches.ranks for result in results]


def seen_case(name, config, dataset, options):
    """One evaluation for each seed."""
    dataset, split = (dataset.with_holdout(0), "holdout") if options.develop else (dataset, "test")
    training, images = dataset.split("train"), dataset.split(split)
    if name == "tenth":
        training = sorted(training, key=lambda image: stable_hash(f"tenth {image.name}"))[: len(training) // 10]
        config = replace(config, steps=config.steps // 6)  # the full schedule overfits so few rows, in every arm
    runs = (trained(replace(config, seed=seed), dataset, training, images) for seed in range(options.seeds))
    return [score_images(subset, "scored", ranks, subset.training_triplets(), {}) for subset, ranks in runs]


def unseen_case(name, config, dataset, options):
    """One evaluation for each fold, of the rows that have one of its classes."""
    objects, predicates = dataset.vocabulary.objects, np.arange(len(dataset.vocabulary.predicates))
    others = sorted((index for index, name in enumerate(objects) if name != "person"), key=objects.__getitem__)
    images, folds = dataset.split("train" if options.develop else "test"), []
    classes = np.concatenate([image.triplets[:, ::2] for image in images])
    for fold in options.folds:
        removed = others[fold::FOLDS]
        kept = np.where(np.isin(np.arange(len(objects)), removed), -1, np.arange(len(objects)))
        training = [relabel(image, kept, predicates) for image in dataset.split("train")]
        subset, ranks = trained(replace(config, seed=fold), dataset, training, images)
        whole = score_images(subset, "scored", ranks, None, {})
        rows = take(whole.samples[MEASURE], np.isin(classes, removed).any(1))
        folds.append(Evaluation.of(whole.examples, {MEASURE: rows}, {}))
    return folds


def main():
    parser = common.parser(__doc__)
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
        run = unseen_case if case == "unseen" else seen_case
        configs = {arm: load_config("vrd_kg", ARMS[arm] | assignments(options.set)) for arm in options.arms}
        runs = {arm: run(case, config, dataset, options) for arm, config in configs.items()}
        print(case)
        common.print_comparison(runs, [MEASURE] if case == "unseen" else [MEASURE, f"zero_shot/{MEASURE}"])


if __name__ == "__main__":
    main()
