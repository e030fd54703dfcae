"""Makes a trained run the scene model or the video model that ships in the package.

python train.py --config configs/ready.py --data DIR
python scripts/export_ready_model.py runs/ready-seed0

With a scene model go the vectors of all the texts that the everyday names take, so that `detect` needs a text network
only for other names.
"""

import sys

import numpy as np

from jaxvrd import load_model
from jaxvrd.core.records import label_key
from jaxvrd.formats.files import writing
from jaxvrd.formats.saved_model import read_record, write_model, write_record
from jaxvrd.formats.wordnet import builtin_senses, everyday_classes
from jaxvrd.inference.models import READY_MODELS
from jaxvrd.knowledge.names import other_names, usual_class
from jaxvrd.knowledge.telling import is_verb
from jaxvrd.relations.scene.language import prior_texts
from jaxvrd.relations.scene.names import PERSON
from jaxvrd.relations.scene.sentences import predicate_sentence, relation_sentence
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.queries import class_sentence
from jaxvrd.vision.siglip.weights import sentence_vectors
from jaxvrd.vision.smollm.weights import language_vectors
from jaxvrd.vision.text import SHIPPED


def ship(encoder, texts):
    texts = sorted(set(texts))
    vectors = encoder(texts).astype(np.float16)
    with writing(SHIPPED / f"{encoder.model.name.lower()}.npz") as file:
        np.savez_compressed(file, texts=np.array(texts), vectors=vectors)


def ship_texts(model):
    vocabulary = model.metadata.vocabulary
    classes = [*map(label_key, builtin_senses()), *everyday_classes(), *vocabulary.objects]
    classes += [usual_class(name) for name in classes]
    sentences = [class_sentence(other) for name in classes for other in other_names(name)]
    ship(name_vectors(), [*classes, *sentences, *vocabulary.predicates])
    ship(language_vectors(), prior_texts(classes, vocabulary.predicates))
    sentences += [relation_sentence(name, PERSON) for name in vocabulary.predicates if is_verb(name)]
    ship(sentence_vectors(), [*model.metadata.sentences, *sentences, *map(predicate_sentence, vocabulary.predicates)])


if __name__ == "__main__":
    model = load_model(sys.argv[1])
    folder = READY_MODELS["ready_video" if model.config.TASK == "video" else "ready"]
    write_record(folder, read_record(sys.argv[1])._replace(data=None))  # without the training data's path
    write_model(folder, model)
    if model.config.kind == "scene":
        ship_texts(model)
