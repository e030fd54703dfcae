"""Time and memory at the usual size and at ten times that, on generated data.

    python benchmarks/scaling.py [--only images videos association genome]

Training runs a fixed number of steps, so its time is that of preparing, reading and evaluating.
`genome` is a file of Visual Genome's real size, beside a tenth of it.
"""

import tempfile
from pathlib import Path

import common
import numpy as np

from jaxvrd.formats.files import to_json
from jaxvrd.report.tables import print_table

SHORT = "steps=50", "knowledge.steps=50"


def write_genome(folder, images):
    """About 21 relationships an image, with names drawn from long-tailed lists."""
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (60_000, 7))]

    def item(number):
        x, y, w, h = rng.integers(1, 400, 4).tolist()
        return {
            "name": words[rng.zipf(1.3) % len(words)],
            "x": x,
            "y": y,
            "w": w,
            "h": h,
            "object_id": number,
            "merged_object_ids": [number] * 3,
            "synsets": ["dog.n.01"],
        }

    folder.mkdir(parents=True)
    with (folder / "relationships.json").open("wb") as file:
        for image in range(images):
            items = [item(100 * image + number) for number in range(20)]
            pairs = enumerate(rng.integers(20, size=(rng.poisson(21.4), 2)).tolist())
            rows = [
                {
                    "predicate": words[rng.zipf(1.5) % 30_000].upper(),
                    "subject": items[s],
                    "object": items[o],
                    "relationship_id": row,
                    "synsets": [],
                }
                for row, (s, o) in pairs
            ]
            file.write((b"," if image else b"[") + to_json({"image_id": image, "relationships": rows}))
        file.write(b"]")


def commands(job, times, folder):
    """Yields (name, arguments) in the order that they must run."""
    train = "-m", "jaxvrd", "train", "--workdir", folder / "run", "--config"
    if job == "images":
        yield (
            f"train and evaluate, {4000 * times:,} images",
            (*train, "demo", "--set", *SHORT, f"generated={4000 * times}"),
        )
    elif job == "videos":
        yield (
            f"train and evaluate, {300 * times:,} videos",
            (*train, "demo_video", "--set", *SHORT, f"generated={300 * times}"),
        )
    elif job == "association":
        segments, data = common.generated_study(folder, 50 * times)
        yield f"associate, {50 * times:,} videos", ("-m", "jaxvrd", "associate", segments, "-o", folder / "out.json")
        yield (
            "score that file",
            ("-m", "jaxvrd", "evaluate", "--predictions", folder / "out.json", "--dataset", "vidvrd", "--data", data),
        )
    else:
        write_genome(folder, images := 108_077 * times // 10)
        yield (
            f"prepare Visual Genome, {images:,} images",
            ("-c", f"from jaxvrd.datasets.builders import VisualGenome as V; V({str(folder)!r}).prepare_quietly()"),
        )
        yield "train and evaluate on it", (*train, "vg_kg", "--data", folder, "--set", *SHORT)


def main():
    jobs = ["images", "videos", "association", "genome"]
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    print(common.machine())
    for job in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as temporary:
            usual, large = (
                [
                    (name, *common.child(*arguments, JAXVRD_CACHE=f"{temporary}/cache{times}"))
                    for name, arguments in commands(job, times, Path(temporary, str(times)))
                ]
                for times in (1, 10)
            )
        rows = [
            [name, seconds, memory, seconds / small[1], memory / small[2]]
            for small, (name, seconds, memory) in zip(usual, large, strict=True)
        ]
        print_table(["", "seconds", "GB", "time against a tenth", "memory against a tenth"], rows)


if __name__ == "__main__":
    main()
