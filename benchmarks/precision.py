"""Action AP of `detect` on annotated photographs, with products in float32 and in bfloat16.

    python benchmarks/precision.py --photographs DIR [--count N]

The ready model was fitted on V-COCO's photographs, so on those only the difference means anything.
"""

import os
from pathlib import Path

import common
import numpy as np
from photographs import load_photographs

from jaxvrd import RelationDetector
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.metrics.actions import action_ap, judge


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--photographs", required=True, type=Path)
    parser.add_argument("--count", type=int, help="how many to draw; all by default")
    options = parser.parse_args()
    keep_compiled_code()
    every = load_photographs(options.photographs)
    drawn = [every[index] for index in np.random.default_rng(0).permutation(len(every))[: options.count]]
    for precision in ("float32", "bfloat16"):
        os.environ["JAXVRD_PRECISION"] = precision
        found = RelationDetector().images([photograph.image for photograph in drawn])
        print(
            f"{precision}: action AP {action_ap(judge([photograph.truth for photograph in drawn], found)):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
