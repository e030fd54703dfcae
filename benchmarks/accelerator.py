"""Training steps, DETR and batched `mha_step` on this machine's default device, each beside its CPU.

    python benchmarks/accelerator.py [--videos 512]

All input is generated, and DETR has random weights. Without an accelerator both columns are the CPU.
"""

import common
import jax
import numpy as np

from jaxvrd import MHAConfig, load_config, mha_init, mha_step, stack_segments
from jaxvrd.core.devices import make_mesh
from jaxvrd.datasets.generated_videos import generated_video
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.named import TASKS
from jaxvrd.training.step import global_batch, make_init, make_step
from jaxvrd.vision.detr.model import Detr

STEPS, SEGMENTS = 20, 16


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


def detr_rate(detr, device):
    forward = jax.jit(Detr(isolated=True).apply)
    count = 1 if device.platform == "cpu" else 16
    arguments = jax.device_put(
        (detr, np.zeros((count, 448, 832, 3), np.uint8), np.tile([448, 832], (count, 1))), device
    )
    return count / common.seconds(lambda: forward(*arguments), 4)


def mha_rate(videos, device):
    videos = 8 if device.platform == "cpu" else videos
    distinct = [
        common.generated_observations(generated_video(seed, 15 * SEGMENTS + 15), seed).segments for seed in range(8)
    ]
    batch, config = (
        jax.device_put(stack_segments([distinct[video % 8] for video in range(videos)]), device),
        MHAConfig(),
    )
    run = jax.jit(
        jax.vmap(
            lambda own: jax.lax.scan(
                lambda state, segment: mha_step(state, segment, config), mha_init(config, own), own
            )
        )
    )
    return videos * SEGMENTS / common.seconds(lambda: run(batch), 4)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--videos", type=int, default=512, help="in one batch of mha_step")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    shapes = jax.eval_shape(Detr().init, jax.random.key(0), np.zeros((1, 64, 64, 3)), np.array([[64, 64]]))
    detr = jax.tree.map(lambda leaf: rng.normal(0, 0.02, leaf.shape).astype(np.float32), shapes)
    rates = {f"{name}, steps a second": (training_rate, name) for name in ("demo", "demo_video", "demo_detector")}
    rates |= {
        "DETR at 448 x 832, frames a second": (detr_rate, detr),
        "mha_step, segments a second": (mha_rate, options.videos),
    }
    rows = [
        [name, *(rate(argument, device) for device in (jax.devices("cpu")[0], jax.devices()[0]))]
        for name, (rate, argument) in rates.items()
    ]
    print(common.machine())
    print_table(["", "CPU", jax.devices()[0].device_kind, "ratio"], [[*row, row[2] / row[1]] for row in rows])


if __name__ == "__main__":
    main()
