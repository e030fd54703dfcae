"""The errors that commands report in one message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, setting or argument that the user has to correct."""


class TrainingError(RuntimeError):
    """A run that cannot go on. Its last good checkpoint stays."""


class Stopped(Exception):
    """A signal ended the run, after a checkpoint."""

    def __init__(self, signal_number: int, where: str) -> None:
        super().__init__(f"Stopped and saved at {where}. Run the same command to resume.")
        self.signal_number = signal_number


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Names the file or record in any fault met while reading it. Uses nest: file, then record."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing. See docs/formats.md for the expected form.") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f"{place}: not in the expected form ({error}). See docs/formats.md.") from None
