"""Makes a trained run the image or the video model that ships in the package.

python train.py --config configs/vrd_kg.py
python scripts/export_ready_model.py runs/vrd_kg-seed0
"""

import sys

from jaxvrd import load_model
from jaxvrd.formats.saved_model import read_record, write_model, write_record
from jaxvrd.inference.models import READY_MODELS

if __name__ == "__main__":
    model = load_model(sys.argv[1])
    folder = READY_MODELS["ready_video" if model.config.TASK == "video" else "ready"]
    write_record(folder, read_record(sys.argv[1])._replace(data=None))  # without the training data's path
    write_model(folder, model)
