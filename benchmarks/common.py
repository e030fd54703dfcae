"""What the benchmarks share: timing, child processes, and generated observations."""

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np

from jaxvrd import Observations, compare, stack_segments
from jaxvrd.core.records import Vocabulary
from jaxvrd.datasets.generated_videos import generated_video
from jaxvrd.datasets.windows import holds
from jaxvrd.formats.segments import write_segments
from jaxvrd.formats.vidvrd import write_annotation
from jaxvrd.relations.clips import make_clip
from jaxvrd.relations.observations import SegmentScores, best_observations
from jaxvrd.report.comparison import difference, with_interval

ROOT = Path(__file__).resolve().parent.parent
VOCABULARY = Vocabulary(
    ("person", "dog", "car", "ball", "horse"),
    ("left", "right", "above", "toward", "away", *(f"other{n}" for n in range(15))),
)
# A child's peak memory starts at its parent's, so a small process in between does the measuring.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def parser(doc):
    return argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)


def machine():
    cores = len(os.sched_getaffinity(0))
    return f"{jax.device_count()} x {jax.devices()[0].device_kind}, {cores} cores, jax {jax.__version__}"


def seconds(action, repeats=1):
    """The fastest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        jax.block_until_ready(action())
        times.append(time.perf_counter() - start)
    return min(times)


def child(*arguments, **environment):
    """Runs Python. Returns its seconds and its peak memory in GB."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    elapsed, kilobytes = subprocess.run(
        command, env=os.environ | environment, stdout=subprocess.PIPE, check=True
    ).stdout.split()
    return float(elapsed), int(kilobytes) * 1024 / 1e9


def print_comparison(runs, measures):
    """`jaxvrd.compare` as Markdown: a row of scores for each run, then of differences from the first."""
    rows = compare(runs, measures).rows
    print("|  | " + " | ".join(dict.fromkeys(row.measure for row in rows)) + " |")
    for cell in (with_interval, difference):
        for name in runs:
            cells = [cell(row) for row in rows if row.run == name]
            if any(cells):
                print(f"| {name} | " + " | ".join(cells) + " |")
    print(flush=True)


def load_module(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def generated_observations(video, seed):
    """Two jittered copies of each track, with noisy confidences around the true relations."""
    rng = np.random.default_rng(seed)
    classes, triplets = (
        np.array([VOCABULARY.objects.index(track.label) for track in video.tracks]),
        video.triplets(VOCABULARY),
    )
    clip = make_clip(video.tracks * 2, np.tile(classes, 2), video.frames, 20)
    boxes = (clip.tracklets.boxes + rng.uniform(-6, 6, (*clip.ids.shape, 1, 4))).round()
    clip = clip._replace(tracklets=clip.tracklets._replace(boxes=boxes), ids=np.full_like(clip.ids, -1))
    segments = []
    for segment, held in enumerate(holds(video, len(boxes))):
        owner, pairs = clip.tracklets.track[segment] % len(video.tracks), clip.pairs(segment)
        true = np.zeros((len(classes), len(classes), len(VOCABULARY.predicates)))
        true[*video.pairs[held].T, triplets[held, 1]] = 1
        logits = 3.5 * true[*owner[pairs].T] - 2.5 + rng.normal(0, 1.3, (len(pairs), true.shape[-1]))
        scores = SegmentScores(1 / (1 + np.exp(-logits)), classes[owner, None], rng.uniform(0.5, 1, (len(owner), 1)))
        segments.append(best_observations(clip, segment, scores, 20, 200))
    return Observations(stack_segments(segments), VOCABULARY.objects, VOCABULARY.predicates)


def generated_study(folder, count=100):
    """Writes observations and their annotations, as the split `test`. Returns both paths."""
    videos = [generated_video(seed) for seed in range(count)]
    for video in videos:
        write_annotation(folder / "test" / f"{video.name}.json", video)
    write_segments(
        folder / "segments.npz",
        {video.name: generated_observations(video, seed) for seed, video in enumerate(videos)},
        "test",
    )
    return folder / "segments.npz", folder


def repeated(video, times):
    return Observations(
        jax.tree.map(lambda field: np.concatenate([field] * times), video.segments), video.objects, video.predicates
    )
