"""Segment predictors with association methods on the test split, with seeds pooled and 95% intervals.

    python benchmarks/video_models.py --data VIDVRD [--tracks FILE] [--tables NAME ...] [--seeds 3] [--jobs 1]

`paper` has the rows of Su et al. that need no pixels. Entity association, and with it the repair of a detector's
tracks, is cross-fitted: each half of the videos is scored with the settings that won on the other.
"""

import multiprocessing
import tempfile
from pathlib import Path

import common

import jaxvrd
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.tasks.evaluation import evaluate_matches
from jaxvrd.tasks.sweep import cross_fit, make_grid, sweep

MODELS = {
    "default": ("vidvrd_gcn", {}),
    "no graph layer": ("vidvrd_gcn", {"model.graph_layers": 0}),
    "no knowledge": ("vidvrd_gcn", {"knowledge.graph": "none"}),
    "gcn": ("vidvrd_gcn", {"model.name": "gcn"}),
    "fusion": ("vidor_fusion", {"dataset": "vidvrd"}),
    "linear": ("vidvrd_linear", {}),
    "GSTEG": ("vidvrd_gsteg", {}),
    "VRD-GCN": ("vidvrd_gcn_paper", {}),
}
METHODS = {"greedy": jaxvrd.GreedyConfig(), "MHA": jaxvrd.MHAConfig(), "MHRA": jaxvrd.MHRAConfig()}
ENTITY_GRID = {"same_span": [0.6, 0.7], "threshold_power": [0.7, 1.0, 1.4], "track_weight": [1.0, 3.0]}
REPAIRS = [
    {},  # the model's own
    {"repair.gap": 1, "repair.iou": 0.3, "repair.smoothing": 0.05},
    {"repair.gap": 0, "repair.smoothing": 0},
]
TABLES = {
    "paper": [
        *(("linear", method) for method in ("greedy", "MHRA", "MHA")),
        ("GSTEG", "greedy"),
        *(("VRD-GCN", method) for method in ("greedy", "MHA")),
    ],
    "association": [("default", method) for method in ("entity", "MHA", "greedy")],
    "predictors": [(name, "entity") for name in MODELS],
}
# The paper's claims that are not against its first row.
CLAIMS = [
    [("linear", "MHRA"), ("linear", "MHA")],
    [("VRD-GCN", "greedy"), ("VRD-GCN", "MHA")],
    [("linear", "MHA"), ("VRD-GCN", "MHA")],
]
MEASURES = [
    *(f"detection/{name}" for name in ("mAP", "R@50", "R@100")),
    *(f"tagging/P@{cut}" for cut in (1, 5, 10)),
    "zero_shot/detection/mAP",
    "generalized_zero_shot/detection/mAP",
]


def run(name, seed, methods, data, tracks, runs):
    """Trains one model, or takes it from `runs`. Returns its scores by the kind of tracks and the association."""
    keep_compiled_code()
    workdir, (config, settings) = Path(runs) / f"{name}-seed{seed}", MODELS[name]
    if not (workdir / "model.safetensors").exists():
        jaxvrd.train(jaxvrd.load_config(config, settings | {"seed": seed}), data, workdir)
    truth, scores = jaxvrd.read_truth(data), {}
    for kind, detections in tracks.items():
        repairs = REPAIRS if detections and "entity" in methods else REPAIRS[:1]
        versions = [observations(workdir, detections, repair) for repair in repairs]
        for method in methods - {"entity"}:
            scores[kind, method] = jaxvrd.score(jaxvrd.associate(versions[0], METHODS[method]), truth)
        if "entity" in methods:
            scores[kind, "entity"] = cross_fitted(versions, truth)
    return scores


def observations(workdir, detections, settings):
    jaxvrd.evaluate(workdir, detections=detections, settings=settings, save_segments=workdir / "segments.npz")
    return jaxvrd.read_segments(workdir / "segments.npz")


def cross_fitted(versions, truth):
    """Each half of the videos gets the version of the observations, and the settings, that won on the other half."""
    grid = make_grid(jaxvrd.EntityConfig(), ENTITY_GRID)
    fits = [cross_fit(videos, truth, grid, sweep(videos, truth, grid)) for videos in versions]
    matches = {}
    for half, names in enumerate(truth.halves()):
        best = max(fits, key=lambda fit, half=half: fit.chosen[half].halves[1 - half])
        matches |= {name: best.matches[name] for name in names}
    return evaluate_matches(dict(sorted(matches.items())), truth.vocabulary, truth.training_triplets(), {})


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--tracks", help="a detector's")
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--runs", help="a folder that keeps the runs, so that a stopped benchmark goes on")
    options = parser.parse_args()
    tracks = {"annotated": None} | ({"detected": options.tracks} if options.tracks else {})
    tables = [TABLES[name] for name in options.tables] + CLAIMS * ("paper" in options.tables)
    wanted = {}
    for name, method in (row for rows in tables for row in rows):
        wanted.setdefault(name, set()).add(method)
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        shared = options.data, tracks, options.runs or scratch
        pending = {
            name: [pool.apply_async(run, (name, seed, methods, *shared)) for seed in range(options.seeds)]
            for name, methods in wanted.items()
        }
        for rows in tables:
            for kind in tracks:
                runs = {
                    f"{name}, {method}": [job.get()[kind, method] for job in pending[name]] for name, method in rows
                }
                print(f"On {kind} tracks")
                common.print_comparison(runs, MEASURES)


if __name__ == "__main__":
    main()
