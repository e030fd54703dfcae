"""A detector that costs nothing, for results_folder.py."""

import numpy as np

import jaxvrd
from jaxvrd.formats.wordnet import everyday_classes

OBJECTS, PEOPLE = 12, 3
CLASSES = [name for name in everyday_classes() if name != "person"]


def draw_classes(rng, count):
    """By Zipf's law: a few are common, and most are rare."""
    weights = 1 / np.arange(1, len(CLASSES) + 1)
    return rng.choice(CLASSES, count, p=weights / weights.sum()).tolist()


def find(images):
    """Boxes that depend on the picture's colour."""
    scenes = []
    for image in images:
        rng = np.random.default_rng(image[0, 0].tolist())
        corners = rng.uniform(0, 150, (OBJECTS, 2))
        boxes = np.hstack([corners, corners + rng.uniform(30, 90, (OBJECTS, 2))])
        labels = ["person"] * PEOPLE + draw_classes(rng, OBJECTS - PEOPLE)
        scenes.append(jaxvrd.Detections(boxes, labels, rng.uniform(0.7, 1, OBJECTS)))
    return scenes
