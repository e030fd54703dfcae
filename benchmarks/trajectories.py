"""Improved dense trajectories with a linear classifier, on J-HMDB's 21 actions.

    python benchmarks/trajectories.py --data JHMDB --cache DIR [--fit WORDS]

The data has `train` and `test`, each with `media` and a `labels.json` that gives every clip's `action` and `source`.
The classifier is ridge regression on a whole clip's bag, whose penalty is cross-validated on the training clips.
`--fit` first fits the shipped codebooks on those, by k-means. `--cache` keeps each clip's descriptors.
"""

import multiprocessing
from functools import partial
from pathlib import Path

import common
import numpy as np
from scipy.cluster.vq import kmeans2

from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.formats.files import read_arrays, read_json
from jaxvrd.formats.videos import VideoSource
from jaxvrd.vision.motion.words import CODEBOOKS, bags, shipped_trajectory_encoder, video_trajectories

WIDTHS = {"shape": 30, "hog": 96, "mbh": 192, "hof": 108}
SAMPLES = 100_000  # for k-means, as in the paper
PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0)


def extract(cache, clip):
    """Returns the file that holds the clip's descriptors."""
    file = cache / f"{clip.stem}.npz"
    if not file.exists():
        keep_compiled_code()
        video = VideoSource(clip)
        parts = [part.descriptors for _, part in video_trajectories(video, video.header.frames)]
        joined = {name: [np.zeros((0, width)), *(part[name] for part in parts)] for name, width in WIDTHS.items()}
        np.savez(file, **{name: np.concatenate(rows).astype(np.float16) for name, rows in joined.items()})
    return file


def fit_codebooks(files, words):
    rng, samples = np.random.default_rng(0), []
    for clip in map(read_arrays, files):
        rows = rng.permutation(len(clip["shape"]))[: SAMPLES // len(files)]
        samples.append({name: clip[name][rows].astype(np.float32) for name in WIDTHS})
    joined = {name: np.concatenate([sample[name] for sample in samples]) for name in WIDTHS}
    return {name: kmeans2(rows, words, minit="points", seed=0)[0] for name, rows in joined.items()}


def clip_bags(encoder, files):
    words = (encoder.words(read_arrays(file)) for file in files)
    return bags(np.array([np.bincount(clip.ravel(), minlength=encoder.size) for clip in words]))


def classify(training, actions, others, penalty):
    names, classes = np.unique(actions, return_inverse=True)
    mean, targets = training.mean(0), np.eye(len(names))[classes]
    centred = training - mean
    weights = np.linalg.solve(centred @ centred.T + penalty * np.eye(len(centred)), targets - targets.mean(0))
    return names[((others - mean) @ centred.T @ weights).argmax(1)]


def cross_validated(features, actions, folds, penalty):
    right = [
        classify(features[folds != fold], actions[folds != fold], features[folds == fold], penalty)
        == actions[folds == fold]
        for fold in np.unique(folds)
    ]
    return 100 * np.concatenate(right).mean()


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--cache", required=True, type=Path)
    parser.add_argument("--fit", type=int, metavar="WORDS", help="in each codebook")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    labels, files = {}, {}
    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        for split in ("train", "test"):
            labels[split] = read_json(options.data / split / "labels.json")
            clips = [options.data / split / "media" / name for name in labels[split]]
            files[split] = pool.map(partial(extract, options.cache), clips, 1)
    if options.fit:
        codebooks = fit_codebooks(files["train"], options.fit)
        np.savez_compressed(CODEBOOKS, **{name: words.astype(np.float16) for name, words in codebooks.items()})
    training, test = (clip_bags(shipped_trajectory_encoder(), files[split]) for split in files)
    actions, truth = (np.array([label["action"] for label in labels[split].values()]) for split in labels)
    folds = np.array([stable_hash(label["source"]) % 5 for label in labels["train"].values()])
    validation, penalty = max((cross_validated(training, actions, folds, penalty), penalty) for penalty in PENALTIES)
    accuracy = 100 * np.mean(classify(training, actions, test, penalty) == truth)
    print(f"penalty {penalty}: {validation:.1f}% cross-validated on train, {accuracy:.1f}% on test")


if __name__ == "__main__":
    main()
