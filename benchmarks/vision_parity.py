"""VGG-16 and DETR against their PyTorch originals.

    python benchmarks/vision_parity.py --torch PYTHON PICTURE...

PYTHON is the interpreter of an environment with torch, a matching torchvision, timm and transformers.
Errors are the largest over all pictures, as a share of the original's largest value.
"""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import common
import numpy as np

from jaxvrd.core.arrays import pad_to, round_up
from jaxvrd.formats.images import read_image
from jaxvrd.report.tables import print_table
from jaxvrd.vision.detr.model import Detr
from jaxvrd.vision.detr.weights import load_detr
from jaxvrd.vision.regions import pool_regions
from jaxvrd.vision.vgg16 import load_vgg16


def main():
    parser = common.parser(__doc__)
    parser.add_argument("pictures", nargs="+")
    parser.add_argument("--torch", required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [options.torch, Path(__file__).parent / "torch_side/vision.py", f"{folder}/out.npz", *options.pictures],
            check=True,
        )
        theirs = dict(np.load(f"{folder}/out.npz"))
    vgg, detr, errors = load_vgg16(), load_detr(), defaultdict(float)

    def compare(what, ours, wanted, scale=None):
        errors[what] = max(errors[what], float(np.abs(ours - wanted).max() / (scale or np.abs(wanted).max())))

    def on_canvas(pixels):
        return pad_to(pixels, [len(pixels), *(round_up(side, 64) for side in pixels.shape[1:3])])

    for index, picture in enumerate(map(read_image, options.pictures)):
        (height, width), wanted = picture.shape[:2], theirs[f"vgg{index}"]
        _, features = vgg.forward(vgg.params, on_canvas(picture[None]), np.array([[height, width]]))
        compare("VGG-16 features", features.values[0, : len(wanted), : wanted.shape[1]], wanted)
        region = pool_regions(features.values, np.array([[[30, 20, width - 50, height - 90]]]) / 16, features.sizes)
        compare("VGG-16 pooled region", region[0], theirs[f"region{index}"])

    for index in range(len(options.pictures) + 1):
        pixels, sizes = theirs[f"pixels{index}"], theirs[f"sizes{index}"]
        alone = len(sizes) == 1
        case = "DETR alone, padded here" if alone else "DETR on a batch of mixed sizes"
        output = Detr(isolated=alone).apply({"params": detr.params}, on_canvas(pixels) if alone else pixels, sizes)
        compare(f"{case}: logits", output.logits, theirs[f"logits{index}"])
        compare(f"{case}: boxes, in pixels", output.boxes, theirs[f"boxes{index}"], 1 / sizes.max())
        if alone:
            memory = output.features.values[0, : output.features.sizes[0, 0], : output.features.sizes[0, 1]]
            compare(f"{case}: features", memory.reshape(1, -1, memory.shape[-1]), theirs[f"memory{index}"])
    print(common.machine())
    print_table(["", "error"], [[what, f"{error:.1e}"] for what, error in errors.items()])


if __name__ == "__main__":
    main()
