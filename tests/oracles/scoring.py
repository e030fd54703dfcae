"""The video benchmark's scores, one prediction at a time. It is also the speed baseline."""

import json
from pathlib import Path

import numpy as np

ROLES = {"sub_traj": "subject_tid", "obj_traj": "object_tid"}


def video_truth(folder):
    videos = {}
    for path in Path(folder).rglob("*.json"):
        content = json.loads(path.read_text())
        labels = {item["tid"]: item["category"] for item in content["subject/objects"]}
        frames = [
            {item["tid"]: [item["bbox"][side] for side in ("xmin", "ymin", "xmax", "ymax")] for item in frame}
            for frame in content["trajectories"]
        ]
        videos[content["video_id"]] = [
            {
                "triplet": [labels[row["subject_tid"]], row["predicate"], labels[row["object_tid"]]],
                "duration": [row["begin_fid"], row["end_fid"]],
            }
            | {
                key: [frame[row[tid]] for frame in frames[row["begin_fid"] : row["end_fid"]]]
                for key, tid in ROLES.items()
            }
            for row in content["relation_instances"]
        ]
    return videos


def volume(boxes):
    return np.maximum(boxes[:, 2:] - boxes[:, :2] + 1, 0).prod(1).sum()


def overlap(a, b):
    begin, end = max(a["duration"][0], b["duration"][0]), min(a["duration"][1], b["duration"][1])
    fits = []
    for key in ROLES if begin < end else ():
        tubes = [np.array(relation[key], float) for relation in (a, b)]
        x, y = (
            tube[begin - relation["duration"][0] : end - relation["duration"][0]]
            for tube, relation in zip(tubes, (a, b), strict=True)
        )
        shared = volume(np.hstack([np.maximum(x, y)[:, :2], np.minimum(x, y)[:, 2:]]))
        fits.append(shared / (sum(map(volume, tubes)) - shared))
    return min(fits, default=0)


def video_metrics(truth, results):
    precisions, ranks, tags, rows = [], [], [], 0
    for name, wanted in truth.items():
        if not wanted:
            continue
        ranked, free, hits = sorted(results.get(name, []), key=lambda guess: -guess["score"]), {}, []
        for row in wanted:
            free.setdefault(tuple(row["triplet"]), []).append(row)
        for rank, guess in enumerate(ranked):
            fits = [overlap(guess, row) for row in free.get(tuple(guess["triplet"]), ())]
            if fits and max(fits) >= 0.5:
                del free[tuple(guess["triplet"])][fits.index(max(fits))]
                hits.append(rank)
        at_hits = [(found + 1) / (rank + 1) for found, rank in enumerate(hits)]
        precisions.append(sum(max(at_hits[found:]) for found in range(len(hits))) / len(wanted))
        right = [triplet in free for triplet in dict.fromkeys(tuple(guess["triplet"]) for guess in ranked)]
        tags.append([np.mean(right[:cut] or [0]) for cut in (1, 5, 10)])
        ranks, rows = ranks + hits, rows + len(wanted)
    metrics = {"detection/mAP": np.mean(precisions)} | {
        f"detection/R@{cut}": sum(rank < cut for rank in ranks) / rows for cut in (50, 100)
    }
    metrics |= {f"tagging/P@{cut}": value for cut, value in zip((1, 5, 10), np.mean(tags, 0), strict=True)}
    return {key: 100 * float(value) for key, value in metrics.items()}
