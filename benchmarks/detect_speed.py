"""`jaxvrd detect` on a video: where the time goes, memory on one ten times as long, and a second run's compilations.

    python benchmarks/detect_speed.py VIDEO [--seconds 14]

The long video is the first --seconds of VIDEO ten times over; it is compared with those seconds once.
"""

import tempfile
import time
from itertools import takewhile
from pathlib import Path

import common

from jaxvrd.cli import main as jaxvrd
from jaxvrd.formats.videos import VideoSource, writing_video
from jaxvrd.vision.keyframes import KeyframeDetector


def main():
    parser = common.parser(__doc__)
    parser.add_argument("video")
    parser.add_argument("--seconds", type=float, default=14)
    parser.add_argument("--output", help="a folder to keep the whole video's results in")
    options = parser.parse_args()
    source, detect, spent = VideoSource(options.video), KeyframeDetector.__call__, []

    def timed(*arguments):
        start = time.perf_counter()
        found = detect(*arguments)
        spent.append(time.perf_counter() - start)
        return found

    with tempfile.TemporaryDirectory() as temporary:
        folder, memory, compiled = Path(temporary), [], []
        for times in (1, 10):
            with writing_video(folder / f"{times}.mp4", source.header.fps) as write:
                for turn in range(times):
                    for frame in takewhile(lambda frame: frame.second < options.seconds, source.frames()):
                        write(frame.image(), turn * options.seconds + frame.second)
        for run, times in enumerate((1, 1, 10, 10)):
            memory.append(
                common.child(
                    "-m",
                    "jaxvrd",
                    "detect",
                    folder / f"{times}.mp4",
                    "-o",
                    folder / f"run{run}",
                    JAX_COMPILATION_CACHE_DIR=str(folder / "compiled"),
                )[1]
            )
            compiled.append(len(list((folder / "compiled").glob("*-cache"))))
        print(common.machine())
        print(f"memory in a second run: {memory[1]:.2f} GB; ten times as long, {memory[3] / memory[1]:.2f} times that")
        print(f"memory in a first run: {memory[0]:.2f} GB; ten times as long, {memory[2] / memory[0]:.2f} times that")
        print(f"compilations: {compiled[0]} in the first run, {compiled[1] - compiled[0]} in the second", flush=True)
        KeyframeDetector.__call__ = timed
        total = common.seconds(lambda: jaxvrd(["detect", options.video, "-o", options.output or temporary]))
    print(f"whole video: {total:.0f} s, {sum(spent):.0f} s in the detector, the rest {1 - sum(spent) / total:.0%}")


if __name__ == "__main__":
    main()
