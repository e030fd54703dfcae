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
# An unknown dtype, or names that clash, raise the last three.
_DAMAGE_ERRORS = SafetensorError, KeyError, TypeError, IndexError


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
        except _DAMAGE_ERRORS as error:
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
        """Returns the path of one of its files: in the user's folder if one is named, or else downloaded once."""
        fetch([self], folder)
        path = self.find(name, folder)
        assert path is not None
        require_not_output(path)
        return path

    def tensors(self, prefixes: Mapping[str, str], folder: str = "") -> dict[str, np.ndarray]:
        """Reads the tensors whose names start with a key of `prefixes`, in PyTorch's layout.

        In the returned names, each key is replaced by its value. The arrays may map the file, so copy what you keep.
        """
        path = self.file(_WEIGHTS, folder)
        try:
            with safe_open(path, "np") as file:
                found = {name: next((key for key in prefixes if name.startswith(key)), None) for name in file.keys()}  # noqa: SIM118
                require(set(found.values()) >= set(prefixes), f"{path}: not the weights of {self.repository}.")
                names = {name: prefixes[key] + name.removeprefix(key) for name, key in found.items() if key is not None}
                tensors = _map_float32(path, names)
                return {
                    new: tensors[name] if name in tensors else _half_to_float32(file.get_tensor(name))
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


def _map_float32(path: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Maps those of the named tensors that are float32. The file must have been checked by `safe_open`.

    The arrays of safetensors are copies, and making them holds up other threads.
    """
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start].tobytes())
    return {
        name: content[start:][slice(*header[name]["data_offsets"])].view("<f4").reshape(header[name]["shape"])
        for name in names
        if header[name]["dtype"] == "F32"
    }


def _half_to_float32(tensor: np.ndarray) -> np.ndarray:
    """Widens half-precision weights, since the networks compute in float32."""
    return tensor.astype(np.float32) if tensor.dtype.name in ("float16", "bfloat16") else tensor


def fetch(models: Iterable[Published], folder: str = "") -> None:
    """Downloads the models' missing files. If the user names a `folder`, it only checks that all are there."""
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
