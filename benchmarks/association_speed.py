"""Association, scoring and sweeps, each beside plain Python in the same run.

    python benchmarks/association_speed.py [PART...] [--segments FILE.npz --data DIR] [--split NAME] [--reference DIR]

Without files it generates observations. The baseline is tests/oracles, or the association.py and
scoring.py of --reference. The parts, all by default:

    interfaces  MHA through associate, a loop of mha_step, scan and vmap; greedy association; scoring. All are warm.
    command     jaxvrd associate, from an empty cache
    sweep       jaxvrd sweep of 64 settings, from an empty cache
    lengths     a video ten times as long
"""

import itertools
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import common
import jax
import numpy as np

from jaxvrd import (
    EntityConfig,
    GreedyConfig,
    MHAConfig,
    associate,
    find_paths,
    mha_finalize,
    mha_init,
    mha_step,
    stack_segments,
    to_relations,
)
from jaxvrd.core.arrays import stack, take
from jaxvrd.metrics import match_video, video_metrics
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.study import read_study

GRID = {"alpha": (0.4, 0.5, 0.6, 0.7), "gate": (0.4, 0.5, 0.6, 0.7), "gamma": (0.3, 0.6, 1.2, 2.4)}
COLUMNS = ["", "plain Python (s)", "jaxvrd (s)", "times as fast"]
REPEATS = 5  # the fastest counts, so none that compiles does


class Study:
    """The same observations and ground truth, for jaxvrd and for the baseline."""

    def __init__(self, segments, data, split, reference, folder):
        self.segments, self.data, self.split, self.reference, self.folder = segments, data, split, reference, folder
        self.videos, self.truth = read_study(segments, data, split)
        self.plain = common.load_module(reference / "association.py")
        self.plain_scoring = common.load_module(reference / "scoring.py")
        self.plain_videos, *self.names = self.plain.read(segments, split)
        self.plain_truth = self.plain_scoring.video_truth(data / split)

    def plain_paths(self, method, **settings):
        return {name: method(video, **settings) for name, video in self.plain_videos.items()}

    def plain_relations(self, paths):
        return {name: self.plain.best_relations(self.plain_videos[name], paths[name], *self.names) for name in paths}

    def plain_scores(self, relations):
        return self.plain_scoring.video_metrics(self.plain_truth, relations)

    def scores(self, relations):
        return video_metrics([match_video(truth, relations[name]) for name, truth in self.truth.items()])

    def command(self, name, *options):
        """Its seconds and GB, from an empty cache."""
        common_options = self.segments, "--split", self.split, "--method", "mha"
        return common.child("-m", "jaxvrd", name, *common_options, *options, JAXVRD_CACHE=str(self.folder / name))


def timed(action):
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def row(what, baseline, ours):
    return [what, baseline, ours, baseline / ours]


@jax.jit
def scan(segments, config):
    state = mha_init(config, segments)
    return mha_finalize(*jax.lax.scan(lambda state, segment: mha_step(state, segment, config), state, segments))


vmap = jax.jit(jax.vmap(scan, (0, None)))


def mha_interfaces(videos, config):
    """Each way to run `mha_step`, as a function that gives every video's paths on the host.

    As for the baseline, the input is laid out beforehand, on the host. Padding counts against jaxvrd.
    """
    steps = {name: [take(video.segments, step) for step in range(len(video))] for name, video in videos.items()}
    padded, by_length = {}, defaultdict(list)
    for name, video in videos.items():
        length = next(16 * 4**power for power in itertools.count() if 16 * 4**power >= len(video))
        padded[name] = video.segments.padded(*video.segments.capacities, leading=[length])
        by_length[length].append(name)

    def loop(segments):
        state, records = mha_init(config, segments[0]), []
        for segment in segments:
            state, record = mha_step(state, segment, config)
            records.append(record)
        return mha_finalize(state, stack(records))

    def in_batches(groups, segments):
        batches = [stack_segments([segments[name] for name in names]) for names in groups]

        def run():
            results = jax.device_get([vmap(batch, config) for batch in batches])
            return {name: paths[at] for names, paths in zip(groups, results) for at, name in enumerate(names)}  # noqa: B905

        return run

    return {
        "a loop of mha_step": lambda: jax.device_get({name: loop(segments) for name, segments in steps.items()}),
        "scan": lambda: jax.device_get({name: scan(segments, config) for name, segments in padded.items()}),
        "vmap, a batch for each padded length": in_batches(list(by_length.values()), padded),
        "vmap, all padded to the longest": in_batches([list(videos)], {name: videos[name].segments for name in videos}),
    }


def same_paths(found, wanted):
    """In how many videos."""
    count = sum(
        sorted(path for path, _ in found[name].tolist()) == sorted([node[:2] for node in path] for path, _ in paths)
        for name, paths in wanted.items()
    )
    return f"{count} of {len(wanted)}"


def interfaces(study):
    videos, config = study.videos, MHAConfig()
    wanted, for_paths = timed(lambda: study.plain_paths(study.plain.mha))
    relations, for_boxes = timed(lambda: study.plain_relations(wanted))
    _, for_scores = timed(partial(study.plain_scores, relations))
    del relations  # millions of lists, which would slow the garbage collector for everything below

    def with_boxes(find):
        return lambda: {name: to_relations(videos[name], paths, top=200) for name, paths in find().items()}

    ways = {"associate": (lambda: find_paths(videos, config), lambda: associate(videos, config, top=200))}
    ways |= {name: (find, with_boxes(find)) for name, find in mha_interfaces(videos, config).items()}
    rows = [["plain Python", for_paths + for_boxes, 1.0, for_paths, 1.0, ""]]
    for name, (find, relate) in ways.items():
        same = same_paths(find(), wanted)
        whole, paths = common.seconds(relate, REPEATS), common.seconds(find, REPEATS)
        rows.append([name, whole, (for_paths + for_boxes) / whole, paths, for_paths / paths, same])
    print_table(["MHA", "200 relations (s)", "times as fast", "paths alone (s)", "times as fast", "same paths"], rows)

    ours = associate(videos, config)
    rows = [row("scoring in memory", for_scores, common.seconds(lambda: study.scores(ours), REPEATS))]
    wanted, baseline = timed(lambda: study.plain_paths(study.plain.greedy))
    rows.append(row("greedy paths", baseline, common.seconds(lambda: find_paths(videos, GreedyConfig()), REPEATS)))
    print_table(COLUMNS, rows)
    print(f"greedy: the same paths in {same_paths(find_paths(videos, GreedyConfig()), wanted)} videos")


def command(study):
    seconds, memory = study.command("associate", "-o", study.folder / "ours.json")
    baseline, _ = common.child(study.reference / "association.py", study.segments, study.split, study.folder / "plain")
    print_table(COLUMNS, [row(f"jaxvrd associate ({memory:.2f} GB)", baseline, seconds)])


def sweep(study):
    """The baseline runs four of the settings, one for each value of every axis, and its time is scaled."""
    grid = [option for key, values in GRID.items() for option in ("--grid", f"{key}={','.join(map(str, values))}")]
    seconds, memory = study.command("sweep", "--data", study.data, *grid, "-o", study.folder / "swept")
    table = np.loadtxt(study.folder / "swept/sweep.csv", delimiter=",", skiprows=1)[:, len(GRID) :]
    points = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]

    def plain_row(point):
        return list(study.plain_scores(study.plain_relations(study.plain_paths(study.plain.mha, **point))).values())

    plain, baseline = timed(lambda: [plain_row(point) for point in points[::21]])
    print_table(COLUMNS, [row(f"jaxvrd sweep ({memory:.2f} GB)", baseline * len(points) / len(plain), seconds)])
    print(f"Its rows differ from the baseline's by {np.abs(table[::21] - plain).max():.2g} at most,", flush=True)
    single = [list(study.scores(associate(study.videos, MHAConfig(**point))).values()) for point in points]
    print(f"and from single runs by {np.abs(table - single).max():.2g}.")


def lengths(study):
    longest, rows = max(study.videos.values(), key=len), []
    short = common.repeated(longest, -(-500 // len(longest)))
    for name, config in (("MHA", MHAConfig()), ("entity", EntityConfig())):
        times = [
            common.seconds(lambda videos=videos, config=config: associate(videos, config), REPEATS)
            for videos in (study.videos, {"": short}, {"": common.repeated(short, 10)})
        ]
        rows.append([name, times[0], times[0] / (rows[0][1] if rows else times[0]), times[2] / times[1]])
    print_table(["", "relations, warm (s)", "against MHA", f"{10 * len(short)} segments against {len(short)}"], rows)


PARTS = {part.__name__: part for part in (interfaces, command, sweep, lengths)}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--segments", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--reference", type=Path, default=common.ROOT / "tests/oracles")
    options = parser.parse_args()
    parts = [PARTS[name] for name in options.parts or PARTS]
    print(common.machine(), "" if options.segments else "on generated observations")
    with tempfile.TemporaryDirectory() as folder:
        files = (options.segments, options.data) if options.segments else common.generated_study(Path(folder))
        study = Study(*files, options.split, options.reference, Path(folder))
        for part in parts:
            part(study)


if __name__ == "__main__":
    main()
