"""The one place where the name of a detector or of a region encoder becomes an object."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from jaxvrd.core.errors import require
from jaxvrd.core.plugins import import_object, is_import_path
from jaxvrd.core.threads import in_background
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.saved_model import folder_of, read_model
from jaxvrd.formats.weights import fetch
from jaxvrd.vision import DEFAULT_DETECTOR
from jaxvrd.vision.detector import ObjectFinder, UsersDetector
from jaxvrd.vision.detr.weights import DETR, load_detr
from jaxvrd.vision.faster_rcnn.config import DetectorConfig
from jaxvrd.vision.faster_rcnn.weights import trained_detector
from jaxvrd.vision.feature_file import FeatureFile
from jaxvrd.vision.motion.words import shipped_trajectory_encoder
from jaxvrd.vision.named import NamedDetector
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.owlvit.weights import OWLVIT, load_owlvit, name_vectors
from jaxvrd.vision.patches import PatchEncoder
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.weights import SiglipEncoder
from jaxvrd.vision.vgg16 import load_vgg16

# Each is given the folder of weights, if the user named one.
DETECTORS: dict[str, Callable[[str], NetworkDetector]] = {"detr": load_detr}
ENCODERS: dict[str, Callable[[str], RegionEncoder]] = {
    "vgg16": load_vgg16,
    "siglip": SiglipEncoder,
    "idt": lambda weights: shipped_trajectory_encoder(),
    **DETECTORS,
}
PUBLISHED = {DEFAULT_DETECTOR: (DETR, OWLVIT), "owlvit": (OWLVIT,), "detr": (DETR,)}  # each detector's networks
_DETR_SIZE_WITH_OWLVIT = 512  # the shorter side; `Calibration` was fitted at this size


def load_detector(
    name: PathLike = "detr", weights: str = "", size: int | None = None, classes: Sequence[str] = ()
) -> Any:
    """A detector alone, whose `detect(images)` gives `Detections`.

    With DETR or a Faster R-CNN, `regions(images, boxes)` also describes given boxes.

    Args:
        name: `detr`, `owlvit` or `detr+owlvit`, which are downloaded on first use; or a Faster R-CNN's workdir.
        weights: a folder to read their weights from, in place of the download.
        size: the shorter side at which DETR sees an image; 800 if left out, or 512 beside OWL-ViT.
        classes: the names that OWL-ViT looks for; by default, several hundred everyday ones.

    Example:
        >>> detector = load_detector(detector_workdir)
        >>> (features,) = detector.regions([image], [np.array([[130, 30, 189, 169]])])
        >>> features.shape
        (1, 48)
    """
    networks = PUBLISHED.get(str(name), ())
    if OWLVIT in networks:
        fetch(networks, weights)
        owlvit = in_background(load_owlvit, weights)
        detr = None
        if DETR in networks:
            detr = load_detr(weights, describes=False).at_size(size or _DETR_SIZE_WITH_OWLVIT)
        detector = NamedDetector(owlvit.result(), name_vectors(weights), detr, tuple(classes))
        detector.check_names(classes)
        return detector
    if name in DETECTORS:
        return DETECTORS[str(name)](weights).at_size(size)
    require(
        folder_of(name).exists(),
        f"{name}: no such detector. Give {', '.join(PUBLISHED)}, a trained detector's workdir, or FILE.py:function.",
    )
    return trained_detector(read_model(name, [DetectorConfig], {}))


def as_detector(given: Any, weights: str = "") -> ObjectFinder:
    """The detector that a name, a workdir, an import path or the user's object stands for."""
    if isinstance(given, PathLike) and not is_import_path(given):
        return load_detector(given, weights)
    detector = _users_part(given)
    require(callable(detector), f"{given}: a detector must be callable, from a list of images to their Detections.")
    return detector if isinstance(detector, ObjectFinder) else UsersDetector(detector)


def as_encoder(given: RegionEncoder | str, weights: str = "") -> RegionEncoder | None:
    """The encoder that the setting `appearance` stands for."""
    if not isinstance(given, str) or is_import_path(given):
        encoder = _users_part(given)
        require(
            _is_encoder(encoder, "regions", "tracks"),
            "An encoder must subclass RegionEncoder, and define fingerprint and regions.",
        )
        return encoder
    if given == "none":
        return None
    if given in ENCODERS:
        return ENCODERS[given](weights)
    if given.endswith(".npz"):
        return FeatureFile(given)
    require(
        given and folder_of(given).exists(),
        f"appearance must be none, {', '.join(ENCODERS)}, a detector's workdir or an .npz file, not {given!r}.",
    )
    return load_detector(given)


def as_patch_encoder(given: Any, weights: str = "") -> PatchEncoder | None:
    """The encoder that the setting `appearance` stands for, for a scene model."""
    if given == "none":
        return None
    if given == "siglip":
        return SiglipEncoder(weights)
    encoder: Any = _users_part(given) if is_import_path(given) or not isinstance(given, str) else None
    require(
        _is_encoder(encoder, "patches", "NETWORKS"),
        "A scene model's appearance is none, siglip, or a subclass of PatchEncoder with a fingerprint and patches.",
    )
    return encoder


def is_encoder_path(name: str) -> bool:
    """Whether a value of `appearance` is a workdir or a file of features."""
    return bool(name) and name not in ("none", *ENCODERS) and not is_import_path(name)


def _is_encoder(part: Any, *members: str) -> bool:
    return all(hasattr(part, name) for name in members) and bool(getattr(part, "fingerprint", ""))


def _users_part(given: Any) -> Any:
    """Imports the user's object if it is given by its import path, and instantiates it if it is a class."""
    part = import_object(given) if isinstance(given, str) else given
    return part() if inspect.isclass(part) else part
