"""Files fetched once into the cache."""

import logging
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pooch
from filelock import FileLock

from jaxvrd.core.cache import cache_folder
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError

_TIMEOUT_SECONDS = 8


@dataclass(frozen=True)
class Remote:
    url: str  # the folder that holds the files
    files: Mapping[str, str | None]  # name: SHA-256 or md5:..., where it is known


def download(name: str, remote: Remote, demo: str) -> Path:
    """The folder that holds the remote's files, with archives unpacked."""
    folder = cache_folder(f"downloads/{name}")
    pooch.get_logger().setLevel(logging.ERROR)
    with FileLock(folder.with_suffix(".lock")):
        for file, checksum in remote.files.items():
            target = folder / file.removesuffix(".zip")
            if not target.exists():
                log.info(f"Downloading {remote.url}{file}")
            elif target.is_dir():
                continue
            try:
                downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
                pooch.retrieve(remote.url + file, checksum, file, folder, downloader=downloader)
                if file.endswith(".zip"):
                    _unpack(folder / file, target)
            except (OSError, ValueError, zipfile.BadZipFile) as error:
                cause = "the checksum differs" if type(error) is ValueError else getattr(error, "strerror", None)
                raise InputError(
                    f"Could not download {remote.url}{file} ({cause or type(error).__name__}). Try again, give a copy "
                    f"of the dataset with --data DIR, or run the demo, which needs no data: --config configs/{demo}.py"
                ) from None
    return folder


def _unpack(archive: Path, target: Path) -> None:
    partial = target.with_name(f".{target.name}.partial")
    try:
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(partial)
        partial.rename(target)
    finally:
        archive.unlink()
