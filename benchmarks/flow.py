"""The optical flow's error under known warps of real frames, and its speed, beside OpenCV's Farnebäck.

    pip install opencv-python-headless
    python benchmarks/flow.py VIDEO... [--frames 3]

Each frame is warped in three ways. Both frames of a pair get sensor noise, and the second a little more light.
"""

import common
import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from jaxvrd.formats.videos import VideoSource
from jaxvrd.report.tables import print_table
from jaxvrd.vision.motion.filters import grey, is_inside
from jaxvrd.vision.motion.flow import optical_flow

METHODS = {
    "jaxvrd": lambda first, second: np.asarray(optical_flow(first, second)),
    # The settings of OpenCV's tutorial.
    "Farnebäck": lambda *pair: cv2.calcOpticalFlowFarneback(*pair, None, 0.5, 3, 15, 3, 5, 1.2, 0).transpose(2, 0, 1),
}


def camera(rng, grid):
    """A pan of about four pixels, with a turn and a zoom."""
    centred = grid - grid.mean((1, 2), keepdims=True)
    return np.einsum("ij,jhw->ihw", rng.normal(0, 0.015, (2, 2)), centred) + rng.normal(0, 3, (2, 1, 1))


def bending(rng, grid):
    """A smooth random field of about three pixels."""
    field = gaussian_filter(rng.normal(size=grid.shape), (0, 20, 20))
    return 2 * field / field.std()


def sliding_box(rng, grid):
    """The middle of the frame moves against the rest."""
    shares = grid / grid.max((1, 2), keepdims=True)
    is_middle = (np.abs(shares - 0.5) < 0.2).all(0)
    return np.where(is_middle, rng.normal(0, 4, (2, 1, 1)), rng.normal(0, 1, (2, 1, 1)))


def warped_pairs(frames, warp):
    """Each is two grey images, the true flow, and where that is defined."""
    rng = np.random.default_rng(0)
    for second in frames:
        grid = np.indices(second.shape, float)[::-1]
        flow = warp(rng, grid)
        first = map_coordinates(second, (grid + flow)[::-1], order=3, mode="nearest")
        pair = np.stack([first, 1.01 * second]) + rng.normal(0, 1, grid.shape)
        yield pair.round().clip(0, 255).astype(np.uint8), flow, is_inside(grid + flow, second.shape)


def read_frames(paths, count):
    for source in map(VideoSource, paths):
        numbers = np.linspace(0, source.header.frames - 2, count).astype(int).tolist()
        yield from (grey(image) for _, image in source.images_at(numbers))


def mean_error(method, pairs):
    return np.mean([np.hypot(*(method(*pair) - flow))[defined].mean() for pair, flow, defined in pairs])


def main():
    parser = common.parser(__doc__)
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--frames", type=int, default=3, help="from each video")
    options = parser.parse_args()
    frames = list(read_frames(options.videos, options.frames))
    rows = []
    for warp in (camera, bending, sliding_box):
        pairs = list(warped_pairs(frames, warp))
        rows.append([f"{warp.__name__}, pixels off", *(mean_error(method, pairs) for method in METHODS.values())])
    for shape, pair in sorted({pair.shape[1:]: pair for pair, _, _ in pairs}.items()):
        times = [common.seconds(lambda method=method, pair=pair: method(*pair), 10) for method in METHODS.values()]
        rows.append([f"{shape[1]} x {shape[0]}, ms", *(1000 * time for time in times)])
    print(common.machine())
    print_table(["", *METHODS, "ratio"], [[*row, row[2] / row[1]] for row in rows])


if __name__ == "__main__":
    main()
