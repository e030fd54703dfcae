"""Files fetched once into the cache."""

import logging
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pooch

from jaxvrd.core.cache import cache_folder, downloading
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.formats.download_errors import explain, raise_unless_from_network
from jaxvrd.formats.seals import damaged_files, seal

_TIMEOUT_SECONDS = 8
_WRONG_CONTENT = "what arrived is damaged or has another checksum, as a network's login page would. Try again."


@dataclass(frozen=True)
class Remote:
    url: str  # the folder that holds the files
    files: Mapping[str, str | None]  # name: SHA-256 or md5:..., where it is known


def download(name: str, remote: Remote, demo: str) -> Path:
    """Downloads and unpacks the remote's files once, and returns their folder."""
    folder = cache_folder(f"downloads/{name}")
    pooch.get_logger().setLevel(logging.ERROR)
    with downloading(folder, "tmp*", ".*.partial"):  # pooch's files, and those of `_unpack`
        damaged = damaged_files(folder)
        targets = {file: folder / file.removesuffix(".zip") for file in remote.files}
        for file, target in targets.items():
            if any(Path(path).parts[0] == target.name for path in damaged or ()):
                log.warning(f"{target} is damaged.")
                if target.is_dir():
                    shutil.rmtree(target)
                else:
                    target.unlink(missing_ok=True)
            if not target.is_dir():
                _fetch(remote, file, target, demo)
        if damaged is None or damaged:  # None: not sealed yet
            with suppress(OSError):  # a read-only cache works without a seal
                seal(folder, (target.name for target in targets.values()))
    return folder


def _fetch(remote: Remote, file: str, target: Path, demo: str) -> None:
    if not target.exists():
        log.info(f"Downloading {remote.url}{file}")
    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        pooch.retrieve(remote.url + file, remote.files[file], file, target.parent, downloader=downloader)
        if file.endswith(".zip"):
            _unpack(target.parent / file, target)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise_unless_from_network(error, target)
        # pooch reports a wrong checksum as a plain ValueError.
        is_wrong_content = type(error) in (ValueError, zipfile.BadZipFile)
        cause = _WRONG_CONTENT if is_wrong_content else explain(error, remote.url)
        raise InputError(
            f"Could not download {remote.url}{file}: {cause} You can also give a copy of the dataset with "
            f"--data DIR, or run the demo, which needs no data: --config configs/{demo}.py"
        ) from None


def _unpack(archive: Path, target: Path) -> None:
    partial = target.with_name(f".{target.name}.partial")
    try:
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(partial)
        partial.rename(target)
    finally:
        archive.unlink()
