"""The weights and the preprocessing of `google/siglip-base-patch16-224`."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import jax
import numpy as np
from tokenizers import Tokenizer

from jaxvrd.core.arrays import batched
from jaxvrd.core.devices import map_rows, on_local_devices
from jaxvrd.formats.images import resize
from jaxvrd.formats.weights import Published
from jaxvrd.vision.network import batch_size, images_a_device
from jaxvrd.vision.precision import in_product_precision
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.model import DIMENSION, SIDE, TOKENS, SiglipImage, SiglipText
from jaxvrd.vision.text import TextEncoder, TextVectors
from jaxvrd.vision.transformer import transformer_params

SIGLIP = Published(
    "SigLIP", "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 813, ("tokenizer.json",)
)
_MARGIN = 0.1  # of a box's size, added on each side
_loading = threading.Lock()
_encode = jax.jit(SiglipText().apply)


@dataclass(frozen=True, eq=False)
class SiglipEncoder(RegionEncoder):
    """Describes each box by a crop around it, stretched to a square. The weights are read on first use."""

    weights: str = ""

    @property
    def fingerprint(self) -> str:
        return SIGLIP.revision

    def regions(self, images: Sequence[Any], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Unit vectors [N, 768] of each image's boxes [N, 4]."""
        pixels = {id(image): image for image, own in zip(images, boxes, strict=True) if len(own)}
        pixels = {key: np.asarray(image) for key, image in pixels.items()}  # an image that repeats is decoded once
        regions = (region(pixels[id(image)], box) for image, own in zip(images, boxes, strict=True) for box in own)
        crops = (resize(own, SIDE, SIDE, bicubic=True) for own in regions)
        found = [self.describe(np.stack(some)) for some in batched(crops, 16 * batch_size())]
        vectors = np.concatenate([np.zeros((0, DIMENSION), np.float32), *found])
        return np.split(vectors, np.cumsum([len(own) for own in boxes]))[:-1]

    def describe(self, crops: np.ndarray) -> np.ndarray:
        """Unit vectors [N, 768] of uint8 crops [N, 224, 224, 3]."""
        return map_rows(self.load(), crops, images_a_device())

    def load(self) -> Callable[[Any], Any]:
        """The network for one batch. The first call reads it, and may be made ahead, in any thread."""
        with _loading:
            return self._network

    @cached_property
    def _network(self) -> Callable[[Any], Any]:
        tensors = SIGLIP.tensors({"vision_model.head.": "head_", "vision_model.": ""}, self.weights)
        for kind in ("weight", "bias"):
            parts = np.split(tensors.pop(f"head_attention.in_proj_{kind}"), 3)
            tensors |= {f"head_attention.{name}_proj.{kind}": part for name, part in zip("qkv", parts, strict=True)}
        variables = on_local_devices({"params": in_product_precision(transformer_params(tensors))})
        return partial(SiglipImage().apply, variables)


def region(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A box with its margin, as far as it lies in the image."""
    margin, limit = _MARGIN * (box[2:] - box[:2] + 1), np.array(image.shape[1::-1])
    left, top = low = np.clip(np.round(box[:2] - margin), 0, limit - 1).astype(int)
    right, bottom = np.clip(np.round(box[2:] + 1 + margin), low + 1, limit).astype(int)
    return image[top:bottom, left:right]


@cache
def sentence_vectors(weights: str = "") -> TextVectors:
    """The vectors of sentences in SigLIP's space."""
    return TextVectors(SIGLIP, partial(load_siglip_text, weights), DIMENSION)


def load_siglip_text(weights: str = "") -> TextEncoder:
    """The text tower. It reads the first 63 tokens of a text."""
    tensors = SIGLIP.tensors({"text_model.head.": "head.", "text_model.": "text_model."}, weights)
    variables = on_local_devices({"params": transformer_params(tensors)})
    tokenizer = Tokenizer.from_file(str(SIGLIP.file("tokenizer.json", weights)))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), pad_token="</s>", length=TOKENS)

    def encode(texts: Sequence[str]) -> np.ndarray:
        ids = np.array([own.ids for own in tokenizer.encode_batch(list(texts))], np.int32)
        return map_rows(partial(_encode, variables), ids, 4 * images_a_device())

    return encode
