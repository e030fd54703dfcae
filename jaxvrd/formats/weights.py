"""Parameters in safetensors files: a model's own, and published ones from Hugging Face."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError, safe_open

from jaxvrd.core.cache import cache_folder, downloading
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.outputs import require_not_output
from jaxvrd.formats.download_errors import explain, raise_unless_from_network
from jaxvrd.formats.files import PathLike, reading, writing

_WEIGHTS = "model.safetensors"
_ALIGNMENT = 64  # bytes
_DAMAGE = SafetensorError, KeyError, TypeError, IndexError  # the last three from an unknown type, or clashing names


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
        except _DAMAGE as error:
            raise InputError(f"{path}: damaged ({error}). Run train again to rewrite it from the checkpoint.") from None


@dataclass(frozen=True)
class Published:
    """A model on Hugging Face, at one revision."""

    name: str
    repository: str
    revision: str
    megabytes: int
    files: tuple[str, ...] = ()  # besides the weights

    def file(self, name: str, folder: str = "") -> Path:
        """One of its files: from the user's folder if one is named, else downloaded once."""
        fetch([self], folder)
        path = self.find(name, folder)
        assert path is not None
        require_not_output(path)
        return path

    def tensors(self, prefixes: Mapping[str, str], folder: str = "") -> dict[str, np.ndarray]:
        """The tensors whose names start with a key of `prefixes`, which its value replaces, in PyTorch's layout."""
        path = self.file(_WEIGHTS, folder)
        try:
            with safe_open(path, "np") as file:
                found = {name: next((key for key in prefixes if name.startswith(key)), None) for name in file.keys()}  # noqa: SIM118
                require(set(found.values()) >= set(prefixes), f"{path}: not the weights of {self.repository}.")
                names = {name: prefixes[key] + name.removeprefix(key) for name, key in found.items() if key is not None}
                tensors = _read_float32(path, names)
                return {
                    new: tensors[name] if name in tensors else _single(file.get_tensor(name))
                    for name, new in names.items()
                }
        except SafetensorError as error:
            raise InputError(f"{path}: damaged ({error}). Delete it and fetch it again.") from None

    def find(self, name: str, folder: str) -> Path | None:
        if folder:
            subfolder = Path(folder, Path(self.repository).name)
            return next((path / name for path in (subfolder, Path(folder)) if (path / name).is_file()), None)
        from huggingface_hub import try_to_load_from_cache

        caches = (cache_folder("models"), None)  # None: the user's own Hugging Face cache
        found = (try_to_load_from_cache(self.repository, name, cache, self.revision) for cache in caches)
        return next((Path(path) for path in found if isinstance(path, str)), None)

    def missing(self, folder: str) -> list[str]:
        return [name for name in (*self.files, _WEIGHTS) if not self.find(name, folder)]


def _read_float32(path: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The float32 ones among some tensors of a checked file, in memory that JAX's CPU takes over as it is.

    The library's own arrays would be copied twice, which takes four times as long and holds up other threads.
    """
    tensors = {}
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
        for name in (own for own in names if header[own]["dtype"] == "F32"):
            begin, end = header[name]["data_offsets"]
            room = np.empty(end - begin + _ALIGNMENT, np.uint8)
            content = room[-room.ctypes.data % _ALIGNMENT :][: end - begin]
            file.seek(start + begin)
            file.readinto(content.data)
            tensors[name] = content.view("<f4").reshape(header[name]["shape"])
    return tensors


def _single(tensor: np.ndarray) -> np.ndarray:
    """Weights are often shared in half precision, and the networks compute in single."""
    return tensor.astype(np.float32) if tensor.dtype.name in ("float16", "bfloat16") else tensor


def fetch(models: Iterable[Published], folder: str = "") -> None:
    """Sees that all their files are at hand. One message names all that must be downloaded, or cannot be."""
    missing = [model for model in dict.fromkeys(models) if model.missing(folder)]
    if not missing:
        return
    listed = ", ".join(f"{model.name} ({model.megabytes} MB)" for model in missing)
    require(not folder, f"{folder}: lacks files of {listed}. {_how_to_bring(missing)}")
    from huggingface_hub import constants, hf_hub_download

    cache = cache_folder("models")
    log.warning(f"Downloading {listed} from {urlsplit(constants.ENDPOINT).hostname}, once, into {cache}")
    try:
        with downloading(cache, "**/*.incomplete"):
            for model in missing:
                for name in model.missing(folder):
                    hf_hub_download(model.repository, name, revision=model.revision, cache_dir=cache)
    except Exception as error:  # the client's network errors share no base class
        raise_unless_from_network(error, cache)
        missing = [model for model in missing if model.missing(folder)]
        names = ", ".join(model.name for model in missing)
        cause = explain(error, constants.ENDPOINT)
        raise InputError(f"Could not download {names}: {cause} {_how_to_bring(missing)}") from None


def _how_to_bring(models: Sequence[Published]) -> str:
    commands = "".join(
        f"\n  hf download {model.repository} {' '.join((_WEIGHTS, *model.files))} --revision {model.revision} "
        f"--local-dir FOLDER/{Path(model.repository).name}"
        for model in models
    )
    return (
        "To bring the weights from a machine that is online, run the following there, copy FOLDER here, and name it "
        f"with --weights FOLDER (detect) or --set weights=FOLDER.{commands}"
    )
