"""Puts `train` and `detect` through faults, and compares where they end with unbroken runs, byte for byte.

    python benchmarks/faults.py [--kills 20] [--only kills reads disk cache hosts]

kills   SIGKILL at seeded moments, each soon after a preparation, a checkpoint or a result was begun
reads   strace makes every read of some files fail with EIO
disk    a small tmpfs, mounted in a namespace of its own, is filled up
cache   every file of the cache is cut off, or has a byte changed
hosts   two processes on loopback, where preparing the data takes a minute

It needs Linux, with strace and unshare. `detect` gets a stand-in detector.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import common
import numpy as np
from PIL import Image

from jaxvrd.datasets.generated_scenes import generate_scenes
from jaxvrd.formats.videos import writing_video

SETTINGS = "dataset=vrd", "knowledge.steps=60", "mapping.steps=60", "checkpoint_every=20", "log_every=10"
DETECTOR = "--detector", "tests.outside.detector:find_riders", "--set", "crops=0"
STEPS, PICTURES, KILLS_WHILE_PREPARING = 600, 80, 4
SLOW_CONFIG = """
import time
from jaxvrd import load_config
from jaxvrd.datasets.builders import Vrd

prepare = Vrd._split_generators
Vrd._split_generators = lambda self, dl_manager: time.sleep(60) or prepare(self, dl_manager)

def get_config():
    return load_config("demo")
"""


def require(condition, fault):
    if not condition:
        sys.exit(f"FAILED: {fault[-2000:]}")


def contents(folder):
    """Less the hidden files: locks, seals and what a kill left half written."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in files if not any(part[0] == "." for part in path.parts)}


class Study:
    """The inputs, and the unbroken runs to compare with."""

    def __init__(self, folder):
        self.folder, self.cache, self.rng = folder, folder / "cache", np.random.default_rng(0)
        os.environ["JAXVRD_CACHE"] = str(self.cache)
        if not (folder / "data").exists():
            self.write_inputs()
            self.run(self.train(folder / "unbroken"))
            self.run(self.detect(folder / "whole"))
        self.results = contents(folder / "whole")

    def write_inputs(self):
        shutil.move(generate_scenes(2000, False, False), self.folder / "data")
        (self.folder / "media").mkdir()
        for number in range(PICTURES):
            Image.new("RGB", (320 + number, 240), (number, 90, 90)).save(self.folder / f"media/{number:02}.png")
            if number % 40 == 5:
                with writing_video(self.folder / f"media/{number:02}-clip.mp4", 10) as write:
                    for frame in range(40):
                        write(np.full((240, 320, 3), number, np.uint8), frame / 10)

    def train(self, workdir, steps=STEPS, config="demo"):
        places = "--data", self.folder / "data", "--workdir", workdir
        return "train", "--config", config, *places, "--set", *SETTINGS, f"steps={steps}"

    def detect(self, output):
        return "detect", self.folder / "media", "--folders", "photos", *DETECTOR, "-o", output

    def start(self, arguments, wrapper=()):
        command = list(map(str, [*wrapper, sys.executable, "-m", "jaxvrd", *arguments]))
        return subprocess.Popen(command, cwd=common.ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def run(self, arguments):
        process = self.start(arguments)
        said = process.communicate()[1]
        require(not process.returncode, said)
        return said

    def fail(self, arguments, cause, wrapper=()):
        process = self.start(arguments, wrapper)
        said = process.communicate()[1]
        require(process.returncode in (1, 2) and cause in said and "Traceback" not in said, said)

    def kill(self, arguments, pattern, longest_wait):
        """Kills a command some time after a new file matches the pattern."""
        before, process = set(self.folder.glob(pattern)), self.start(arguments)
        while process.poll() is None and not set(self.folder.glob(pattern)) - before:
            time.sleep(0.005)
        time.sleep(self.rng.uniform(0, longest_wait))
        process.kill()
        said = process.communicate()[1]
        require(process.returncode < 0, f"it ended before the kill: {said}")
        require("damaged" not in said, said)

    def finish_training(self, workdir):
        said = self.run(self.train(workdir))
        for name in ("model.safetensors", "losses.jsonl", "metrics.json"):
            same = (workdir / name).read_bytes() == (self.folder / "unbroken" / name).read_bytes()
            require(same, f"{name} is not the unbroken run's")
        require(not any(workdir.glob("checkpoints/*/damaged*")), "a checkpoint was set aside")
        return said

    def finish_detecting(self, output):
        self.run(self.detect(output))
        found = contents(output)
        differing = [path for path in {*found, *self.results} if found.get(path) != self.results.get(path)]
        require(not differing, f"not as in the unbroken run: {differing}")


def kills(study, count):
    run, landed = study.folder / "killed", Counter()
    shutil.rmtree(study.cache / "datasets")
    for kill in range(count):
        preparing = kill < KILLS_WHILE_PREPARING
        pattern = "cache/datasets/*/*/*incomplete*" if preparing else "killed/checkpoints/*/*tmp*"
        study.kill(study.train(run), pattern, 0.3)
        saving = any(run.glob("checkpoints/*/*tmp*"))
        landed["preparing data" if not run.exists() else "saving" if saving else "training"] += 1
    study.finish_training(run)
    yield f"{count} kills of train, while {dict(landed)}"

    output, kept, halfway = study.folder / "killed-out", {}, 0
    for _ in range(count):
        study.kill(study.detect(output), "killed-out/*.relations.json", 0.06)
        earlier, kept = kept, contents(output)
        require(earlier.items() <= kept.items() <= study.results.items(), "a result is lost, or half written")
        halfway += len(kept) % 3 > 0  # an input has three files
    study.finish_detecting(output)
    yield f"{count} kills of detect, {halfway} of them between one input's files"


def reads(study, _):
    def failing(files):
        calls, paths = "read,pread64,readv,preadv", [part for file in files for part in ("-P", file)]
        quiet = "-f", "--seccomp-bpf", "-o", os.devnull
        return "strace", *quiet, "-e", f"trace={calls}", "-e", f"inject={calls}:error=EIO", *paths

    run = study.folder / "unread"
    study.run(study.train(run, 100))
    patterns = (
        "checkpoints/head/*/**/d/*",
        "checkpoints/**/_*",
        "losses.jsonl",
        "config.json",
        "../cache/**/*array_rec*",
    )
    for pattern in patterns:
        before = contents(run), contents(study.cache / "datasets")
        files = [path.resolve() for path in run.glob(pattern)]
        study.fail(study.train(run), "Input/output error", failing(files))
        require((contents(run), contents(study.cache / "datasets")) == before, f"errors in {pattern} changed files")
    require("from step 100" in study.finish_training(run), "it did not resume")

    output = shutil.copytree(study.folder / "whole", study.folder / "unread-out")
    files = study.folder / "media/30.png", output / "30.relations.json"
    for file in files:
        file.touch()  # a file with the times of the last run is not read
        study.fail(study.detect(output), "Input/output error", failing([file]))
        # The report changes, since it lists failures.
        results = {path: content for path, content in study.results.items() if path.name != "report.html"}
        require(results.items() <= contents(output).items(), f"errors in {file} changed results")
    study.finish_detecting(output)
    yield f"read errors in {len(patterns)} kinds of train's files and {len(files)} of detect's"


@contextmanager
def filled(disk, free_kilobytes):
    with (disk / "filling").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - 1024 * free_kilobytes)
    yield
    (disk / "filling").unlink()


def disk(study, _):
    small, free = study.folder / "small", (0, 8, 40, 200)
    small.mkdir()
    # A result names its input by a relative path, so the unbroken run must lie equally deep.
    study.run(study.detect(study.folder / "roomy/out"))
    study.results = contents(study.folder / "roomy/out")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "none", small], check=True)
    study.run(study.train(small / "run", 100))
    model = (small / "run/model.safetensors").read_bytes()
    for kilobytes in free:
        for command in (study.train(small / "run"), study.detect(small / "out")):
            with filled(small, kilobytes):
                study.fail(command, "Free some space")
        require((small / "run/model.safetensors").read_bytes() == model, "the finished model is lost")
    require("from step 100" in study.finish_training(small / "run"), "it did not resume")
    study.finish_detecting(small / "out")

    os.environ["JAXVRD_CACHE"] = str(small / "cache")
    with filled(small, 40):
        study.fail(study.train(study.folder / "cramped"), "Free some space")
    study.finish_training(study.folder / "cramped")
    os.environ["JAXVRD_CACHE"] = str(study.cache)
    yield f"a disk with {', '.join(map(str, free))} kB free under both commands, and a full one under the cache"


def cache(study, _):
    def cut(content):
        return content[: len(content) // 2]

    def changed(content):
        middle = len(content) // 2
        return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]

    for damage in (cut, changed):
        damaged = {study.cache / path: damage(content) for path, content in contents(study.cache).items() if content}
        for path, content in damaged.items():
            path.write_bytes(content)
        study.finish_training(study.folder / damage.__name__)
        study.finish_detecting(study.folder / f"{damage.__name__}-out")
        mended = sum(not path.exists() or path.read_bytes() != content for path, content in damaged.items())
        yield f"a cache with each file {damage.__name__}, where {mended} of {len(damaged)} files were made again"


def hosts(study, _):
    config, run = study.folder / "slow.py", study.folder / "two"
    config.write_text(SLOW_CONFIG)
    shutil.rmtree(study.cache / "datasets")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        job = "--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--num-processes", 2, "--process-id"
    began = time.time()
    for process in [study.start((*study.train(run, 40, config), *job, number)) for number in (0, 1)]:
        said = process.communicate()[1]
        require(not process.returncode, said)
    prepared = next(study.cache.glob("datasets/*/.digests")).stat().st_mtime - began
    require(prepared > 60 and (run / "metrics.json").exists(), "the slow preparation did not happen")
    yield f"two processes that both finished, with the data ready after {prepared:.0f} s"


FAULTS = {fault.__name__: fault for fault in (kills, reads, disk, cache, hosts)}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--kills", type=int, default=20, help="of each command")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--inside", type=Path, help="the folder of a study that is under way, in a mount namespace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        study = Study(options.inside or Path(temporary))
        for name in options.only:
            if name == "disk" and not options.inside:
                again = sys.executable, __file__, "--only", name, "--inside", study.folder
                require(not subprocess.run(["unshare", "--map-root-user", "--mount", *again]).returncode, name)
                continue
            for line in FAULTS[name](study, options.kills):
                print(f"nothing lost: {line}", flush=True)


if __name__ == "__main__":
    main()
