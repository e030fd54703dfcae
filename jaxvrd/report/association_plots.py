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
from jaxvrd.report.figures import BLUE, GREEN, GREY, ORANGE, new_figure, plain, save_figure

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
        axes.set_title(
            plain(f"{' '.join(video.vocabulary.names(video.segments.triplets[nodes[0]]))}  ({score:.2f})"),
            loc="left",
            fontsize=10,
        )
        axes.set_yticks([])
        axes.margins(y=0.15)
        axes.spines[["left", "top", "right"]].set_visible(False)
    panels[-1].set_xlabel("segment")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    handles = [Line2D([], [], linestyle="", label=name, **style) for name, style in _STYLES.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False)
    return save_figure(figure, path)


def _draw_tree(axes: Any, chosen: list[tuple[int, int]], branches: Branches, width: int) -> None:
    own = np.nonzero(branches.root == chosen[0][0] * width + chosen[0][1])
    edges = {
        (divmod(int(parent), width), (int(segment), int(node)))
        for segment, parent, node in zip(own[0], branches.parent[own], branches.node[own], strict=True)
    }
    lanes, used = dict.fromkeys(chosen, 0), defaultdict[int, int](int)
    for _, node in sorted(edges, key=lambda edge: edge[1]):
        if node not in lanes and node[1] != NONE:
            used[node[0]] += 1
            lanes[node] = used[node[0]]
    kept = set(pairwise(chosen))
    for parent, node in edges:
        lane, taken = lanes.get(node, lanes[parent]), (parent, node) in kept
        axes.plot(
            [parent[0], node[0]],
            [lanes[parent], lane],
            color=BLUE if taken else GREY,
            linewidth=2 if taken else 0.7,
            linestyle=":" if node[1] == NONE else "-",
            zorder=1 + taken,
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
    hits = set() if truth is None else set(match_video(truth, best).ranks.tolist())
    bars = defaultdict(list)
    for rank, relation in enumerate(best):
        bars[label_key(" ".join(relation.triplet))].append(
            (relation, BLUE if truth is None else GREEN if rank in hits else ORANGE)
        )
    for relation in () if truth is None else truth:
        if (name := label_key(" ".join(relation.triplet))) in bars or len(bars) < top:
            bars[name].append((relation, GREY))
    lanes = {name: _lanes(own) for name, own in bars.items()}
    tops = np.cumsum([0, *(max(own) + 1.8 for own in lanes.values())])
    figure = new_figure(9, 1.2 + 0.09 * tops[-1])
    axes = figure.add_subplot(xlabel="frame", ylim=(max(tops[-1], 1) - 0.9, -0.9))
    for (name, own), first in zip(bars.items(), tops, strict=False):
        for (relation, colour), lane in zip(own, lanes[name], strict=True):
            axes.barh(
                first + lane,
                relation.end - relation.begin,
                0.9,
                relation.begin,
                color=colour,
                edgecolor="white",
                linewidth=0.5,
            )
        axes.axhline(first - 0.9, color="#e4e4e4", linewidth=0.6)
    axes.set_yticks((tops[:-1] + tops[1:]) / 2 - 0.9, [plain(name) for name in bars], fontsize=8)
    if truth is not None:
        kinds = {"ground truth": GREY, "predicted, right": GREEN, "predicted, wrong": ORANGE}
        figure.legend(
            handles=[Patch(color=colour, label=name) for name, colour in kinds.items()],
            loc="outside upper right",
            ncols=3,
            frameon=False,
        )
    return save_figure(figure, path)


def _lanes(bars: list[tuple[Any, str]]) -> list[int]:
    """The ground truth's lanes first, then the predictions'. Bars that overlap in time lie in different lanes."""
    lanes, ends = [0] * len(bars), list[tuple[bool, int]]()
    for index in sorted(range(len(bars)), key=lambda index: (bars[index][1] != GREY, bars[index][0].begin)):
        relation, true = bars[index][0], bars[index][1] == GREY
        lanes[index] = next(
            (lane for lane, (kind, end) in enumerate(ends) if kind == true and end <= relation.begin), len(ends)
        )
        ends[lanes[index] : lanes[index] + 1] = [(true, relation.end)]
    return lanes
