"""Runs the numeric tests on this machine's default device, and times the main computations there beside its CPU.

    pip install -e '.[cuda,test]'
    python benchmarks/accelerator.py [--videos 512] [--no-tests]

It needs no network: all input is generated, and the networks have random weights. Without an accelerator both columns
are the CPU.
"""

import subprocess
import sys

import common
import jax
import numpy as np

from jaxvrd import MHAConfig, load_config, mha_paths, stack_segments
from jaxvrd.core.devices import make_mesh
from jaxvrd.datasets.generated_videos import generated_video
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.named import TASKS
from jaxvrd.tracking.kcf import follow_lines
from jaxvrd.training.step import global_batch, make_init, make_step
from jaxvrd.vision.detr.model import Detr
from jaxvrd.vision.motion.flow import optical_flow
from jaxvrd.vision.network import IMAGES_PER_ACCELERATOR
from jaxvrd.vision.owlvit.model import OwlVitImage
from jaxvrd.vision.siglip.model import SiglipImage

STEPS, SEGMENTS = 20, 16
NUMERIC_TESTS = [
    "tests/association",
    "tests/core/test_core.py",
    "tests/relations",
    "tests/tracking/test_kcf.py",
    "tests/vision/test_motion.py",
    "tests/vision/test_vision.py",
]
NETWORKS = {
    "DETR at 448 x 832": (Detr(isolated=True), (448, 832)),
    "OWL-ViT": (OwlVitImage(), (768, 768)),
    "SigLIP": (SiglipImage(), (224, 224)),
}


def training_rate(name, device):
    config, mesh, seed, earlier = load_config(name), make_mesh([device]), np.uint32(0), {}
    for stage in TASKS[config.TASK](config, None).plan().stages:
        state = make_init(stage, mesh)(earlier, seed)
        frozen, earlier = earlier, earlier | {stage.name: state.result}
    step = make_step(stage, mesh)

    def run():
        nonlocal state
        for number in range(STEPS):
            state, _ = step(state, frozen, global_batch(stage, mesh, 0, number), seed, np.int32(number))
        return state

    return STEPS / common.seconds(run, 3)


def network_rate(network, device):
    """Through the batches that `detect` uses, from pixels on the host to results on the host."""
    model, shapes = network
    rng, count = np.random.default_rng(0), 1 if device.platform == "cpu" else IMAGES_PER_ACCELERATOR
    inputs = [rng.integers(256, size=(count, *shapes, 3), dtype=np.uint8)]
    inputs += [np.tile(shapes, (count, 1))] * isinstance(model, Detr)
    shapes = jax.eval_shape(model.init, jax.random.key(0), *inputs)
    weights = jax.tree.map(lambda leaf: 0.02 * rng.standard_normal(leaf.shape, np.float32), shapes)
    weights = jax.device_put(weights, device)
    return count / common.seconds(lambda: jax.device_get(model.apply(weights, *jax.device_put(inputs, device))), 5)


def kcf_rate(objects, device):
    frames = np.random.default_rng(0).integers(256, size=(16, 360, 640), dtype=np.uint8)
    lines = np.tile(np.linspace([100, 100, 160, 220], [140, 110, 200, 230], 16, dtype=np.float32), (objects, 1, 1))

    def run():
        on_device = jax.device_put((frames, lines), device)
        return jax.device_get(follow_lines(on_device[0], len(frames), on_device[1]))

    return objects * len(frames) / common.seconds(run, 5)


def flow_rate(shape, device):
    frames = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    return 1 / common.seconds(lambda: jax.device_get(optical_flow(*jax.device_put(tuple(frames), device))), 5)


def mha_rate(videos, device):
    videos = 8 if device.platform == "cpu" else videos
    distinct = [
        common.generated_observations(generated_video(seed, 15 * SEGMENTS + 15), seed).segments for seed in range(8)
    ]
    batch, config = (
        jax.device_put(stack_segments([distinct[video % 8] for video in range(videos)]), device),
        MHAConfig(),
    )
    run = jax.jit(jax.vmap(mha_paths, (0, None)))
    return videos * SEGMENTS / common.seconds(lambda: run(batch, config), 4)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--videos", type=int, default=512, help="in one batch of mha_step")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    status = 0
    if not options.no_tests:  # before this process takes the device's memory
        status = subprocess.run([sys.executable, "-m", "pytest", "-q", *NUMERIC_TESTS], cwd=common.ROOT).returncode
    rates = {f"{name}, steps a second": (training_rate, name) for name in ("demo", "demo_video", "demo_detector")}
    rates |= {f"{name}, pictures a second": (network_rate, network) for name, network in NETWORKS.items()}
    rates |= {"KCF, boxes a second": (kcf_rate, 2)}
    rates |= {"Optical flow at 320 x 240, pairs a second": (flow_rate, (240, 320))}
    rates |= {"mha_step, segments a second": (mha_rate, options.videos)}
    rows = [
        [name, *(rate(argument, device) for device in (jax.devices("cpu")[0], jax.devices()[0]))]
        for name, (rate, argument) in rates.items()
    ]
    print(common.machine())
    print_table(["", "CPU", jax.devices()[0].device_kind, "ratio"], [[*row, row[2] / row[1]] for row in rows])
    sys.exit(status)


if __name__ == "__main__":
    main()
