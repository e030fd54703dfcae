"""The weights of `HuggingFaceTB/SmolLM2-135M-Instruct`, as vectors that say which word may follow which text."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import logsumexp
from tokenizers import Tokenizer

from jaxvrd.core.devices import map_rows, on_local_devices
from jaxvrd.formats.weights import Published
from jaxvrd.vision.smollm.model import WIDTH, SmolLm
from jaxvrd.vision.text import TextEncoder, TextVectors
from jaxvrd.vision.transformer import transformer_params

SMOLLM = Published(
    "SmolLM2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    269,
    ("tokenizer.json",),
)
_TOKENS = 12  # in a text
_TEXTS_PER_DEVICE = 16


@cache
def language_vectors(weights: str = "") -> TextVectors:
    """Vectors of texts, and of words, which start with a space.

    The product of a text's vector and a word's is the log probability that the word's first token comes next.
    """
    return TextVectors(SMOLLM, partial(load_smollm, weights), WIDTH + 1)


def load_smollm(weights: str = "") -> TextEncoder:
    """The network behind `language_vectors`. It reads the last 12 tokens of a text."""
    params = transformer_params(SMOLLM.tensors({"model.": ""}, weights))
    embeddings = params["embed_tokens"]["weight"]
    network: Any = partial(SmolLm().apply, on_local_devices({"params": params}))
    tokenizer = Tokenizer.from_file(str(SMOLLM.file("tokenizer.json", weights)))
    tokenizer.enable_truncation(_TOKENS, direction="left")
    tokenizer.enable_padding(length=_TOKENS)

    def encode(texts: Sequence[str]) -> np.ndarray:
        encodings = tokenizer.encode_batch(list(texts))
        ids = np.array([encoding.ids for encoding in encodings], np.int32)
        vectors = np.column_stack([embeddings[ids[:, 0]], np.ones(len(ids))])
        rows = [row for row, text in enumerate(texts) if not text.startswith(" ")]
        if rows:
            last = [sum(encodings[row].attention_mask) - 1 for row in rows]
            states = map_rows(network, ids[rows], _TEXTS_PER_DEVICE)[np.arange(len(rows)), last]
            vectors[rows] = np.column_stack([states, -logsumexp(states @ embeddings.T, 1)])
        return vectors

    return encode
