"""Do the baselines that need pixels learn? Lu's models on real photographs, the Siamese network on generated videos.

    python benchmarks/pixel_baselines.py [--photographs DIR [--folds 3]] [--videos 60]

The photographs are a training split in VRD's layout, of which some tenths are held out in turn. In the videos, each
object is a box of its own colour. Both use VGG-16.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import common
import numpy as np

import jaxvrd
from jaxvrd.association.siamese import same_object_logits
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.datasets.generated_videos import generated_video
from jaxvrd.datasets.images import open_images
from jaxvrd.formats.videos import writing_video
from jaxvrd.formats.vidvrd import write_annotation
from jaxvrd.report.tables import print_table

RECALL = "predicate/k=1/R@50"
SHRINK = 8  # the generated scenes are 1,280 by 720


def lu(data, folds, folder):
    recalls, rows = {}, []
    for fold in range(folds):
        dataset = open_images("vrd", data).with_holdout(fold)
        predicates = np.concatenate([image.rows[:, 1] for image in dataset.split("holdout")])
        rows.append(len(predicates))
        commonest = np.bincount(dataset.training_triplets()[:, 1]).argmax()
        recalls.setdefault("the commonest predicate", []).append(100 * np.mean(predicates == commonest))
        for name in ("vrd_lu_v", "vrd_lu_vlk"):
            config = jaxvrd.load_config(name, {"holdout": True, "fold": fold})
            evaluation = jaxvrd.train(config, data, folder / f"{name}-{fold}").evaluation
            recalls.setdefault(name, []).append(evaluation.metrics[RECALL])
        recalls.setdefault("frequency baseline", []).append(evaluation.baselines["frequency baseline"][RECALL])
    table = [[name, float(np.average(values, weights=rows))] for name, values in recalls.items()]
    print_table([f"{sum(rows)} held-out rows", RECALL], table)


def draw_videos(folder, count):
    for seed in range(count):
        video, rng = generated_video(seed), np.random.default_rng(seed)
        tracks = tuple(replace(track, boxes=(track.boxes / SHRINK).round().clip(0)) for track in video.tracks)
        write_annotation(
            folder / ("test" if seed % 3 == 0 else "train") / f"{video.name}.json", replace(video, tracks=tracks)
        )
        colours = rng.integers(256, size=(len(tracks), 3))
        with writing_video(folder / f"videos/{video.name}.mp4", 25) as write:
            for frame in range(video.frames):
                image = np.full((720 // SHRINK, 1280 // SHRINK, 3), 128, np.uint8)
                for track, colour in zip(tracks, colours, strict=True):
                    x1, y1, x2, y2 = track.boxes[frame].astype(int)
                    image[y1 : y2 + 1, x1 : x2 + 1] = colour
                write(image, frame / 25)


def siamese(count, folder):
    """Segments two apart share no frame, so their tracklets' features are independent."""
    draw_videos(folder / "videos", count)
    table = []
    for steps in (1, 2000):
        workdir = folder / f"siamese-{steps}"
        jaxvrd.train(jaxvrd.load_config("vidvrd_gcn_siamese", {"steps": steps}), folder / "videos", workdir)
        scores = jaxvrd.evaluate(workdir, save_segments=workdir / "segments.npz")
        said, same = [], []
        for video in jaxvrd.read_segments(workdir / "segments.npz").values():
            ids, features = video.segments.ids, video.segments.features
            real = (ids[:-2, :, None] >= 0) & (ids[2:, None] >= 0)
            said.append(np.asarray(same_object_logits(features[:-2], features[2:]))[real] > 0)
            same.append((ids[:-2, :, None] == ids[2:, None])[real])
        said, same = np.concatenate(said), np.concatenate(same)
        greedy = jaxvrd.evaluate(workdir, settings={"association.method": "greedy"})
        shares = 100 * said[same].mean(), 100 * (~said[~same]).mean()
        table.append([steps, *shares, *(evaluation.metrics["detection/mAP"] for evaluation in (scores, greedy))])
    print_table(["steps", "one object, told so (%)", "two, told so (%)", "mAP", "with greedy"], table)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--photographs")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--videos", type=int, default=60, help="0 leaves the Siamese network out")
    options = parser.parse_args()
    keep_compiled_code()
    with tempfile.TemporaryDirectory() as folder:
        if options.videos:
            siamese(options.videos, Path(folder))
        if options.photographs:
            lu(options.photographs, options.folds, Path(folder))


if __name__ == "__main__":
    main()
