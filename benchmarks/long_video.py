"""`jaxvrd detect` on a generated video with a new rider every ten seconds, and on one a tenth as long.

    python benchmarks/long_video.py [--minutes 60] [--fps 10]

A stand-in detector reads the boxes off the frames, so this measures everything but DETR. The short video runs twice,
and its second run counts, so that both find their code compiled.
"""

import shutil
import tempfile
from pathlib import Path

import common
import numpy as np

from jaxvrd import Detections, read_video_predictions
from jaxvrd.formats.videos import writing_video
from jaxvrd.report.tables import print_table

RIDER, HORSE = np.array([30, 10, 59, 79]), np.array([0, 45, 99, 109])


def find_riders(images):
    """The horse is the only bright thing."""
    columns = [np.flatnonzero(image[100, :, 0] > 150) for image in images]
    return [
        Detections(np.array([RIDER, HORSE]) + bright[0] * np.array([1, 0, 1, 0]), ["person", "horse"])
        if len(bright)
        else Detections([], [])
        for bright in columns
    ]


def write_rides(path, rides, fps):
    """Each ride crosses the picture in six seconds, and four empty ones follow."""
    with writing_video(path, fps) as write:
        for frame in range(10 * fps * rides):
            image, second = np.full((120, 320, 3), 90, np.uint8), frame / fps % 10
            if second < 6:
                image[90:110, int(35 * second) : int(35 * second) + 100] = 220
            write(image, frame / fps)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--fps", type=int, default=10)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as temporary:
        folder, most = Path(temporary), 6 * options.minutes
        for rides in (most // 10, most // 10, most):
            write_rides(folder / "rides.mp4", rides, options.fps)
            shutil.rmtree(folder / "out", ignore_errors=True)
            detect = "-m", "jaxvrd", "detect", folder / "rides.mp4", "--detector", f"{__file__}:find_riders"
            seconds, memory = common.child(*detect, "--set", "crops=0", "-o", folder / "out")
            output = folder / "out/rides.relations.json"
            relations = read_video_predictions(output)["rides"]
            found = {
                relation.begin // (10 * options.fps)
                for relation in relations
                if relation[:3] == ("person", "ride", "horse")
            }
            rows.append([rides // 6, f"{len(found)} of {rides}", seconds, memory, output.stat().st_size / 1e6])
    print(common.machine())
    print_table(["minutes", "rides found", "seconds", "GB", "JSON, MB"], rows[1:])
    print(f"Ten times as long takes {rows[2][3] / rows[1][3]:.2f} times the memory.")


if __name__ == "__main__":
    main()
