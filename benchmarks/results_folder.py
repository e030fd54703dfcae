"""What one more picture, and a search, cost in a results folder of 2,000 results and in one of 20,000.

    python benchmarks/results_folder.py WORK [--sizes 2000 20000]

WORK keeps the folders between runs, and needs 2.5 GB. A result has the ready model's 200 best relations among 12 boxes.
A hundred results come from `detect`, and the others are copies of those with newly drawn classes. No network runs, so
nothing hides the folder's own cost.
"""

import os
import shutil
import uuid
from pathlib import Path

import numpy as np
from common import child, machine, parser
from PIL import Image
from random_boxes import CLASSES, draw_classes

import jaxvrd
from jaxvrd.formats.files import read_json, to_json
from jaxvrd.knowledge.names import read_class
from jaxvrd.results.slots import Slot

ORIGINALS = 100
RARE, RARE_RESULTS = "unicorn", 20  # a class that every size has equally often
DETECTOR = "--detector", f"{Path(__file__).with_name('random_boxes.py')}:find", "--set", "crops=0"
SEARCHES = {
    "search with the same answer": {"object": RARE},
    "search by a predicate alone": {"predicate": "hold", "min_score": 0.9},
    "search that finds nothing": {"predicate": "kick", "object": "animal", "min_score": 1},
    "search whose answer grows": {"subject": "person", "predicate": "hold"},
}


def picture(path, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (320, 240), tuple(rng.integers(256, size=3).tolist())).save(path)
    return path


def fill(folder, originals, size):
    rng, senses = np.random.default_rng(0), {name: read_class(name).sense for name in CLASSES}
    senses |= {"person": "person.n.01", RARE: ""}
    Slot(folder, "").preview.parent.mkdir(parents=True)
    for number in range(size):
        original, copy = Slot(originals, str(number % ORIGINALS)), Slot(folder, f"{number:06d}")
        result, key = read_json(original.predictions), f"{copy.stem}.png"
        (objects,), (relations,) = result["objects"].values(), result["results"].values()
        drawn = [RARE] * len(objects) if number < RARE_RESULTS else draw_classes(rng, len(objects))
        labels = [old["label"] if old["label"] == "person" else new for old, new in zip(objects, drawn, strict=True)]
        for item in objects:
            item["label"] = labels[item["id"]]
        for relation in relations:
            relation["triplet"][::2] = labels[relation["subject_id"]], labels[relation["object_id"]]
        result["origin"] |= {"key": key, "content": key, "senses": {label: senses[label] for label in labels}}
        result |= {"source": f"../photos/{key}", "objects": {key: objects}, "results": {key: relations}}
        copy.predictions.write_bytes(to_json(result))
        for file, target in zip(original.media(False), copy.media(False), strict=True):
            shutil.copyfile(file, target)


def command(*arguments):
    """Its seconds, its processor seconds, and its peak memory in GB."""
    before = os.times()
    seconds, memory = child("-m", "jaxvrd", *arguments)
    after = os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system, memory


def print_row(name, runs):
    """The least seconds of each size's runs, since other work on the machine only adds to them."""
    best = [(*np.min(of_size, 0)[:2], np.max(of_size, 0)[2]) for of_size in runs]
    cells = [f"{seconds:.2f} s ({processor:.2f} s), {memory:.2f} GB" for seconds, processor, memory in best]
    ratios = np.divide(best[-1], best[0])
    print(f"| {name} | {' | '.join(cells)} | {ratios[0]:.2f} ({ratios[1]:.2f}) |", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("work", type=Path)
    options.add_argument("--sizes", type=int, nargs="+", default=[2000, 20000])
    options.add_argument("--repeats", type=int, default=7)
    options = options.parse_args()
    work, folders = options.work, [options.work / str(size) for size in options.sizes]
    if not (work / "originals").exists():
        rng = np.random.default_rng(0)
        pictures = [picture(work / f"photos/{number}.png", rng) for number in range(ORIGINALS)]
        command("detect", *pictures, *DETECTOR, "-o", work / "originals")
    for folder, size in zip(folders, options.sizes, strict=True):
        if not folder.exists():
            fill(folder, work / "originals", size)

    def add_picture(folder):
        path = picture(work / f"photos/{uuid.uuid4().hex}.png", np.random.default_rng())
        return command("detect", path, *DETECTOR, "-o", folder)

    def measure(name, action):
        """The sizes take turns, so that a slow minute slows them alike."""
        turns = [[action(folder) for folder in folders] for _ in range(options.repeats)]
        print_row(name, np.swapaxes(turns, 0, 1))

    print(f"{machine()}\n\n| Wall time (processor time), memory | {' | '.join(map(str, options.sizes))} | Ratio |")
    if not any((folder / ".jaxvrd").exists() for folder in folders):
        print_row("first run, which makes the index and the report", [[add_picture(folder)] for folder in folders])
    measure("add one picture", add_picture)
    for name, query in SEARCHES.items():
        rows = " and ".join(f"{len(jaxvrd.search(folder, **query)):,}" for folder in folders)
        arguments = [f"--{key.replace('_', '-')}={value}" for key, value in query.items()]
        measure(f"{name} ({rows} rows)", lambda folder, arguments=arguments: command("search", folder, *arguments))


if __name__ == "__main__":
    main()
