"""Images of association: MHA's hypothesis trees, and a timeline of relations."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from jaxvrd.association.mha.associator import MHAConfig
from jaxvrd.association.mha.hypotheses import Branches, trace_hypotheses
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, VideoRelations, label_key
from jaxvrd.formats.files import PathLike
from jaxvrd.metrics import match_video
from jaxvrd.metrics.matching import ranking
from jaxvrd.report.figures import BLUE, GREEN, GREY, ORANGE, escape_math, new_figure, save_figure

_STYLES: dict[str, dict[str, Any]] = {
    "chosen": {"marker": "o", "color": BLUE},
    "pruned": {"marker": "o", "color": GREY, "markerfacecolor": "white"},
    "missed": {"marker": "x", "color": ORANGE, "markeredgewidth": 2},
}


def plot_trees(
    video: Observations, config: MHAConfig | None = None, path: PathLike | None = None, trees: int = 4
) -> Figure:
    """Draws MHA's hypothesis trees over time. Each chosen path runs along the bottom of its panel.

    Args:
        video: one video's observations.
        config: MHA's settings; the published ones if left out.
        path: a .png, .svg, .pdf or .jpg file to write.
        trees: how many to draw, those with the most evidence first.

    Example:
        >>> len(plot_trees(observations, path="trees.png").axes)
        2
    """
    paths, branches = jax.device_get(trace_hypotheses(video.segments, config or MHAConfig()))
    best = sorted(paths.tolist(), key=lambda path: -path[1] * len(path[0]))[:trees]
    require(best, "The video has no observations, so there are no trees to draw.")
    figure = new_figure(9, 0.8 + 1.5 * len(best))
    panels = figure.subplots(len(best), sharex=True, squeeze=False)[:, 0]
    for axes, (nodes, score) in zip(panels, best, strict=True):
        _draw_tree(axes, nodes, branches, video.segments.capacities[1])
        triplet = " ".join(video.vocabulary.names(video.segments.triplets[nodes[0]]))
        axes.set_title(escape_math(f"{triplet}  ({score:.2f})"), loc="left", fontsize=10)
        axes.set_yticks([])
        axes.margins(y=0.15)
        axes.spines[["left", "top", "right"]].set_visible(False)
    panels[-1].set_xlabel("segment")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    handles = [Line2D([], [], linestyle="", label=name, **style) for name, style in _STYLES.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False)
    return save_figure(figure, path)


def _draw_tree(axes: Any, chosen: list[tuple[int, int]], branches: Branches, width: int) -> None:
    """Draws the tree of the `chosen` path. A node is (segment, observation), and a segment has `width` observations."""
    root_segment, root_observation = chosen[0]
    in_tree = np.nonzero(branches.root == root_segment * width + root_observation)
    edges = {
        (divmod(int(parent), width), (int(segment), int(node)))
        for segment, parent, node in zip(in_tree[0], branches.parent[in_tree], branches.node[in_tree], strict=True)
    }
    lanes = dict.fromkeys(chosen, 0)
    used: dict[int, int] = defaultdict(int)  # the number of pruned nodes in each segment
    for _, node in sorted(edges, key=lambda edge: edge[1]):
        if node not in lanes and node[1] != NONE:
            used[node[0]] += 1
            lanes[node] = used[node[0]]
    kept = set(pairwise(chosen))
    for parent, node in edges:
        lane = lanes.get(node, lanes[parent])
        taken = (parent, node) in kept
        axes.plot(
            [parent[0], node[0]],
            [lanes[parent], lane],
            color=BLUE if taken else GREY,
            linewidth=2 if taken else 0.7,
            linestyle=":" if node[1] == NONE else "-",
            zorder=2 if taken else 1,
        )
        if node[1] == NONE and (lane or all(node[0] != segment for segment, _ in chosen)):
            axes.plot(node[0], lane, zorder=3, **_STYLES["missed"])
    for node, lane in lanes.items():
        axes.plot(node[0], lane, zorder=4, **_STYLES["pruned" if lane else "chosen"])


def plot_timeline(
    relations: VideoRelations, truth: VideoRelations | None = None, path: PathLike | None = None, top: int = 25
) -> Figure:
    """Draws a video's best relations as bars over time, by triplet.

    Args:
        relations: from `associate` or a `RelationDetector`.
        truth: the ground truth, which is drawn above them and colours them as right or wrong.
        path: a .png, .svg, .pdf or .jpg file to write.
        top: how many to draw.

    Example:
        >>> figure = plot_timeline(associate({"park": observations})["park"], path="timeline.png")
        >>> figure.axes[0].get_xlabel()
        'frame'
    """
    best = relations[ranking(relations.scores)[:top]]
    colours = [BLUE] * len(best)
    if truth is not None:
        hits = set(match_video(truth, best).ranks.tolist())
        colours = [GREEN if rank in hits else ORANGE for rank in range(len(best))]
    bars = defaultdict(list)
    for relation, colour in zip(best, colours, strict=True):
        bars[label_key(" ".join(relation.triplet))].append((relation, colour))
    for relation in () if truth is None else truth:
        name = label_key(" ".join(relation.triplet))
        if name in bars or len(bars) < top:
            bars[name].append((relation, GREY))
    lanes = {name: _assign_lanes(group) for name, group in bars.items()}
    tops = np.cumsum([0, *(max(numbers) + 1.8 for numbers in lanes.values())])
    figure = new_figure(9, 1.2 + 0.09 * tops[-1])
    axes = figure.add_subplot(xlabel="frame", ylim=(max(tops[-1], 1) - 0.9, -0.9))
    for name, first in zip(bars, tops, strict=False):
        for (relation, colour), lane in zip(bars[name], lanes[name], strict=True):
            length = relation.end - relation.begin
            axes.barh(first + lane, length, 0.9, relation.begin, color=colour, edgecolor="white", linewidth=0.5)
        axes.axhline(first - 0.9, color="#e4e4e4", linewidth=0.6)
    axes.set_yticks((tops[:-1] + tops[1:]) / 2 - 0.9, [escape_math(name) for name in bars], fontsize=8)
    if truth is not None:
        kinds = {"ground truth": GREY, "predicted, right": GREEN, "predicted, wrong": ORANGE}
        handles = [Patch(color=colour, label=name) for name, colour in kinds.items()]
        figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False)
    return save_figure(figure, path)


def _assign_lanes(bars: list[tuple[Any, str]]) -> list[int]:
    """Gives each bar a lane in which it overlaps no other. The ground truth's lanes come before the predictions'."""
    lanes = [0] * len(bars)
    ends: dict[int, tuple[bool, int]] = {}  # by lane: whether it holds predictions, and where its last bar ends
    order = sorted((colour != GREY, relation.begin, row, relation.end) for row, (relation, colour) in enumerate(bars))
    for is_predicted, begin, row, end in order:
        free = (lane for lane, (kind, last_end) in ends.items() if kind == is_predicted and last_end <= begin)
        lanes[row] = next(free, len(ends))
        ends[lanes[row]] = is_predicted, end
    return lanes
