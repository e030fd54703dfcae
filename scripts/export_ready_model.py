"""Makes a trained run the model that ships in the package.

python train.py --config configs/vrd_kg.py
python scripts/export_ready_model.py runs/vrd_kg-seed0
"""

import sys

from jaxvrd.pipeline.detect import READY_MODEL
from jaxvrd.tasks.store import export_model

if __name__ == "__main__":
    export_model(sys.argv[1], READY_MODEL)
