"""Scores a trained model or a predictions file: python evaluate.py --workdir runs/vrd_kg-seed0"""

import sys

from jaxvrd.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
