"""The one place where the name of a detector or of a region encoder becomes an object."""

import inspect
from collections.abc import Callable
from typing import Any

from jaxvrd.core.errors import require
from jaxvrd.core.plugins import import_object, is_import_path
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.saved_model import folder_of, read_model
from jaxvrd.vision.detr.weights import load_detr
from jaxvrd.vision.faster_rcnn.config import DetectorConfig
from jaxvrd.vision.faster_rcnn.weights import trained_detector
from jaxvrd.vision.feature_file import FeatureFile
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.protocols import Detector, RegionEncoder
from jaxvrd.vision.vgg16 import load_vgg16

# Each is given the folder of weights, if the user named one.
DETECTORS: dict[str, Callable[[str], NetworkDetector]] = {"detr": load_detr}
ENCODERS: dict[str, Callable[[str], RegionEncoder]] = {"vgg16": load_vgg16, **DETECTORS}


def load_detector(name: PathLike = "detr", weights: str = "", size: int | None = None) -> NetworkDetector:
    """A detector alone. Its `detect(images)` gives `Detections`, and `regions(images, boxes)` describes given boxes.

    Args:
        name: `detr`, which is downloaded on first use, or the workdir of a trained Faster R-CNN.
        weights: a folder to read DETR from, in place of the download.
        size: the shorter side at which DETR sees an image; 800 if left out.

    Example:
        >>> detector = load_detector(detector_workdir)
        >>> (features,) = detector.regions([image], [np.array([[130, 30, 189, 169]])])
        >>> features.shape
        (1, 48)
    """
    if name in DETECTORS:
        return DETECTORS[str(name)](weights).at_size(size)
    require(
        folder_of(name).exists(),
        f"{name}: no such detector. Give {', '.join(DETECTORS)}, a trained detector's workdir, or FILE.py:function.",
    )
    return trained_detector(read_model(name, [DetectorConfig], {}))


def as_detector(given: Detector | PathLike, weights: str = "") -> Detector:
    """The detector that a name, a workdir or an import path stands for. An object stays as it is."""
    if isinstance(given, PathLike) and not is_import_path(given):
        return load_detector(given, weights)
    detector = _own(given)
    require(callable(detector), f"{given}: a detector must be callable, from a list of images to their Detections.")
    return detector


def as_encoder(given: RegionEncoder | str, weights: str = "") -> RegionEncoder | None:
    """The encoder that the setting `appearance` stands for."""
    if not isinstance(given, str) or is_import_path(given):
        encoder = _own(given)
        whole = all(hasattr(encoder, name) for name in ("fingerprint", "regions", "tracks"))
        require(whole and encoder.fingerprint, "An encoder subclasses RegionEncoder, with a fingerprint and regions.")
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


def is_encoder_path(name: str) -> bool:
    """Whether a value of `appearance` is a workdir or a file of features."""
    return bool(name) and name not in ("none", *ENCODERS) and not is_import_path(name)


def _own(given: Any) -> Any:
    part = import_object(given) if isinstance(given, str) else given
    return part() if inspect.isclass(part) else part
