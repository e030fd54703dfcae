"""Keeps an output from replacing an input, also one that lies inside a folder or behind a link."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from jaxvrd.core.errors import require

_outputs: ContextVar[tuple[str | os.PathLike, ...]] = ContextVar("outputs", default=())


@contextmanager
def guarding_inputs(outputs: Iterable[str | os.PathLike | None]) -> Iterator[None]:
    """Inside the block, reading a file that is one of these outputs is an error. So read first, and write last."""
    existing = [path for path in outputs if path and os.path.isfile(path)]  # noqa: PTH113
    token = _outputs.set((*_outputs.get(), *existing))
    try:
        yield
    finally:
        _outputs.reset(token)


def require_not_output(path: str | os.PathLike) -> None:
    """Refuses an input that is also a guarded output. Every reader calls this before it opens a file."""
    for output in _outputs.get():
        with suppress(OSError):  # the reader says what is wrong with the path
            same = os.path.samefile(path, output)  # noqa: PTH121
            require(not same, f"{output} is an input, and would be overwritten. Choose another output.")
