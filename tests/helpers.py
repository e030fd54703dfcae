import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from jaxvrd import Observations, Segment, stack_segments
from jaxvrd.datasets.generated_scenes import generate_scenes
from jaxvrd.formats.videos import writing_video
from jaxvrd.formats.weights import read_weights
from jaxvrd.vision.detector import ObjectFinder

ROOT = Path(__file__).parent.parent
TINY = [
    "--config",
    "demo",
    "--set",
    "generated=60",
    "steps=60",
    "batch_size=36",
    "model.width=32",
    "model.class_width=8",
    "knowledge.dimension=8",
    "knowledge.steps=20",
    "mapping.steps=20",
    "learning_rate=0.03",
    "negatives=1",
    "model.dropout=0.05",
    "checkpoint_every=20",
    "log_every=10",
]
TINY_VIDEO = [
    "--config",
    "demo_video",
    "--set",
    "generated=16",
    "steps=150",
    "batch_size=12",
    "model.width=32",
    "model.graph_layers=1",
    "knowledge.graph=none",
    "learning_rate=0.02",
]
TINY_DETECTOR = [
    "--config",
    "demo_detector",
    "--set",
    "generated=60",
    "steps=150",
    "batch_size=4",
    "learning_rate=0.004",
    "model.size=64",
]
OBJECTS, PREDICATES = ("person", "dog", "ball"), ("left", "chase", "watch")
RIDER, MOUNT = [130, 30, 189, 169], [70, 100, 269, 229]


def needs(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("JAXVRD_NO_SKIPS") else pytest.skip)(reason)


def start(*arguments, devices=1):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-m", "jaxvrd", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def start_two(*arguments, devices=(1, 1)):
    job = "--coordinator", free_address(), "--num-processes", 2
    return [start(*arguments, *job, "--process-id", host, devices=devices[host]) for host in (0, 1)]


def finish(*processes, status=0):
    try:
        outputs = [process.communicate(timeout=400) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    return outputs


def parameters(workdir):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(read_weights(workdir / "model.safetensors"))])


def load(path):
    return json.loads(Path(path).read_text())


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def coco(path, images, labels=("person", "zebra")):
    """`images` maps each entry of the file to how many of the rider and the mount it shows."""
    annotations = [
        {"image_id": image, "category_id": kind, "bbox": [x1, y1, x2 - x1 + 1, y2 - y1 + 1], "score": 0.9}
        for image, (_, count) in enumerate(images)
        for kind, (x1, y1, x2, y2) in enumerate([RIDER, MOUNT][:count])
    ]
    categories = [{"id": kind, "name": name} for kind, name in enumerate(labels)]
    listed = [{"id": image, **entry} for image, (entry, _) in enumerate(images)]
    return save(path, {"images": listed, "categories": categories, "annotations": annotations})


class Finder(ObjectFinder):
    """Stands in for the default detector."""

    TAKES_NAMES = FINDS_CLUTTER = True

    def __init__(self, objects):
        self.objects = objects

    def __call__(self, images):
        return [self.objects] * len(images)


def blank(path, size=(321, 241), colour="grey"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def clip(path, times):
    with writing_video(path, 10) as write:
        for second in times:
            write(np.full((241, 321, 3), 128, np.uint8), second)
    return path


def copied_scenes(folder, looks=False, drawn=False):
    """A copy of the generated scenes that stands for a user's dataset."""
    return Path(
        shutil.copytree(
            generate_scenes(60, looks, drawn), folder, ignore=None if drawn else shutil.ignore_patterns("*.png")
        )
    )


def tube(x, y=0, speed=0, start=0, side=100):
    left = x + speed * (start + np.arange(30.0))
    return np.column_stack([left, np.full(30, y), left + side - 1, np.full(30, y + side - 1)])


def observations(plain):
    """From segments in the oracle's form."""
    return Observations(stack_segments([Segment.from_arrays(*segment[1:]) for segment in plain]), OBJECTS, PREDICATES)


def random_video(seed, exact=False, length=None, crowd=None, triplets=2):
    """Segments in the oracle's form, some of them empty. `exact` keeps to float32's values, so ties are real."""
    rng, segments = np.random.default_rng(seed), []
    for number in range(rng.integers(1, 14) if length is None else length):
        count = crowd or (0 if rng.random() < 0.25 else rng.integers(1, 12))
        places = 200 * rng.integers(2, size=4) + (0 if exact else rng.uniform(0, 60, 4))
        boxes = np.array([tube(x) for x in places], np.float32).astype(float)
        scores = rng.integers(1, 5, (count, 3)) / 4 if exact else rng.uniform(0.05, 1.2, (count, 3)).astype(np.float32)
        names = [(0, rng.integers(triplets), 1) for _ in range(count)]
        segments.append((15 * number, boxes, names, rng.integers(4, size=(count, 2)).tolist(), scores.tolist()))
    return segments


def assert_same_paths(found, wanted):
    found, wanted = sorted(found.tolist()), sorted(([node[:2] for node in path], score) for path, score in wanted)
    assert [path for path, _ in found] == [path for path, _ in wanted]
    np.testing.assert_allclose([score for _, score in found], [score for _, score in wanted], rtol=1e-5)


def assert_same_relations(found, wanted):
    """Video relations, to within rounding."""

    def key(relation):
        return (
            relation[:3],
            relation[4:6],
            str(relation[9:]),
            round(relation.score, 3),
            relation.subject_boxes[0, 0].round(),
        )

    found, wanted = sorted(found, key=key), sorted(wanted, key=key)
    assert wanted and [key(relation)[:3] for relation in found] == [key(relation)[:3] for relation in wanted]
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.score == pytest.approx(theirs.score, rel=1e-3)
        np.testing.assert_allclose(ours[6:8], theirs[6:8], atol=0.01)
