"""Finds the cuts in real clips that were joined or relit, beside PySceneDetect's detectors at their defaults.

    python benchmarks/cuts.py CLIP... [--pairs 60]

Each clip must be one shot of 40 or more frames; shorter ones are skipped. A video is right if it gets as many cuts as
it has. It needs the `scenedetect` package.
"""

import common
import numpy as np
import scenedetect
from scenedetect import FrameTimecode

from jaxvrd.formats.images import resize
from jaxvrd.formats.videos import VideoSource
from jaxvrd.report.tables import print_table
from jaxvrd.tracking.cuts import number_shots

FPS, FRAMES, MIDDLE = 30.0, 40, 20
PEERS = ("AdaptiveDetector", "ContentDetector", "HashDetector", "HistogramDetector")


def dissolved(first, second, length):
    shares = np.linspace(0, 1, length + 2)[1:-1, None, None, None]
    mixed = (1 - shares) * first[-length:] + shares * second[:length]
    return np.concatenate([first[:-length], mixed.astype(np.uint8), second[length:]])


def relit(frames, length, gain, offset):
    frames = frames.copy()
    frames[MIDDLE:][:length] = (gain * frames[MIDDLE:][:length].astype(float) + offset).clip(0, 255)
    return frames


def between_bars(frames):
    return np.pad(frames[:, :, 50:-50], ((0, 0), (0, 0), (80, 80), (0, 0)))


KINDS = {
    "One shot": (0, lambda first, second: first),
    "A flash": (0, lambda first, second: relit(first, 3, 2.5, 90)),
    "Dimmed light": (0, lambda first, second: relit(first, FRAMES, 0.35, 0)),
    "A cut": (1, lambda first, second: np.concatenate([first, second])),
    "A cut between bars": (1, lambda first, second: between_bars(np.concatenate([first, second]))),
    "A dissolve of 0.4 s": (1, lambda first, second: dissolved(first, second, 12)),
    "A dissolve of 1 s": (1, lambda first, second: dissolved(first, second, 30)),
}


def our_cuts(frames):
    return max(shot for shot, _ in number_shots(VideoSource(frames, FPS).frames()))


def peer_cuts(name, frames):
    detector, times = getattr(scenedetect, name)(), [FrameTimecode(number, FPS) for number in range(len(frames))]
    found = [detector.process_frame(time, frame[..., ::-1].copy()) for time, frame in zip(times, frames, strict=True)]
    return sum(map(len, found)) + len(detector.post_process(times[-1]))


def main():
    parser = common.parser(__doc__)
    parser.add_argument("clips", nargs="+")
    parser.add_argument("--pairs", type=int, default=60)
    options, clips = parser.parse_args(), []
    for source in map(VideoSource, options.clips):
        if len(clips) <= options.pairs and source.header.frames >= FRAMES:
            clips.append(np.array([resize(image, 120, 160) for _, image in source.images_at(range(FRAMES))]))
    rows = []
    for kind, (cuts, make) in KINDS.items():
        videos = map(make, clips, clips[1:])
        counts = np.array([[our_cuts(video), *(peer_cuts(name, video) for name in PEERS)] for video in videos])
        rows.append([kind, *(f"{share:.0%}" for share in (counts == cuts).mean(0))])
    print_table([f"Right, of {len(clips) - 1}", "jaxvrd", *PEERS], rows)


if __name__ == "__main__":
    main()
