"""A stand-in for OWL-ViT's image tower, to which each patch of pure colour is an object."""

import numpy as np
from PIL import Image
from scipy import ndimage

from jaxvrd.core.arrays import stack
from jaxvrd.vision.named import NamedDetector
from jaxvrd.vision.owlvit.model import DIMENSION, SIDE, Proposals
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.queries import class_sentence

COLOURS = {"person": (255, 0, 0), "horse": (0, 255, 0), "hat": (0, 0, 255), "sports ball": (255, 255, 0)}
BOXES, SCALE = 16, 12
MIN_SIDE = 6  # of an object that it sees, in the pixels of OWL-ViT's input
passes = []  # the shape of each image that it was shown


def picture(objects, shape=(400, 600)):
    """From (name, box) pairs. Later ones cover earlier ones."""
    image = np.zeros((*shape, 3), np.uint8)
    for name, (left, top, right, bottom) in objects:
        image[top : bottom + 1, left : right + 1] = COLOURS[name]
    return image


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def proposals_of(image):
    passes.append(image.shape[:2])
    boxes, vectors, row = np.full((BOXES, 4), 0.01), np.zeros((BOXES, DIMENSION), np.float32), 0
    codes = (image > 127) @ np.array([4, 2, 1], np.uint8)
    for name, colour in COLOURS.items():
        for down, across in ndimage.find_objects(ndimage.label(codes == np.sign(colour) @ [4, 2, 1])[0]):
            low, high = np.array([[across.start, down.start], [across.stop, down.stop]]) / image.shape[1::-1]
            if row < BOXES and (high - low).min() * SIDE >= MIN_SIDE:
                boxes[row] = [*(low + high) / 2, *(high - low)]
                vectors[row] = (SCALE + 1) * name_vectors()([class_sentence(name)])[0]
                row += 1
    return Proposals(boxes, vectors, np.full(BOXES, -SCALE, np.float32))


def colour_detector(*_, detr=None):
    """It takes, and ignores, the arguments of `load_detector`."""
    return NamedDetector(lambda images: stack(list(map(proposals_of, images))), name_vectors(), detr)


DETECTOR = colour_detector()
