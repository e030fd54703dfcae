"""The weights and the preprocessing of `google/siglip-base-patch16-224`."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import jax
import numpy as np
from tokenizers import Tokenizer

from jaxvrd.core.arrays import Params, batched, capacity, pad_to
from jaxvrd.core.devices import map_rows, on_local_devices
from jaxvrd.formats.images import resize
from jaxvrd.formats.weights import Published
from jaxvrd.vision.network import batch_size, images_per_device
from jaxvrd.vision.patches import PatchEncoder, crop
from jaxvrd.vision.precision import in_product_precision
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.model import DIMENSION, PATCH, SIDE, TOKENS, SiglipImage, SiglipPooling, SiglipText
from jaxvrd.vision.text import TextEncoder, TextVectors
from jaxvrd.vision.transformer import transformer_params

SIGLIP = Published(
    "SigLIP", "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 813, ("tokenizer.json",)
)
_MIN_POOLED_REGIONS = 48  # fewer are padded to this, so that one compiled program serves most pictures
_loading = threading.Lock()
_encode = jax.jit(SiglipText().apply)
_pool = jax.jit(SiglipPooling().apply)


@dataclass(frozen=True, eq=False)
class SiglipEncoder(RegionEncoder, PatchEncoder):
    """Describes a picture by its patches, or each box by a crop around it. The weights are read on first use."""

    NETWORKS = (SIGLIP,)
    weights: str = ""

    @property
    def fingerprint(self) -> str:
        return SIGLIP.revision

    def regions(self, images: Sequence[Any], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Unit vectors [N, 768] of each image's boxes [N, 4]."""
        pixels = {id(image): image for image, wanted in zip(images, boxes, strict=True) if len(wanted)}
        pixels = {key: np.asarray(image) for key, image in pixels.items()}  # an image that repeats is decoded once
        pairs = zip(images, boxes, strict=True)
        crops = (_square(crop(pixels[id(image)], box)) for image, wanted in pairs for box in wanted)
        found = [self.describe(np.stack(some)) for some in batched(crops, 16 * batch_size())]
        vectors = np.concatenate([np.zeros((0, DIMENSION), np.float32), *found])
        return np.split(vectors, np.cumsum([len(wanted) for wanted in boxes]))[:-1]

    def describe(self, crops: np.ndarray) -> np.ndarray:
        """Unit vectors [N, 768] of uint8 crops [N, 224, 224, 3]."""
        network: Any = partial(SiglipImage().apply, self.load())
        return map_rows(network, crops, images_per_device(len(crops)))

    def patches(self, images: Sequence[np.ndarray]) -> np.ndarray:
        network: Any = partial(SiglipImage().apply, self.load(), pooled=False)
        tokens = map_rows(network, np.stack([_square(image) for image in images]), images_per_device(len(images)))
        return tokens.reshape(len(images), SIDE // PATCH, SIDE // PATCH, DIMENSION)

    def pool(self, tokens: np.ndarray, shares: np.ndarray) -> np.ndarray:
        head = {name: values for name, values in self.load()["params"].items() if name.startswith("head_")}
        padded = pad_to(shares.astype(np.float32), [capacity(len(shares), _MIN_POOLED_REGIONS)])
        return np.asarray(_pool({"params": head}, tokens[None], padded))[0, : len(shares)]

    def sentences(self, texts: Sequence[str]) -> np.ndarray:
        return sentence_vectors(self.weights)(texts)

    def load(self) -> Params:
        """The image tower's variables. The first call reads them, and may be made ahead, in any thread."""
        with _loading:
            return self._variables

    @cached_property
    def _variables(self) -> Params:
        tensors = SIGLIP.tensors({"vision_model.head.": "head_", "vision_model.": ""}, self.weights)
        for kind in ("weight", "bias"):
            parts = np.split(tensors.pop(f"head_attention.in_proj_{kind}"), 3)
            tensors |= {f"head_attention.{name}_proj.{kind}": part for name, part in zip("qkv", parts, strict=True)}
        return on_local_devices({"params": in_product_precision(transformer_params(tensors))})


def _square(image: np.ndarray) -> np.ndarray:
    return resize(image, SIDE, SIDE, bicubic=True)


@cache
def sentence_vectors(weights: str = "") -> TextVectors:
    """The vectors of sentences in SigLIP's space."""
    return TextVectors(SIGLIP, partial(load_siglip_text, weights), DIMENSION)


def load_siglip_text(weights: str = "") -> TextEncoder:
    """The text tower. It reads the first 63 tokens of a text."""
    tensors = SIGLIP.tensors({"text_model.head.": "head.", "text_model.": "text_model."}, weights)
    params = transformer_params(tensors)
    variables = on_local_devices({"params": params | {"text_model": in_product_precision(params["text_model"])}})
    tokenizer = Tokenizer.from_file(str(SIGLIP.file("tokenizer.json", weights)))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), pad_token="</s>", length=TOKENS)

    def encode(texts: Sequence[str]) -> np.ndarray:
        ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(list(texts))], np.int32)
        return map_rows(partial(_encode, variables), ids, 4 * images_per_device())

    return encode
