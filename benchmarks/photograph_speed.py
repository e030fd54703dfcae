"""Photographs a second through a warm `RelationDetector`, here and in another checkout.

    python benchmarks/photograph_speed.py --baseline CHECKOUT PICTURE...

Each checkout has a process of its own, which runs all the pictures once before it is timed.
"""

import subprocess
import sys
from pathlib import Path

import common

PROGRAM = """
import sys, time
from jaxvrd import RelationDetector
detector = RelationDetector()
detector.images(sys.argv[1:])
start = time.perf_counter()
detector.images(sys.argv[1:])
print(len(sys.argv[1:]) / (time.perf_counter() - start))
"""


def rate(checkout, pictures):
    """With `-c`, Python imports the package in its working folder first."""
    command = [sys.executable, "-c", PROGRAM, *(picture.resolve() for picture in pictures)]
    return float(subprocess.run(command, cwd=checkout, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--baseline", required=True, type=Path)
    parser.add_argument("pictures", nargs="+", type=Path)
    options = parser.parse_args()
    before, now = rate(options.baseline, options.pictures), rate(common.ROOT, options.pictures)
    print(f"baseline {before:.3f}, this checkout {now:.3f}: {now / before:.2f} times as fast")


if __name__ == "__main__":
    main()
