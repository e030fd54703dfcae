"""Each segment predictor with each association, by mAP on the test split.

python benchmarks/video_models.py --data VIDVRD [--tracks FILE] [--only NAME ...]
"""

from dataclasses import replace

import common
from jaxvrd.tasks.contract import Request, Trained

from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.settings import override
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.config_files import load_config
from jaxvrd.tasks.video import task
from jaxvrd.training.loop import fit

MODELS = {
    "gcn": ("vidvrd_gcn", {}),
    "gcn, no graph layers": ("vidvrd_gcn", {"model.graph_layers": 0}),
    "gcn_paper": ("vidvrd_gcn_paper", {}),
    "fusion": ("vidor_fusion", {"dataset": "vidvrd"}),
    "linear": ("vidvrd_linear", {}),
}
ASSOCIATIONS = {
    "entity": {"association.method": "entity"},
    "MHA": {"association.method": "mha"},
    "greedy, mean": {"association.method": "greedy"},
    "greedy, sum": {"association.method": "greedy", "association.greedy.pool": "sum"},
}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data")
    parser.add_argument("--tracks")
    parser.add_argument("--only", nargs="+", choices=list(MODELS), default=list(MODELS))
    options = parser.parse_args()
    keep_compiled_code()
    rows = []
    for name in options.only:
        config = load_config(*MODELS[name])
        plan = task.plan(config, options.data)
        trained = Trained(config, plan.card, fit(plan.stages, config.seed))
        for tracks in dict.fromkeys([None, options.tracks]):
            models = (replace(trained, config=override(config, settings)) for settings in ASSOCIATIONS.values())
            scores = [
                task.evaluate(model, Request(options.data, detections=tracks)).metrics["detection/mAP"]
                for model in models
            ]
            rows.append([name, "detector's" if tracks else "annotated", *scores])
    print_table(["predictor", "tracks", *ASSOCIATIONS], rows, text_columns=2)


if __name__ == "__main__":
    main()
