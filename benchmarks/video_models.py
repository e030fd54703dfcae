"""Each segment predictor with each association, on the test split, as the mean and spread of some seeds.

    python benchmarks/video_models.py --data VIDVRD [--tracks FILE] [--only NAME ...] [--seeds 3] [--jobs 1]

A cross-fitted row scores each half of the videos with the settings that won on the other half.
"""

import json
import multiprocessing
import tempfile
from pathlib import Path

import common
import numpy as np

import jaxvrd
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.datasets.videos import open_videos
from jaxvrd.metrics import match_video
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.scoring import score_videos
from jaxvrd.tasks.sweep import cross_fit, make_grid, read_study, sweep

MODELS = {
    "motion_gcn": ("vidvrd_gcn", {}),
    "no_graph_layers": ("vidvrd_gcn", {"model.graph_layers": 0}),
    "no_knowledge": ("vidvrd_gcn", {"knowledge.graph": "none"}),
    "gcn": ("vidvrd_gcn", {"model.name": "gcn"}),
    "gcn_paper": ("vidvrd_gcn_paper", {}),
    "fusion": ("vidor_fusion", {"dataset": "vidvrd"}),
    "linear": ("vidvrd_linear", {}),
}
ENTITY_GRID = {"smoothing": [0.0, 0.3], "threshold_power": [0.5, 0.7, 1.0], "track_weight": [1.0, 3.0]}
ASSOCIATIONS = {
    "greedy": [jaxvrd.GreedyConfig()],
    "MHA": [jaxvrd.MHAConfig()],
    "entity, cross-fitted": make_grid(jaxvrd.EntityConfig(), ENTITY_GRID),
}
MEASURES = "detection/mAP", "detection/R@50", "detection/R@100", "tagging/P@1", "zero_shot/detection/mAP"


def run(name, seed, data, tracks, runs):
    """Trains one model, or takes it from `runs`. Returns its scores by the kind of tracks and the association."""
    workdir = Path(runs) / f"{name}-seed{seed}"
    saved = workdir / "scores.json"
    if saved.exists():
        return json.loads(saved.read_text())
    keep_compiled_code()
    config, settings = MODELS[name]
    if not (workdir / "model.safetensors").exists():
        jaxvrd.train(jaxvrd.load_config(config, settings | {"seed": seed}), data, workdir)
    scores, dataset, segments = {}, open_videos("vidvrd", data), str(workdir / "segments.npz")
    for kind, detections in ({"annotated": None} | ({"detector's": tracks} if tracks else {})).items():
        jaxvrd.evaluate(
            workdir, detections=detections, save_segments=segments, settings={"association.method": "entity"}
        )
        videos, truth = read_study(segments, data, "test")
        for method, configs in ASSOCIATIONS.items():
            if configs[1:]:
                matches = cross_fit(videos, truth, configs, sweep(videos, truth, configs)).matches
            else:
                matches = [match_video(truth[key], own) for key, own in jaxvrd.associate(videos, configs[0]).items()]
            scores[f"{kind}|{method}"] = score_videos(dataset, "test", matches, {}).metrics
    saved.write_text(json.dumps(scores))
    return scores


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--tracks")
    parser.add_argument("--only", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--runs", help="a folder that keeps the runs, so that a stopped benchmark goes on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        shared = options.data, options.tracks, options.runs or scratch
        pending = {
            name: [pool.apply_async(run, (name, seed, *shared)) for seed in range(options.seeds)]
            for name in options.only
        }
        rows = []
        for name, results in pending.items():
            seeds = [result.get() for result in results]
            for key in seeds[0]:
                values = np.array([[scores[key][measure] for measure in MEASURES] for scores in seeds])
                rows.append([name, *key.split("|"), *(f"{own.mean():.1f} ± {own.std():.1f}" for own in values.T)])
    print_table(["predictor", "tracks", "association", *MEASURES], rows, text_columns=3)


if __name__ == "__main__":
    main()
