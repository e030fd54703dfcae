"""The weights and the preprocessing of `google/owlvit-base-patch32`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from jaxvrd.core.devices import map_rows, on_local_devices
from jaxvrd.formats.images import resize
from jaxvrd.formats.weights import Published
from jaxvrd.vision.network import images_per_device
from jaxvrd.vision.owlvit.model import DIMENSION, SIDE, TOKENS, OwlVitImage, OwlVitText, Proposals
from jaxvrd.vision.precision import in_product_precision
from jaxvrd.vision.text import TextEncoder, TextVectors
from jaxvrd.vision.transformer import transformer_params

OWLVIT = Published(
    "OWL-ViT",
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    613,
    ("vocab.json", "merges.txt"),
)
_IMAGE_PREFIXES = {
    "owlvit.vision_model.": "",
    "layer_norm.": "layer_norm.",
    "box_head.": "box_",
    "class_head.": "class_",
}
_TEXT_PREFIXES = {"owlvit.text_": "text_"}
_WORD_PATTERN = r"'(s|t|re|ve|m|ll|d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"  # CLIP's
_TEXTS_PER_DEVICE = 8
_encode = jax.jit(OwlVitText().apply)


def load_owlvit(weights: str = "") -> Callable[[Sequence[np.ndarray]], Proposals]:
    """The image tower, as a function of RGB images. It stretches each to a square, as it was evaluated."""
    params = in_product_precision(transformer_params(OWLVIT.tensors(_IMAGE_PREFIXES, weights)))
    network: Any = partial(OwlVitImage().apply, on_local_devices({"params": params}))

    def propose(images: Sequence[np.ndarray]) -> Proposals:
        pixels = np.stack([resize(image, SIDE, SIDE, bicubic=True) for image in images])
        return map_rows(network, pixels, images_per_device(len(pixels)))

    return propose


@cache
def name_vectors(weights: str = "") -> TextVectors:
    """The vectors of names in OWL-ViT's space."""
    return TextVectors(OWLVIT, partial(load_owlvit_text, weights), DIMENSION)


def load_owlvit_text(weights: str = "") -> TextEncoder:
    """The text tower. It reads the first 14 tokens of a text."""
    variables = on_local_devices({"params": transformer_params(OWLVIT.tensors(_TEXT_PREFIXES, weights))})
    tokenizer = _tokenizer(*(str(OWLVIT.file(name, weights)) for name in OWLVIT.files))

    def encode(texts: Sequence[str]) -> np.ndarray:
        ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(list(texts))], np.int32)
        return map_rows(partial(_encode, variables), ids, _TEXTS_PER_DEVICE)

    return encode


def _tokenizer(vocabulary: str, merges: str) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE.from_file(vocabulary, merges, end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    words = pre_tokenizers.Split(Regex(_WORD_PATTERN), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    marks = [(mark, tokenizer.token_to_id(mark)) for mark in ("<|startoftext|>", "<|endoftext|>")]
    tokenizer.post_processor = processors.TemplateProcessing(f"{marks[0][0]} $A {marks[1][0]}", special_tokens=marks)
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    return tokenizer
