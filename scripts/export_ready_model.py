"""Makes a trained run the image or the video model that ships in the package.

python train.py --config configs/ready.py --data DIR
python scripts/export_ready_model.py runs/ready-seed0

With an image model go the vectors of the names and sentences that it uses most, so that `detect` seldom needs a text
tower.
"""

import sys

import numpy as np

from jaxvrd import load_model
from jaxvrd.core.records import label_key
from jaxvrd.formats.files import writing
from jaxvrd.formats.saved_model import read_record, write_model, write_record
from jaxvrd.formats.wordnet import builtin_senses, everyday_classes
from jaxvrd.inference.models import READY_MODELS
from jaxvrd.relations.image.correction import sentence
from jaxvrd.tasks.image import ImageTask
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.siglip.weights import sentence_vectors
from jaxvrd.vision.text import SHIPPED

LEAST_ROWS = 8  # of a triplet whose sentence ships


def ship(encoder, texts):
    texts = sorted(set(texts))
    vectors = encoder(texts).astype(np.float16)
    with writing(SHIPPED / f"{encoder.model.name.lower()}.npz") as file:
        np.savez_compressed(file, texts=np.array(texts), vectors=vectors)


def ship_texts(model):
    vocabulary, dataset = model.metadata.vocabulary, ImageTask(model.config, model.data).dataset
    names = [*builtin_senses(), *everyday_classes(), *vocabulary.objects, *vocabulary.predicates]
    ship(name_vectors(), map(label_key, names))
    triplets, counts = np.unique(dataset.training_triplets(), axis=0, return_counts=True)
    usual = [vocabulary.names(own) for own in triplets[(counts >= LEAST_ROWS) & dataset.actions()[triplets[:, 1]]]]
    people = [own for own in usual if own[0] == "person"]
    ship(sentence_vectors(), [sentence(*own) for own in people] + [sentence(own[0], "", own[2]) for own in people])


if __name__ == "__main__":
    model = load_model(sys.argv[1])
    folder = READY_MODELS["ready_video" if model.config.TASK == "video" else "ready"]
    write_record(folder, read_record(sys.argv[1])._replace(data=None))  # without the training data's path
    write_model(folder, model)
    if model.config.TASK == "image":
        ship_texts(model)
