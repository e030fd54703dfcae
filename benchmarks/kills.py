"""Kills a run with SIGKILL at seeded random moments, and compares where it ends with an unbroken run.

    python benchmarks/kills.py [--kills 20]

The first kills fall while data are being prepared. The others fall a random time after the run has next
begun a checkpoint, so that many land inside a save.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np

COMMAND = (
    "-m",
    "jaxvrd",
    "train",
    "--config",
    "demo",
    "--set",
    "steps=400",
    "knowledge.steps=100",
    "mapping.steps=100",
    "checkpoint_every=20",
)
WHILE_PREPARING = 4


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    rng, kills = np.random.default_rng(0), parser.parse_args().kills
    with tempfile.TemporaryDirectory() as temporary:
        folder, landed = Path(temporary), {"preparing data": 0, "saving": 0, "training": 0}
        shared = {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
        common.child(*COMMAND, "--workdir", folder / "unbroken", JAXVRD_CACHE=str(folder / "first"), **shared)
        shared["JAXVRD_CACHE"] = str(folder / "second")
        for kill in range(kills):
            pattern = (
                ("second/generated/*", "second/datasets/*/*/*incomplete*")[kill > 0]
                if kill < WHILE_PREPARING
                else "run/checkpoints/*/*tmp*"
            )
            before = set(folder.glob(pattern))
            process = subprocess.Popen(
                [sys.executable, *COMMAND, "--workdir", folder / "run"],
                env=os.environ | shared,
                stderr=subprocess.DEVNULL,
            )
            while process.poll() is None and not set(folder.glob(pattern)) - before:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.15 if kill < WHILE_PREPARING else 0.3))
            process.kill()
            if process.wait() >= 0:
                sys.exit(f"The run ended by itself before kill {kill + 1}, with status {process.returncode}.")
            saving = any(folder.glob("run/checkpoints/*/*tmp*"))
            landed[
                "preparing data" if not (folder / "run/config.json").exists() else "saving" if saving else "training"
            ] += 1
        common.child(*COMMAND, "--workdir", folder / "run", **shared)
        same = [
            name
            for name in ("model.safetensors", "losses.jsonl")
            if (folder / "run" / name).read_bytes() == (folder / "unbroken" / name).read_bytes()
        ]
    print(f"{kills} kills, while {landed}; byte for byte the same as an unbroken run's: {same}")
    sys.exit(len(same) != 2)


if __name__ == "__main__":
    main()
