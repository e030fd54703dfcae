"""The image models side by side, and the steps from the published method to the default.

    python benchmarks/image_models.py --data VRD [--detections FILE] [--seeds 3] [--only NAME ...]

No model sees pixels here. Figures are on the test split, with seeds pooled and 95% intervals.
"""

import tempfile

import common

from jaxvrd import evaluate, load_config, train
from jaxvrd.core.cache import keep_compiled_code

PUBLISHED = {"appearance": "none"}
LONGER = {"steps": 6000, "model.dropout": 0.2}
PLAIN_HEAD = LONGER | {"negatives": 0, "mirror": False, "jitter": 0, "class_dropout": 0}
MODELS = {
    "default": ("vrd_kg", {}),
    "vtranse": ("vrd_vtranse", {}),
    "published": ("vrd_kg_paper", PUBLISHED),
    "+ corrupt predicates": ("vrd_kg_paper", PUBLISHED | {"knowledge.corrupt_predicates": True}),
    "+ edges by frequency": (
        "vrd_kg_paper",
        PUBLISHED | {"knowledge.corrupt_predicates": True, "knowledge.by_frequency": True},
    ),
    "+ pair head, hypernyms": ("vrd_kg", PLAIN_HEAD),
    "+ no relation": ("vrd_kg", PLAIN_HEAD | {"negatives": 3}),
    "+ mirror, jitter": ("vrd_kg", LONGER | {"class_dropout": 0}),
    "+ class dropout": ("vrd_kg", LONGER),
}
KEYS = (
    "predicate/k=1/R@50",
    "zero_shot/predicate/k=1/R@50",
    "predicate/k=all/R@50",
    "phrase/k=1/R@50",
    "relationship/k=1/R@50",
    "relationship/k=1/R@100",
    "predcls/k=1/R@20",
    "predcls/k=1/R@50",
    "predcls/k=1/mR@50",
    "sgcls/k=1/R@50",
)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data")
    parser.add_argument("--detections")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(MODELS), default=list(MODELS))
    options = parser.parse_args()
    keep_compiled_code()
    runs = {}
    for name in options.only:
        for seed in range(options.seeds):
            config = load_config(MODELS[name][0], MODELS[name][1] | {"seed": seed})
            with tempfile.TemporaryDirectory() as workdir:
                evaluation = evaluate(train(config, options.data, workdir).model, detections=options.detections)
            runs.setdefault(name, []).append(evaluation)
    keys = [key for key in KEYS if key in evaluation.metrics]
    common.print_comparison(runs, keys)
    for name, metrics in evaluation.baselines.items():
        print(name, *(f"{metrics[key]:.1f}" for key in keys), sep=" | ")


if __name__ == "__main__":
    main()
