"""Seq-NMS (Han et al., 2016), the published pipelines' tracker."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.geometry import centre, interpolate, iou, smoothed
from jaxvrd.core.records import Detections, FrameDetections, Labeller
from jaxvrd.core.settings import Settings, setting
from jaxvrd.tracking.chains import Chain, find_chains, link_greedily, widened

_WINDOW = 512  # detected frames that one search sees, which keeps the time linear in the video's length
_MAX_SLACK = 0.5
_LONGEST_STEP = 2.0  # the most seconds between detected frames that count as a frame rate, not a pause
_HALF_FIT_GAP = 1.0  # the seconds of gap that halve a fit


@dataclass(frozen=True)
class SeqNMS(Settings):
    """Takes the best chains of boxes, class by class, then joins them across gaps, fills them in and smooths them.

    It reads the whole video before it answers.

    Example:
        >>> frames = [FrameDetections(k, k / 25, Detections([[k, 0, k + 59, 119]], ["person"])) for k in range(8)]
        >>> [frame.detections.ids.tolist() for frame in SeqNMS()(frames)][:3]
        [[0], [0], [0]]
    """

    link: float = setting(0.5, "The IoU that links boxes of neighbouring detected frames.", 0.01, 1)
    suppress: float = setting(0.5, "The IoU at which a chain removes other boxes of its class.", 0.01, 1)
    speed: float = setting(1.0, "The motion allowed for between detections, in box sizes a second.", 0)
    join: float = setting(0.3, "The IoU that joins two chains, carried on across their gap.", 0.01, 1)
    gap: float = setting(1.0, "The longest gap joined, in seconds.", 0)
    memory: float = setting(0.6, "The seconds at a chain's end that its motion is fitted to.", 0.001)
    shortest: int = setting(5, "The fewest detections in a track; at most half of a very short clip's frames.", 0)
    smoothing: float = setting(0.1, "The deviation of the kernel that steadies the boxes, in seconds.", 0)

    def __call__(self, frames: Iterable[FrameDetections], /) -> Iterator[FrameDetections]:
        frames = list(frames)
        if not frames:
            return
        indices = np.array([frame.index for frame in frames])
        scenes = [frame.detections for frame in frames]
        fps = max(indices[-1] - indices[0], 1) / (frames[-1].second - frames[0].second or 1)
        width = next((scene.features.shape[1] for scene in scenes if scene.features is not None), 0)
        rows = defaultdict[int, list[Any]](list)
        for identity, (label, members, chain) in enumerate(self._chains(indices, scenes, fps)):
            positions = np.searchsorted(indices, chain.frames)
            covered = np.arange(positions[0], positions[-1] + 1)
            features = np.zeros((len(covered), width))
            if width:
                for position, row in zip(positions, chain.rows, strict=True):
                    features[position - covered[0]] = np.asarray(scenes[position].features)[members[position]][row]
            boxes = _smoothed(chain, self.smoothing * fps)[indices[covered] - chain.frames[0]]
            for position, box, feature in zip(covered, boxes, features, strict=True):
                rows[position].append((box, label, chain.scores.mean(), feature, identity))
        for position, frame in enumerate(frames):
            yield frame._replace(detections=_as_detections(rows[position], with_features=width > 0))

    def _chains(
        self, frames: np.ndarray, scenes: list[Detections], fps: float
    ) -> list[tuple[str, list[np.ndarray], Chain]]:
        """Each chain with its class, and that class's rows in every frame. The earliest come first."""
        labeller = Labeller()
        classes = [labeller.number(scene.labels) for scene in scenes]
        steps = np.diff(frames, prepend=frames[:1])
        slack = np.minimum(self.speed * (steps - 1) / fps, _MAX_SLACK)
        step = float(np.median(steps[1:])) if len(frames) > 1 else 1
        longest_gap = max(self.gap * fps, 2 * min(step, _LONGEST_STEP * fps))
        shortest = min(self.shortest, (len(frames) + 1) // 2)
        # Chains stop where the video was not looked at for longer than any gap that may be joined.
        cuts = sorted({*range(0, len(frames), _WINDOW), *np.flatnonzero(steps > longest_gap).tolist(), len(frames)})
        found = []
        for index, label in enumerate(labeller.names):
            members = [frame_classes == index for frame_classes in classes]
            limits.BOXES.check(max(int(member.sum()) for member in members))  # linking takes their number squared
            boxes = [scene.boxes[mask] for scene, mask in zip(scenes, members, strict=True)]
            scores = [np.maximum(scene.scores[mask], 1e-9) for scene, mask in zip(scenes, members, strict=True)]
            chains = [
                chain
                for part in (slice(*bounds) for bounds in pairwise(cuts))
                if any(map(len, scores[part]))
                for chain in find_chains(frames[part], boxes[part], scores[part], slack[part], self.link, self.suppress)
            ]
            joined = _join(chains, step, longest_gap, fps, self)
            found += [(label, members, chain) for chain in joined if len(chain.frames) >= shortest]
        return sorted(found, key=lambda item: (item[2].frames[0], -item[2].scores.mean()))


def _as_detections(rows: list[Any], with_features: bool) -> Detections:
    """Each row is a box, a label, a score, features and an id."""
    boxes, labels, scores, features, ids = ([row[column] for row in rows] for column in range(5))
    return Detections(boxes, labels, scores, features if with_features and rows else None, ids)


def _join(chains: list[Chain], step: float, longest_gap: float, fps: float, config: SeqNMS) -> list[Chain]:
    """Joins chains across gaps, best fit first. A longer gap lowers the fit."""
    if not chains:
        return []
    chains = sorted(chains, key=lambda chain: chain.frames[0])
    begins = np.array([chain.frames[0] for chain in chains])
    ends = np.array([chain.frames[-1] for chain in chains])
    heads = np.array([_motion(chain, chain.frames[0], fps, config.memory) for chain in chains])
    tails = np.array([_motion(chain, chain.frames[-1], fps, config.memory) for chain in chains])
    links = []
    for earlier, (end, tail) in enumerate(zip(ends, tails, strict=True)):
        later = np.arange(*np.searchsorted(begins, [end, end + longest_gap + 1], "right"))
        gaps = (begins[later] - end)[:, None]
        slack = np.minimum(config.speed * gaps / fps, _MAX_SLACK) / 2
        forward = iou(widened(tail[0] + gaps * tail[1], slack), widened(heads[later, 0], slack))
        backward = iou(
            widened(np.broadcast_to(tail[0], (len(later), 4)), slack),
            widened(heads[later, 0] - gaps * heads[later, 1], slack),
        )
        fits = (forward + backward) / 2 / (1 + ((gaps[:, 0] - step) / (_HALF_FIT_GAP * fps)) ** 2)
        links += [(fit, earlier, other) for fit, other in zip(fits, later.tolist(), strict=True) if fit >= config.join]
    return [_concatenated(chains[member] for member in members) for members in link_greedily(len(chains), links)]


def _concatenated(chains: Iterable[Chain]) -> Chain:
    return Chain(*map(np.concatenate, zip(*chains, strict=True)))


def _motion(chain: Chain, frame: int, fps: float, memory: float) -> np.ndarray:
    """[2, 4]: the box at one end of a chain, and its velocity. A brief chain's velocity is shrunk toward zero."""
    near = np.abs(chain.frames - frame) <= memory * fps
    times = chain.frames[near] - chain.frames[near].mean()
    boxes = chain.boxes[near]
    velocity = np.tile(times @ centre(boxes) / (times @ times + (0.1 * fps) ** 2), 2)
    return np.stack([boxes.mean(0) + velocity * (frame - chain.frames[near].mean()), velocity])


def _smoothed(chain: Chain, deviation: float) -> np.ndarray:
    """A chain's boxes in every frame from its first to its last, under a Gaussian kernel of this many frames."""
    frames = np.arange(chain.frames[0], chain.frames[-1] + 1)
    return smoothed(interpolate(frames, chain.frames, chain.boxes), deviation)
