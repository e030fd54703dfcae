"""Parameters in safetensors files: a model's own, and published ones from Hugging Face."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError, safe_open

from jaxvrd.core.cache import cache_folder
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.formats.files import PathLike, reading, writing


def write_weights(path: PathLike, params: dict[str, Any]) -> None:
    flat = {
        name: np.ascontiguousarray(leaf).reshape(np.shape(leaf)) for name, leaf in flatten_dict(params, sep="/").items()
    }
    with writing(path) as file:
        file.write(safetensors.numpy.save(flat))


def read_weights(path: PathLike) -> dict[str, Any]:
    with reading(path) as file:
        try:
            return unflatten_dict(safetensors.numpy.load(file.read()), sep="/")
        except SafetensorError as error:
            raise InputError(f"{path}: damaged ({error}). Run train again to rewrite it from the checkpoint.") from None


def published_file(repository: str, name: str, folder: str = "") -> Path:
    """A file of a published model: from the user's folder if one is named, else downloaded once."""
    if folder:
        found = [path for path in (Path(folder, Path(repository).name, name), Path(folder, name)) if path.is_file()]
        require(found, f"{folder}: holds no {name}. Copy it there from huggingface.co/{repository}.")
        return found[0]
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for cache in (cache_folder("models"), None):  # None: the user's own Hugging Face cache
        if isinstance(cached := try_to_load_from_cache(repository, name, cache), str):
            return Path(cached)
    log.info(f"Downloading {name} of {repository}")
    try:
        return Path(hf_hub_download(repository, name, cache_dir=cache_folder("models")))
    except Exception as error:  # the client's network errors share no base class
        raise InputError(
            f"Could not download {name} of huggingface.co/{repository} ({type(error).__name__}). Try again, or put "
            "its files in a folder and name that with --weights (detect) or --set weights=FOLDER."
        ) from None


def read_published(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """The tensors whose names start with the prefix, in PyTorch's layout."""
    try:
        with safe_open(path, "np") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith(prefix)}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path}: damaged ({error}). Delete it and fetch it again.") from None
