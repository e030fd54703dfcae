"""Runs the detector and the encoder on a scene model's training pictures, and labels what they find."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeAlias

import jax
import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.arrays import NONE, batched
from jaxvrd.core.console import log, tracked
from jaxvrd.core.records import Detections, ImageAnnotation, Labeller
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.labelling import Labelled, Labelling, Objects
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.names import usual_class
from jaxvrd.relations.scene.names import PERSON, SceneNames
from jaxvrd.relations.scene.sight import CROPS, look
from jaxvrd.vision import DEFAULT_DETECTOR
from jaxvrd.vision.cache import cache_entry, read_entry, write_entry
from jaxvrd.vision.calibration import CALIBRATION
from jaxvrd.vision.lessons import UNTAUGHT, Taught
from jaxvrd.vision.load import PUBLISHED, load_detector
from jaxvrd.vision.named import MIN_SCORE, NamedDetector
from jaxvrd.vision.patches import PatchEncoder, Patches, patches_of
from jaxvrd.vision.precision import product_precision

_PICTURES_PER_ROUND = 16  # for each host
_DETECTOR_VERSION = 4  # raise it when a change to the default detector's code changes its boxes
Finder: TypeAlias = Callable[[ImageSource, Patches | None, tuple[str, ...]], Detections]  # from `cached_detector`


@dataclass(frozen=True, eq=False)
class SceneMaker:
    """Makes the labelled scenes of a dataset. Its names are the rows of the `NameTable` that goes with them."""

    dataset: ImageDataset
    labelling: Labelling
    names: SceneNames
    class_names: Sequence[str]  # of the vocabulary's classes, from `class_names`
    encoder: PatchEncoder | None
    keeps_patches: bool
    find: Finder = field(repr=False)

    def __call__(self, pictures: Sequence[ImageSource], pasted: float = 0) -> list[Labelled]:
        """Labels the training split. A share `pasted` of the images with no picture get others' objects added."""
        images = self.dataset.split("train")
        rng = np.random.default_rng(0)
        examples, pictured = [], []
        for image, picture in zip(images, pictures, strict=True):
            if picture.has_pixels:
                pictured.append((image, picture))
            else:
                donors = rng.integers(len(images), size=2 if rng.random() < pasted else 0)
                others = [images[donor] for donor in donors if images[donor].source == image.source]
                examples.append(self.labelling.annotated(image, others))
        rounds = batched(pictured, _PICTURES_PER_ROUND * jax.process_count())
        found = (scenes for batch in rounds for scenes in hosts.map_shares(self._label_pictures, batch))
        examples += [example for scenes in tracked(found, "looking at pictures", len(pictured)) for example in scenes]
        examples = [example for example in examples if len(example.scene.pairs)]
        self._report_unused(examples)
        return examples

    def _report_unused(self, examples: Sequence[Labelled]) -> None:
        used = {example.name for example in examples if (example.labels > 0).any()}
        actions = [image for image in self.dataset.split("train") if image.actions is not None and len(image.actions)]
        if unused := [image.name for image in actions if image.name not in used]:
            log.warning(
                f"In {len(unused):,} of {len(actions):,} examples, such as {unused[0]}, the detector does not find "
                "the subject and the object. They teach no triplet."
            )

    def detects(self, image: ImageAnnotation) -> bool:
        """Whether the detector runs on this image: if it only names actions, or the dataset has fully boxed photos."""
        return image.actions is not None or bool(self.dataset.all_boxes)

    def _label_pictures(self, share: Sequence[tuple[ImageAnnotation, ImageSource]]) -> list[list[Labelled]]:
        return [self._label_picture(image, picture.decoded()) for image, picture in share]

    def _label_picture(self, image: ImageAnnotation, picture: ImageSource) -> list[Labelled]:
        pixels = np.asarray(picture)
        patches = patches_of(self.encoder, [pixels])[0] if self.encoder else None
        examples = []
        for group in self._scene_groups(image, partial(self.find, picture, patches)):
            filled = [example for example in group if len(example.scene.pairs)]
            examples += self._with_pixels(filled, pixels, patches) if patches and filled else filled
        return examples

    def _scene_groups(
        self, image: ImageAnnotation, find: Callable[[tuple[str, ...]], Detections]
    ) -> Iterator[list[Labelled]]:
        """Yields the scenes of the annotated boxes, then those of the detected boxes."""
        dataset, labelling = self.dataset, self.labelling
        scope = dataset.scopes[image.source] if dataset.scopes else None
        all_boxes = dataset.all_boxes.get(image.name)
        if all_boxes is not None:
            yield [labelling.matched(image, self._objects(all_boxes))]
        elif image.actions is None:
            yield [labelling.annotated(image)]
        if scope is None or not self.detects(image):
            return
        # Where people's actions were annotated with boxes, detect every everyday class: other objects are negatives.
        is_open = image.actions is None and scope.subject != NONE
        classes = everyday_classes() if is_open else (dataset.vocabulary.objects[row] for row in scope.classes)
        found = self._objects(find(tuple(classes)))
        sure = found.scores >= MIN_SCORE
        if image.actions is not None:
            yield [labelling.of_actions(image, found, sure)]
        elif all_boxes is not None:
            yield [
                labelling.matched(image, found),
                labelling.of_bystanders(image, found, sure, self._objects(all_boxes)),
            ]
        else:
            yield [labelling.matched(image, found, None if is_open else sure)]

    def _objects(self, found: Detections) -> Objects:
        """Keeps the detections whose class the dataset has."""
        known = self.dataset.vocabulary.objects
        classes = Labeller(map(usual_class, known)).number(map(usual_class, found.labels))
        kept = classes < len(known)
        return Objects(found.boxes[kept], found.scores[kept], classes[kept])

    def _with_pixels(self, examples: Sequence[Labelled], pixels: np.ndarray, patches: Patches) -> list[Labelled]:
        """Adds the encoder's features to scenes that share their objects."""
        first = examples[0].scene
        names = [self.class_names[label] for label in first.labels]
        sight = look(pixels, patches, Detections(first.boxes, names, first.scores), np.array(names) == PERSON, CROPS)
        sight = sight if self.keeps_patches else sight._replace(patches=None)
        results = []
        for example in examples:
            scene = example.scene
            class_fits, fits = self.names.fits(sight.vectors, names, scene.pairs)
            scene = scene._replace(sight=sight, class_fits=class_fits, fits=fits[:, scene.predicates])
            results.append(example._replace(scene=scene))
        return results


def cached_detector(weights: str, taught: Taught = UNTAUGHT) -> Finder:
    """Returns a function that finds a picture's objects as `detect` would, and caches them on disk."""
    networks = [network.revision for network in PUBLISHED[DEFAULT_DETECTOR]]
    lessons = taught.names, taught.vectors, taught.offsets
    fingerprint = digest(_DETECTOR_VERSION, networks, weights, file_digest(CALIBRATION), product_precision(), *lessons)

    @cache
    def detector() -> NamedDetector:
        return load_detector(DEFAULT_DETECTOR, weights).with_lessons(taught)

    def find(picture: ImageSource, patches: Patches | None, classes: tuple[str, ...]) -> Detections:
        entry = cache_entry(fingerprint, digest(classes, picture.fingerprint, patches and patches.encoder.fingerprint))
        if arrays := read_entry(entry):
            return Detections(arrays["boxes"], arrays["labels"].tolist(), arrays["scores"])
        (found,) = detector().for_classes(classes).candidates([np.asarray(picture)], [patches], weak=True)
        found = found.take(np.arange(len(found)) < NamedDetector.PICTURE_OBJECTS)
        write_entry(entry, {"boxes": found.boxes, "labels": np.array(found.labels), "scores": found.scores})
        return found

    return find
