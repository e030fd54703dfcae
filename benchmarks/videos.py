"""Scores the default `detect`, from pixels, on labelled videos, and fits the weights of `with_actions`.

    python benchmarks/videos.py --data DIR [--parts fit search taught people vidvrd motion] [--set KEY=VALUE ...]

DIR holds jhmdb/ and ut-interaction/ (each with train/ and test/ as folders of examples), mot/videos/ (NAME.mp4 and
its ground truth NAME.txt), vidvrd/ and vidvrd-real/frames/. `people` needs the `trackers` package for HOTA.

fit     The weights, from both `train` folders, and the scores on those with each verb left out of the fit.
search  Both `test` folders: as shipped, and with each verb left out of the fit. J-HMDB's nine actions that have a
        triplet are scored against clap, sit, stand and wave. `detect` is asked for all of a folder's names.
taught  ut-interaction/test, after `train --set init=ready dataset=examples` on its train folder.
people  HOTA of the people who score 0.3 or more.
vidvrd  The one ImageNet-VidVRD test video that has frames, asked for that dataset's names.
motion  How often a relation of motion holds in a segment, by its score, on the annotated tracks of vidvrd/test.
"""

import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from jaxvrd import RelationDetector, load_config, load_model, train
from jaxvrd.core.arrays import take
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.geometry import to_xywh
from jaxvrd.core.logistic import fit_logistic
from jaxvrd.core.records import Vocabulary, label_key
from jaxvrd.core.settings import assignments
from jaxvrd.datasets.windows import holds
from jaxvrd.formats.files import read_json
from jaxvrd.formats.videos import VideoSource
from jaxvrd.formats.vidvrd import read_annotation
from jaxvrd.inference.segments import observe
from jaxvrd.metrics import match_video
from jaxvrd.metrics.search import search_metrics
from jaxvrd.metrics.videos import video_metrics
from jaxvrd.relations.scene.clip_lessons import pairs_of
from jaxvrd.relations.scene.windows import action_features, with_actions
from jaxvrd.relations.video.motion_only import MotionPredictor
from jaxvrd.tasks.clip_teaching import windows_of

SETS = ("jhmdb", "ut-interaction")
WITHOUT_OBJECT = ("clap", "sit", "stand", "wave")
CLIPS_TO_FIT = 8  # of each action
# The scene model's logit is held near a weight of 1. These few actions cannot show how much layout matters to others.
PRIOR, SPREAD = np.array([1.0, 0, 0, 0]), np.array([0.1, 1, 1, 10])


class Clips(NamedTuple):
    files: list[Path]
    asked: list[tuple[str, str, str]]  # every combination of the names
    truth: np.ndarray  # [clips, asked]

    def detector(self, settings, model=None):
        subjects, predicates, objects = zip(*self.asked, strict=True)
        return RelationDetector(model, config=settings, classes=sorted({*subjects, *objects}), predicates=predicates)


def read_clips(folder, most=None):
    labels, counts = {}, Counter()
    for name, label in read_json(folder / "labels.json").items():
        action = label.get("action")
        counts[action] += 1
        if action is None or ((label["triplet"] or action in WITHOUT_OBJECT) and counts[action] <= (most or np.inf)):
            labels[folder / "media" / name] = tuple(label["triplet"] or ())
    subjects, predicates, objects = (sorted(set(names)) for names in zip(*filter(None, labels.values()), strict=True))
    asked = [(subject, predicate, object_) for subject in subjects for predicate in predicates for object_ in objects]
    return Clips(list(labels), asked, np.array([[label == triplet for triplet in asked] for label in labels.values()]))


def detected(clips, detector):
    """[clips, asked]: each triplet's best score, as a search finds it."""
    scores = np.zeros(clips.truth.shape)
    for row, file in enumerate(clips.files):
        for relation in detector(file):
            if relation.triplet in clips.asked:
                column = clips.asked.index(relation.triplet)
                scores[row, column] = max(scores[row, column], relation.score)
    return scores


def watched(clips, settings):
    """Each clip's windows, without their vectors, and each asked triplet's column in them."""
    detector = clips.detector(settings)
    columns = [detector.predictor.predicates.index(predicate) for _, predicate, _ in clips.asked]
    windows = [[w._replace(vectors=None) for w in windows_of(detector, VideoSource(file))] for file in clips.files]
    return windows, columns


def examples(clips, windows, columns):
    """For each clip and triplet that has a sentence: the features of its likeliest pair, its truth and its verb."""
    for truth, of_clip in zip(clips.truth, windows, strict=True):
        features = list(map(action_features, of_clip))
        for (subject, verb, object_), column, label in zip(clips.asked, columns, truth, strict=True):
            each = zip(features, of_clip, strict=True)
            rows = [row for values, window in each for row in values[pairs_of(window, subject, object_), column]]
            if rows and np.isfinite(best := max(rows, key=lambda row: row[0])).all():
                yield best, label, verb


def fit(rows, without=None):
    features, labels, _ = map(np.array, zip(*(row for row in rows if row[2] != without), strict=True))
    return fit_logistic(features.astype(float), labels, PRIOR, SPREAD)


def left_out_scores(clips, windows, columns, rows):
    """As `detected`, but each verb has weights that were fitted without it."""
    scores = np.zeros(clips.truth.shape)
    for verb in {verb for _, verb, _ in clips.asked}:
        weights = fit(rows, verb)
        for row, of_clip in enumerate(windows):
            for window in of_clip:
                chances = with_actions(window, weights)
                for place, (subject, predicate, object_) in enumerate(clips.asked):
                    if predicate == verb:
                        found = chances[pairs_of(window, subject, object_), columns[place]]
                        scores[row, place] = found.max(initial=scores[row, place])
    return scores * (scores >= 0.001)


def calibration(scores, truth):
    """The mean score and the share that is right, in each fifth of the range."""
    fifths = np.minimum(5 * scores, 4).astype(int)
    return ", ".join(f"{scores[at].mean():.2f}: {truth[at].mean():.2f}" for n in range(5) if (at := fifths == n).any())


def report(title, scores, truth):
    metrics = {name: round(float(value), 1) for name, value in search_metrics(scores, truth).items()}
    print(title, f"({len(truth)} clips)", metrics, "| score: share right", calibration(scores, truth), flush=True)


def actions(data, settings, parts):
    training = {name: read_clips(data / name / "train", CLIPS_TO_FIT) for name in SETS}
    seen = {name: watched(clips, settings) for name, clips in training.items()}
    rows = [row for name in SETS for row in examples(training[name], *seen[name])]
    print("ACTION_WEIGHTS =", fit(rows).round(2).tolist())
    for name, clips in training.items():
        report(f"{name}/train, verbs left out", left_out_scores(clips, *seen[name], rows), clips.truth)
    for name in SETS if "search" in parts else ():
        clips = read_clips(data / name / "test")
        report(f"{name}/test, as shipped", detected(clips, clips.detector(settings)), clips.truth)
        report(f"{name}/test, verbs left out", left_out_scores(clips, *watched(clips, settings), rows), clips.truth)


def taught(data, settings):
    clips = read_clips(data / "ut-interaction/test")
    with tempfile.TemporaryDirectory() as workdir:
        config = load_config("retrain", {"dataset": "examples"})
        train(config, data=data / "ut-interaction/train", workdir=workdir)
        report("ut-interaction/test, taught", detected(clips, clips.detector(settings, workdir)), clips.truth)


def people(data, settings):
    import tracking

    sequences, runs = [], []
    for file in sorted((data / "mot/videos").glob("*.mp4")):
        found = RelationDetector(config=settings)(file)
        tracks = [track for track in found.objects.values() if track.label == "person" and track.score >= 0.3]
        frames = [[] for _ in found.clock[:-1]]
        for track in tracks:
            for frame, box in zip(track.frames, to_xywh(track.boxes + 1), strict=True):  # MOT counts pixels from 1
                frames[frame].append([track.id, *box])
        truth = np.loadtxt(file.with_suffix(".txt"), delimiter=",")[:, :9]
        truth[:, 7:] = 1  # MOT15 has no class and no visibility there
        sequences.append(tracking.Sequence(file.stem, 0, [], truth))
        runs.append(tracking.Run([np.reshape(rows, (-1, 5)) for rows in frames], 0))
    print(f"mot/videos: HOTA {tracking.hota(sequences, runs):.1f}", flush=True)


def vidvrd(data, settings):
    (frames,) = (data / "vidvrd-real/frames").iterdir()
    names = [(data / f"vidvrd-real/{kind}.txt").read_text().split() for kind in ("object", "predicate")]
    truth = read_annotation(data / f"vidvrd/test/{frames.name}.json").relations(Vocabulary(*map(tuple, names)))
    found = RelationDetector(config=settings, classes=names[0], predicates=names[1])(frames)[:200]
    metrics = video_metrics([match_video(truth, found)])
    print(frames.name, {name: round(float(value), 1) for name, value in metrics.items()}, flush=True)


def motion(data, settings):
    predictor, scores, truth = MotionPredictor(load_model("ready_video")), [], []
    config = RelationDetector(config=settings).config
    for video in map(read_annotation, sorted((data / "vidvrd/test").glob("*.json"))):
        observed = observe(predictor, config, [track.filled() for track in video.tracks], video.frames, 20).observations
        ids = np.array([track.id for track in video.tracks])[video.pairs].tolist()
        for number, holding in enumerate(holds(video, len(observed))):
            true = {(*ids[row], label_key(video.predicates[row])) for row in np.flatnonzero(holding)}
            segment = take(observed.segments, number)
            for row in np.flatnonzero(segment.mask & (segment.scores[:, 1] >= 0.15)):
                scores.append(segment.scores[row, 1])
                truth.append(
                    (*segment.ids[segment.tracklets[row]], predictor.predicates[segment.triplets[row, 1]]) in true
                )
    print(f"motion, {len(scores)} observations | score: share right", calibration(np.array(scores), np.array(truth)))


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", default=["fit", "search", "taught", "people", "vidvrd", "motion"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    keep_compiled_code()
    settings = assignments(options.set)
    if {"fit", "search"} & set(options.parts):
        actions(options.data, settings, options.parts)
    for part in (taught, people, vidvrd, motion):
        if part.__name__ in options.parts:
            part(options.data, settings)


if __name__ == "__main__":
    main()
