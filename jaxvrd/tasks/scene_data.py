"""Runs the detector and the encoder on a scene model's training pictures, and labels what they find."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import jax
import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log, tracked
from jaxvrd.core.records import Detections, ImageAnnotation, Labeller
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.labelling import Labelled, Labelling, Objects
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.spellings import usual_class
from jaxvrd.relations.scene.names import PERSON, SceneNames
from jaxvrd.relations.scene.sight import CROPS, look, patches_of
from jaxvrd.vision import DEFAULT_DETECTOR
from jaxvrd.vision.cache import cache_entry, read_entry, write_entry
from jaxvrd.vision.load import CALIBRATION, PUBLISHED, load_detector
from jaxvrd.vision.named import LEAST_SCORE, NamedDetector
from jaxvrd.vision.patches import PatchEncoder
from jaxvrd.vision.precision import product_precision

_PICTURES_A_ROUND = 16  # for each host
_DETECTION = 1  # rises whenever the default detector's code gives other boxes than before


@dataclass(frozen=True, eq=False)
class SceneMaker:
    """Makes the labelled scenes of a dataset. Its names are the rows of the `NameTable` that goes with them."""

    dataset: ImageDataset
    labelling: Labelling
    names: SceneNames
    class_names: Sequence[str]  # of the vocabulary's classes, from `class_names`
    encoder: PatchEncoder | None
    keeps_patches: bool
    find: Callable[[ImageSource, tuple[str, ...]], Detections] = field(repr=False)  # as `cached_detector` makes it

    def __call__(self, pictures: Sequence[ImageSource], pasted: float = 0) -> list[Labelled]:
        """From the training split and its pictures. A share `pasted` of the images without one get bystanders."""
        images = self.dataset.split("train")
        rng = np.random.default_rng(0)
        examples, seen = [], []
        for image, picture in zip(images, pictures, strict=True):
            if picture.has_pixels:
                seen.append((image, picture))
            else:
                donors = rng.integers(len(images), size=2 if rng.random() < pasted else 0)
                others = [images[donor] for donor in donors if images[donor].source == image.source]
                examples.append(self.labelling.annotated(image, others))
        rounds = batched(seen, _PICTURES_A_ROUND * jax.process_count())
        found = (scenes for some in rounds for scenes in hosts.map_shares(self._of_pictures, some))
        examples += [example for scenes in tracked(found, "looking at pictures", len(seen)) for example in scenes]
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
        """Whether the detector's boxes can be labelled in its picture. A box that nobody drew could be right."""
        return image.actions is not None or image.name in self.dataset.all_boxes

    def _of_pictures(self, share: Sequence[tuple[ImageAnnotation, ImageSource]]) -> list[list[Labelled]]:
        return [self._of_picture(image, picture.decoded()) for image, picture in share]

    def _of_picture(self, image: ImageAnnotation, picture: ImageSource) -> list[Labelled]:
        examples = list(self._labelled(image, picture))
        if self.encoder is None:
            return examples
        pixels = np.asarray(picture)
        (patches,) = patches_of(self.encoder, [pixels])
        return [self._seen(example, pixels, patches) for example in examples if len(example.scene.pairs)]

    def _labelled(self, image: ImageAnnotation, picture: ImageSource) -> Iterator[Labelled]:
        """The scenes of the annotated boxes, and of the detected ones."""
        dataset = self.dataset
        if image.actions is not None:
            wanted = tuple(dataset.vocabulary.objects[row] for row in dataset.scopes[image.source].classes)
            found = self._objects(self.find(picture, wanted))
            yield self.labelling.of_actions(image, found, found.scores >= LEAST_SCORE)
        elif image.name in dataset.all_boxes:
            boxed = self._objects(dataset.all_boxes[image.name])
            found = self._objects(self.find(picture, tuple(everyday_classes())))
            yield self.labelling.matched(image, boxed)
            yield self.labelling.matched(image, found)
            yield self.labelling.of_bystanders(image, found, found.scores >= LEAST_SCORE, boxed)
        else:
            yield self.labelling.annotated(image)

    def _objects(self, found: Detections) -> Objects:
        """Those of the dataset's classes."""
        known = self.dataset.vocabulary.objects
        classes = Labeller(map(usual_class, known)).number(map(usual_class, found.labels))
        kept = classes < len(known)
        return Objects(found.boxes[kept], found.scores[kept], classes[kept])

    def _seen(self, example: Labelled, pixels: np.ndarray, patches: np.ndarray) -> Labelled:
        assert self.encoder is not None
        scene = example.scene
        names = [self.class_names[label] for label in scene.labels]
        objects = Detections(scene.boxes, names, scene.scores)
        sight = look(self.encoder, pixels, patches, objects, np.array(names) == PERSON, CROPS)
        class_fits, fits = self.names.fits(sight.vectors, names, scene.pairs)
        sight = sight._replace(patches=patches if self.keeps_patches else None)
        return example._replace(
            scene=scene._replace(sight=sight, class_fits=class_fits, fits=fits[:, scene.predicates])
        )


def cached_detector(weights: str) -> Callable[[ImageSource, tuple[str, ...]], Detections]:
    """The objects that `detect` would relate in a picture, for some classes. They are kept on disk."""
    networks = [network.revision for network in PUBLISHED[DEFAULT_DETECTOR]]
    fingerprint = digest(_DETECTION, networks, weights, file_digest(CALIBRATION), product_precision())

    @cache
    def detector(classes: tuple[str, ...]) -> NamedDetector:
        return load_detector(DEFAULT_DETECTOR, weights, classes=classes)

    def find(picture: ImageSource, classes: tuple[str, ...]) -> Detections:
        entry = cache_entry(fingerprint, digest(classes, picture.fingerprint))
        if arrays := read_entry(entry):
            return Detections(arrays["boxes"], arrays["labels"].tolist(), arrays["scores"])
        (found,) = detector(classes).candidates([np.asarray(picture)])
        found = found.take(np.arange(len(found)) < NamedDetector.PICTURE_OBJECTS)
        write_entry(entry, {"boxes": found.boxes, "labels": np.array(found.labels), "scores": found.scores})
        return found

    return find
