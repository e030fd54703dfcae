"""Detections to tracks: Seq-NMS chains, joined across gaps, filled in and smoothed."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jaxvrd.geometry import centre, interpolate, iou
from jaxvrd.records import Detections, Labeller, Track
from jaxvrd.settings import at_least, within
from jaxvrd.tracking.seq_nms import Chain, find_chains, widened

_WINDOW = 512  # detected frames that one Seq-NMS sees, which keeps the time linear in the video's length
_MOST_SLACK = 0.5
_FADING = 1.0  # the seconds of gap that halve a fit


@dataclass(frozen=True)
class TrackerConfig:
    """Times are in seconds, so that the same settings serve at any frame rate."""

    fps: float = 25.0
    link: float = 0.5  # the IoU that links boxes of neighbouring detected frames
    suppress: float = 0.5  # the IoU at which a chain removes other boxes of its class
    speed: float = 1.0  # the motion allowed for between detections, in box sizes a second
    join: float = 0.3  # the IoU that joins two chains, carried on across their gap
    gap: float = 1.0  # the longest gap joined
    memory: float = 0.6  # the stretch of a chain's end that its motion is fitted to
    shortest: int = 5  # the fewest detections in a track; fewer do in a very short clip
    smoothing: float = 0.1  # the deviation of the kernel that steadies the boxes

    def __post_init__(self) -> None:
        within(self, 0.01, 1, "link", "suppress", "join")
        at_least(self, 0.001, "fps", "memory")
        at_least(self, 0, "speed", "gap", "shortest", "smoothing")


def link_detections(detections: Mapping[int, Detections], config: TrackerConfig | None = None) -> tuple[Track, ...]:
    """Tracks from the detections of every frame that was looked at. Each has a box in all its frames."""
    config = config or TrackerConfig()
    frames, labeller = np.array(sorted(detections)), Labeller()
    scenes = [detections[frame] for frame in frames]
    classes = [labeller.number(scene.labels) for scene in scenes]
    steps = np.diff(frames, prepend=frames[:1])
    slack = np.minimum(config.speed * (steps - 1) / config.fps, _MOST_SLACK)
    step = float(np.median(steps[1:])) if len(frames) > 1 else 1
    longest_gap = max(config.gap * config.fps, 2 * step)
    # Chains stop where the video was not looked at for longer than any gap that may be joined.
    cuts = sorted({*range(0, len(frames), _WINDOW), *np.flatnonzero(steps > longest_gap).tolist(), len(frames)})
    found = []
    for index, label in enumerate(labeller.names):
        boxes = [scene.boxes[own == index] for scene, own in zip(scenes, classes, strict=True)]
        scores = [np.maximum(scene.scores[own == index], 1e-9) for scene, own in zip(scenes, classes, strict=True)]
        parts = (slice(*bounds) for bounds in pairwise(cuts))
        chains = [
            chain
            for part in parts
            if any(map(len, scores[part]))
            for chain in find_chains(frames[part], boxes[part], scores[part], slack[part], config.link, config.suppress)
        ]
        shortest = min(config.shortest, (len(frames) + 1) // 2)
        found += [(label, chain) for chain in _join(chains, step, longest_gap, config) if len(chain.frames) >= shortest]
    found.sort(key=lambda item: (item[1].frames[0], -item[1].scores.mean()))
    return tuple(_track(number, label, chain, config) for number, (label, chain) in enumerate(found))


def _join(chains: list[Chain], step: float, longest_gap: float, config: TrackerConfig) -> list[Chain]:
    """Best fit first. A fit fades with its gap, so the longest gap allowed matters little."""
    if not chains:
        return []
    chains = sorted(chains, key=lambda chain: chain.frames[0])
    begins, ends = (np.array([chain.frames[side] for chain in chains]) for side in (0, -1))
    heads, tails = (np.array([_motion(chain, chain.frames[side], config) for chain in chains]) for side in (0, -1))
    candidates = []
    for earlier, (end, tail) in enumerate(zip(ends, tails, strict=True)):
        later = np.arange(*np.searchsorted(begins, [end, end + longest_gap + 1], "right"))
        gaps = (begins[later] - end)[:, None]
        slack = np.minimum(config.speed * gaps / config.fps, _MOST_SLACK) / 2
        forward = iou(widened(tail[0] + gaps * tail[1], slack), widened(heads[later, 0], slack))
        backward = iou(
            widened(np.broadcast_to(tail[0], (len(later), 4)), slack),
            widened(heads[later, 0] - gaps * heads[later, 1], slack),
        )
        fits = (forward + backward) / 2 / (1 + ((gaps[:, 0] - step) / (_FADING * config.fps)) ** 2)
        candidates += [
            (-fit, earlier, other) for fit, other in zip(fits, later.tolist(), strict=True) if fit >= config.join
        ]

    following: dict[int, int] = {}
    continued = set()
    for _, earlier, other in sorted(candidates):
        if earlier not in following and other not in continued:
            following[earlier] = other
            continued.add(other)
    joined = []
    for first in sorted(set(range(len(chains))) - continued):
        members = [first]
        while members[-1] in following:
            members.append(following[members[-1]])
        joined.append(
            Chain(*(np.concatenate(field) for field in zip(*(chains[member] for member in members), strict=True)))
        )
    return joined


def _motion(chain: Chain, frame: int, config: TrackerConfig) -> np.ndarray:
    """[2, 4]: the box at one end of a chain, and its velocity. A brief chain's velocity is shrunk toward zero."""
    near = np.abs(chain.frames - frame) <= config.memory * config.fps
    times, boxes = chain.frames[near] - chain.frames[near].mean(), chain.boxes[near]
    velocity = np.tile(times @ centre(boxes) / (times @ times + (0.1 * config.fps) ** 2), 2)
    return np.stack([boxes.mean(0) + velocity * (frame - chain.frames[near].mean()), velocity])


def _track(number: int, label: str, chain: Chain, config: TrackerConfig) -> Track:
    frames = np.arange(chain.frames[0], chain.frames[-1] + 1)
    boxes, deviation = interpolate(frames, chain.frames, chain.boxes), config.smoothing * config.fps
    if reach := min(int(2 * deviation), len(frames) - 1):
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
        extended = np.pad(boxes, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")  # keeps steady motion exact
        boxes = np.stack([np.convolve(side, kernel / kernel.sum(), "valid") for side in extended.T], 1)
    return Track(number, label, float(chain.scores.mean()), frames, boxes)
