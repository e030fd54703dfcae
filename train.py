"""Trains a model: python train.py --config configs/vrd_kg.py"""

import sys

from jaxvrd.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
