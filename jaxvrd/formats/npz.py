"""NumPy's .npz files. Unlike `numpy.load`, this reader checks every CRC and reports any damage as bad input."""

import errno
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import numpy as np

from jaxvrd.core.errors import InputError, is_bug, require


class NpzFile(Mapping[str, np.ndarray]):
    """The arrays by name. Each is read when it is asked for."""

    def __init__(self, file: str | os.PathLike | IO[bytes]) -> None:
        require(zipfile.is_zipfile(file), "not an .npz file, or cut off. Write it with numpy.savez.")
        with _reporting_damage():
            self._archive = zipfile.ZipFile(file)
        self._members = {name.removesuffix(".npy"): name for name in self._archive.namelist() if name.endswith(".npy")}

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __getitem__(self, key: str) -> np.ndarray:
        name = self._members[key]
        with _reporting_damage(), self._archive.open(name) as member:
            array = np.lib.format.read_array(member)
            require(not member.read(1), f"{name} is longer than its header says")  # reading to the end checks the CRC
        return array


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # zipfile and NumPy raise many types of error for a damaged file
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # EINVAL: a seek to a wrong offset
            raise
        if is_bug(error):
            raise
        require("allow_pickle" not in str(error), "holds Python objects. Save plain numbers or strings.")
        cause = "damaged, or too large for the memory" if isinstance(error, MemoryError) else "damaged or cut off"
        raise InputError(f"{cause} ({error}). Write or fetch it again.") from None
