"""`jaxvrd detect` on videos, from start to report, here and in another checkout; and a warm `stream` here.

    python benchmarks/video_speed.py --baseline CHECKOUT VIDEO...

Each checkout first runs on the start of each video, so that both find their code compiled.
"""

import subprocess
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

import common

from jaxvrd import RelationDetector
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.formats.videos import VideoSource, writing_video
from jaxvrd.report.tables import print_table

WARM_UP_SECONDS = 3


def detect(checkout, video):
    """With `-m`, Python imports the package in its working folder first."""
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "jaxvrd", "detect", video.resolve(), "-o", output]
        start = time.perf_counter()
        subprocess.run(command, cwd=checkout, check=True, capture_output=True)
        return time.perf_counter() - start


def write_start(video, path):
    source = VideoSource(video)
    with writing_video(path, source.header.fps) as write:
        for frame in takewhile(lambda frame: frame.second < WARM_UP_SECONDS, source.frames()):
            write(frame.image(), frame.second)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--baseline", required=True, type=Path)
    parser.add_argument("videos", nargs="+", type=Path)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for video in options.videos:
            write_start(video, start := Path(scratch, "start.mp4"))
            for checkout in (options.baseline, common.ROOT):
                detect(checkout, start)
            before, now = detect(options.baseline, video), detect(common.ROOT, video)
            rows.append([video.name, before, now, before / now])
    print(common.machine())
    print_table(["video", "baseline, s", "this checkout, s", "times as fast"], rows)
    keep_compiled_code()
    detector, first = RelationDetector(), options.videos[0]
    print(f"A warm stream of {first.name}: {common.seconds(lambda: [None for _ in detector.stream(first)], 2):.1f} s")


if __name__ == "__main__":
    main()
