"""The association methods side by side, on degraded input too, and what each part of entity association adds.

python benchmarks/association_quality.py [--segments FILE.npz --data DIR] [--split test]
"""

import tempfile
from pathlib import Path

import common
import numpy as np

from jaxvrd import EntityConfig, GreedyConfig, MHAConfig
from jaxvrd.pipeline.sweep import GOAL, read_study, sweep
from jaxvrd.report.tables import print_table

METHODS = {
    "entity": EntityConfig(),
    "MHA": MHAConfig(),
    **{f"greedy, {pool}": GreedyConfig(pool=pool) for pool in ("mean", "max", "sum")},
}
WITHOUT = {
    "fusing duplicates": EntityConfig(fuse=2),
    "the ladder of thresholds (one, at half the peak)": EntityConfig(lowest=0.5, highest=0.5),
    "smoothing over time": EntityConfig(smoothing=0),
    "counting an omitted predicate low": EntityConfig(silence=0),
    "linking across gaps": EntityConfig(misses=0),
    "averaging duplicates' boxes": EntityConfig(blend=0),
    "entity quality": EntityConfig(quality=0),
    "the length factor": EntityConfig(length=0.001),
    "second intervals": EntityConfig(alternatives=0),
}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--segments")
    parser.add_argument("--data")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = (options.segments, options.data) if options.segments else common.generated_study(Path(folder))
        videos, truth = read_study(*map(str, study), options.split)

    def changed(change):
        return {name: common.resegmented(video, **change(video.segments)) for name, video in videos.items()}

    emptied = changed(lambda segments: {"mask": segments.mask & (np.arange(len(segments.mask)) % 5 != 4)[:, None]})
    squared = changed(lambda segments: {"scores": segments.scores**2})
    clean, *degraded = (sweep(own, truth, list(METHODS.values())) for own in (videos, emptied, squared))
    rows = [
        [name, *clean[row].metrics.values(), *(points[row].metrics[GOAL] for points in degraded)]
        for row, name in enumerate(METHODS)
    ]
    print_table(["", *clean[0].metrics, "mAP, every fifth emptied", "mAP, squared"], rows)
    points = sweep(videos, truth, list(WITHOUT.values()))
    print_table(
        ["entity association without", "mAP"],
        [[part, point.metrics[GOAL]] for part, point in zip(WITHOUT, points, strict=True)],
    )


if __name__ == "__main__":
    main()
