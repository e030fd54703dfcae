"""DETR, OWL-ViT and SigLIP on one picture, beside PyTorch and OpenVINO. Resizing counts on all sides.

    python benchmarks/network_speed.py --torch PYTHON PICTURE

PYTHON is the interpreter of an environment with torch, timm, transformers, onnx and openvino. Install the last with
`--no-deps`, which leaves out its telemetry. The peers run in bfloat16 too where jaxvrd does; on other processors that
takes minutes.
"""

import json
import subprocess
from itertools import product

import common
import numpy as np

from jaxvrd import load_detector
from jaxvrd.core.cache import cache_folder
from jaxvrd.formats.images import read_image
from jaxvrd.report.tables import print_table
from jaxvrd.vision.detr.weights import DETR
from jaxvrd.vision.owlvit.weights import OWLVIT
from jaxvrd.vision.precision import product_precision
from jaxvrd.vision.siglip.weights import SIGLIP, SiglipEncoder


def main():
    parser = common.parser(__doc__)
    parser.add_argument("picture")
    parser.add_argument("--torch", required=True)
    parser.add_argument("--repeats", type=int, default=8)
    options = parser.parse_args()
    image, detector, siglip = read_image(options.picture), load_detector("detr+owlvit"), SiglipEncoder()
    whole = np.array([[0, 0, image.shape[1] - 1, image.shape[0] - 1]])
    networks = {
        DETR: (detector.detr.scaling(*image.shape[:2]), lambda: detector.detr.detect([image])),
        OWLVIT: ((768, 768), lambda: detector.propose([image])),
        SIGLIP: ((224, 224), lambda: siglip.regions([image], [whole])),
    }
    ours = {model.name: common.seconds(run, options.repeats) for model, (_, run) in networks.items()}
    sizes = json.dumps(
        {network.name: (network.repository, network.revision, size) for network, (size, _) in networks.items()}
    )
    rows = [[name, f"{seconds:.2f}"] for name, seconds in ours.items()]
    header = ["", "jaxvrd (s)"]
    for engine, precision in product(("PyTorch", "OpenVINO"), dict.fromkeys(("float32", product_precision()))):
        header += [f"{engine}, {precision}", "ratio"]
        script = common.ROOT / "benchmarks/torch_side/networks.py"
        arguments = options.picture, engine, precision, str(options.repeats), cache_folder("models"), sizes
        theirs = json.loads(subprocess.check_output([options.torch, script, *arguments]))
        for row, name in zip(rows, ours, strict=True):
            row += [f"{theirs[name]:.2f}", theirs[name] / ours[name]]
    print(f"{common.machine()}; products in {product_precision()}")
    print_table(header, rows)


if __name__ == "__main__":
    main()
