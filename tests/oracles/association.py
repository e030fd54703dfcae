"""MHA and greedy association in plain Python: slow and obvious. It is also the speed baseline.

    python association.py SEGMENTS.npz SPLIT OUT.json

A segment is (first frame, boxes [K, 30, 4], triplets, tracklet pairs, confidences).
A path is a tuple of nodes, and a node is (segment, observation, score).
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np


def read(path, split):
    arrays, videos = dict(np.load(path)), {}
    for video in np.flatnonzero(arrays["splits"] == split):
        segments = []
        for start in 15 * np.arange(arrays["num_segments"][video]):
            in_segment = (arrays["tracklet_video"] == video) & (arrays["tracklet_start"] == start)
            rows = in_segment[arrays["tracklets"][:, 0]]
            pairs = arrays["tracklets"][rows] - in_segment.argmax()
            observed = arrays["triplets"][rows].tolist(), pairs.tolist(), arrays["scores"][rows].tolist()
            segments.append((int(start), arrays["tracklet_boxes"][in_segment].astype(float), *observed))
        videos[str(arrays["video_ids"][video])] = segments
    return videos, arrays["objects"].tolist(), arrays["predicates"].tolist()


def links(earlier, later):
    a, b = earlier[:, None, 15:], later[None, :, :15]
    shared = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + 1, 0).prod(-1).sum(-1)
    return shared / (sum((tube[..., 2:] - tube[..., :2] + 1).prod(-1).sum(-1) for tube in (a, b)) - shared)


def mean(path):
    return sum(node[2] for node in path) / len(path)


def cells(path):
    return [node[:2] for node in path]


def select(trees):
    """Each tree's chosen path. A tree whose path had to be cut keeps only that one."""
    taken, chosen = set(), [None] * len(trees)
    for path, tree in sorted(
        ((path, tree) for tree, paths in enumerate(trees) for path in paths), key=lambda item: -mean(item[0])
    ):
        if chosen[tree] is None and taken.isdisjoint(cells(path)):
            chosen[tree] = path
            taken.update(cells(path))
    for tree in sorted(
        (tree for tree, path in enumerate(chosen) if path is None), key=lambda tree: -mean(trees[tree][0])
    ):
        chosen[tree] = max(
            (path[: [cell in taken for cell in cells(path)].index(True)] for path in trees[tree]), key=mean
        )
        trees[tree] = [chosen[tree]]
        taken.update(cells(chosen[tree]))
    return chosen


def mha(segments, alpha=0.6, beta=0.4, gamma=0.6, gate=0.5, scale=0, leaves=5, depth=2, misses=3):
    trees, chosen, finished = [], [], []
    for now, (_, boxes, triplets, pairs, confidences) in enumerate(segments):
        linked = {then: links(segments[then][1], boxes) for then in range(max(now - misses - 1, 0), now)}
        alike, gated = defaultdict(list), set()
        for index, triplet in enumerate(triplets):
            alike[tuple(triplet)].append(index)
        for tree, paths in enumerate(trees):
            grown = []
            for path in paths:
                (then, last, _), children = path[-1], []
                for index in alike[tuple(segments[then][2][last])] if then in linked else ():
                    fits = [
                        alpha * linked[then][segments[then][3][last][role], pairs[index][role]]
                        + beta * confidences[index][2 * role]
                        for role in (0, 1)
                    ]
                    if min(fits) > gate:
                        children.append(
                            (*path, (now, index, (sum(fits) + gamma * confidences[index][1]) / (2 + gamma)))
                        )
                        gated.add(index)
                grown += children or [path]
            trees[tree] = sorted(grown, key=mean, reverse=True)[:leaves]
        trees += [
            [((now, index, s * p * o / 10**scale),)]
            for index, (s, p, o) in enumerate(confidences)
            if index not in gated
        ]

        def settled(path, horizon=now - depth + 1):
            return [cell for cell in cells(path) if cell[0] <= horizon]

        best, living, chosen = select(trees), [], []
        for paths, best_path in zip(trees, best, strict=True):
            paths = [path for path in paths if settled(path) == settled(best_path)]
            if any(now - path[-1][0] <= misses for path in paths):
                living.append(paths)
                chosen.append(best_path)
            else:
                finished.append(best_path)
        trees = living
    return [(path, mean(path)) for path in finished + chosen]


def greedy(segments, pool=np.mean, gate=0.5):
    paths, reached = [], []
    for now, (_, boxes, triplets, pairs, confidences) in enumerate(segments):
        _, before, old_triplets, old_pairs, _ = segments[now - 1]
        linked, waiting = links(before, boxes), defaultdict(list)
        for path in sorted(reached, key=mean, reverse=True):
            waiting[tuple(old_triplets[path[-1][1]])].append(path)
        reached, products = [], [s * p * o for s, p, o in confidences]
        for index in sorted(range(len(triplets)), key=lambda index: -products[index]):
            queue = waiting[tuple(triplets[index])]
            for position, path in enumerate(queue):
                if min(linked[old_pairs[path[-1][1]], pairs[index]]) >= gate:
                    reached.append(queue.pop(position))
                    break
            else:
                paths.append([])
                reached.append(paths[-1])
            reached[-1].append((now, index, products[index]))
    return [(path, float(pool([node[2] for node in path]))) for path in paths]


def trajectory(segments, path, role):
    first, length = segments[path[0][0]][0], 15 * (path[-1][0] - path[0][0]) + 30
    sums, counts = np.zeros((length, 4)), np.zeros(length)
    for segment, index, _ in path:
        start, boxes, _, pairs, _ = segments[segment]
        sums[start - first :][:30] += boxes[pairs[index][role]]
        counts[start - first :][:30] += 1
    known = counts.nonzero()[0]
    return np.column_stack([np.interp(range(length), known, side[known] / counts[known]) for side in sums.T]).tolist()


def best_relations(segments, paths, objects, predicates, top=200):
    relations = []
    for path, score in sorted(paths, key=lambda item: -item[1])[:top]:
        subject, predicate, object_ = segments[path[0][0]][2][path[0][1]]
        duration = [segments[path[0][0]][0], segments[path[-1][0]][0] + 30]
        record = {
            "triplet": [objects[subject], predicates[predicate], objects[object_]],
            "score": score,
            "duration": duration,
        }
        relations.append(
            record | {"sub_traj": trajectory(segments, path, 0), "obj_traj": trajectory(segments, path, 1)}
        )
    return relations


if __name__ == "__main__":
    videos, *names = read(*sys.argv[1:3])
    Path(sys.argv[3]).write_text(
        json.dumps({"results": {name: best_relations(video, mha(video), *names) for name, video in videos.items()}})
    )
