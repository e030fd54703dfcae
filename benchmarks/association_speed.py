"""Association, scoring and sweeps, each beside plain Python in the same run.

    python benchmarks/association_speed.py [--segments FILE.npz --data DIR] [--reference DIR]

Without files it generates observations. The baseline is tests/oracles, or the association.py and
scoring.py of --reference.
"""

import itertools
import tempfile
from pathlib import Path

import common
import numpy as np

from jaxvrd import (
    EntityConfig,
    GreedyConfig,
    MHAConfig,
    associate,
    find_paths,
    read_segments,
    read_video_predictions,
    write_predictions,
)
from jaxvrd.association.batched import associate_grid
from jaxvrd.formats.files import read_json
from jaxvrd.metrics import match_video, video_metrics
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.study import read_study

GRID = {"alpha": (0.4, 0.5, 0.6, 0.7), "gate": (0.4, 0.5, 0.6, 0.7), "gamma": (0.3, 0.6, 1.2, 2.4)}


def scores(relations, truth):
    return video_metrics([match_video(truth[name], relations[name]) for name in sorted(truth)])


def measure(segments, data, reference, folder):
    plain, plain_scoring = (common.load_module(reference / name) for name in ("association.py", "scoring.py"))
    videos, truth = read_study(str(segments), str(data), "test")
    plain_videos, *names = plain.read(segments, "test")
    plain_truth, rows = plain_scoring.video_truth(data / "test"), []

    def row(what, baseline, ours):
        rows.append([what, baseline, ours, baseline / ours])

    find_paths(read_segments(segments), MHAConfig())
    compilations = associate_grid._cache_size()
    find_paths(videos, MHAConfig(alpha=0, beta=0.9, gamma=1, gate=0.3, scale=1))
    print(
        f"compilations: {compilations} for the whole file, {associate_grid._cache_size() - compilations} more for "
        "other settings"
    )
    for name, config, method in (("MHA", MHAConfig(), plain.mha), ("greedy", GreedyConfig(), plain.greedy)):
        wanted = []
        baseline = common.seconds(lambda: wanted.extend(method(video) for video in plain_videos.values()))  # noqa: B023
        found = find_paths(videos, config)
        same = sum(
            sorted(path for path, _ in found[video].tolist()) == sorted([node[:2] for node in path] for path, _ in own)
            for video, own in zip(plain_videos, wanted, strict=True)
        )
        print(f"{name}: the same paths in {same} of {len(videos)} videos")
        row(f"{name} paths, warm", baseline, common.seconds(lambda config=config: find_paths(videos, config), 5))

    write_predictions(folder / "mha.json", associate(videos, MHAConfig()))
    ours, theirs = read_video_predictions(folder / "mha.json"), read_json(folder / "mha.json")["results"]
    row(
        "scoring in memory",
        common.seconds(lambda: plain_scoring.video_metrics(plain_truth, theirs), 2),
        common.seconds(lambda: scores(ours, truth), 3),
    )

    command = "-m", "jaxvrd", "associate", segments, "--split", "test", "--method", "mha", "-o", folder / "ours.json"
    cold, memory = common.child(*command, JAXVRD_CACHE=str(folder / "cold"))
    row(
        f"associate command, empty cache ({memory:.2f} GB)",
        common.child(reference / "association.py", segments, "test", folder / "plain.json")[0],
        cold,
    )

    grid = [option for key, values in GRID.items() for option in ("--grid", f"{key}={','.join(map(str, values))}")]
    command = (
        "-m",
        "jaxvrd",
        "sweep",
        segments,
        "--data",
        data,
        "--split",
        "test",
        "--method",
        "mha",
        *grid,
        "-o",
        folder / "sweep",
    )
    swept, memory = common.child(*command, JAXVRD_CACHE=str(folder / "cold"))
    points = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]

    def plain_point(point):
        relations = {
            name: plain.best_relations(video, plain.mha(video, **point), *names) for name, video in plain_videos.items()
        }
        return plain_scoring.video_metrics(plain_truth, relations)

    row(
        f"sweep command, 64 settings ({memory:.2f} GB)",
        64 * np.mean([common.seconds(lambda point=point: plain_point(point)) for point in points[::21]]),
        swept,
    )
    table = np.loadtxt(folder / "sweep/sweep.csv", delimiter=",", skiprows=1)[:, len(GRID) :]
    single = [list(scores(associate(videos, MHAConfig(**point)), truth).values()) for point in points]
    print(f"sweep: its rows differ from single runs by {np.abs(table - single).max():.2g} at most")
    print_table(["", "plain Python (s)", "jaxvrd (s)", "times as fast"], rows)

    longest, rows = max(videos.values(), key=len), []
    short = common.repeated(longest, -(-500 // len(longest)))
    for name, config in (("MHA", MHAConfig()), ("entity", EntityConfig())):
        times = [
            common.seconds(lambda own=own, config=config: associate(own, config), 4)
            for own in (videos, {"": short}, {"": common.repeated(short, 10)})
        ]
        rows.append([name, times[0], times[0] / (rows[0][1] if rows else times[0]), times[2] / times[1]])
    print_table(["", "relations, warm (s)", "against MHA", f"{10 * len(short)} segments against {len(short)}"], rows)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--segments", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--reference", type=Path, default=common.ROOT / "tests/oracles")
    options = parser.parse_args()
    print(common.machine(), "" if options.segments else "on generated observations")
    with tempfile.TemporaryDirectory() as folder:
        study = (options.segments, options.data) if options.segments else common.generated_study(Path(folder))
        measure(*study, options.reference, Path(folder))


if __name__ == "__main__":
    main()
