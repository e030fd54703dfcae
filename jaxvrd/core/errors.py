"""The errors that commands report in one message, with no traceback."""

import errno
import os
import re
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

_REMEDIES = {
    errno.ENOSPC: "Free some space. ",
    errno.EDQUOT: "Free some space. ",
    errno.ENOENT: "Check the path. ",
    errno.ENOTDIR: "Check the path. ",
    errno.EEXIST: "Check the path. ",
    errno.EACCES: "Check the path and its permissions. ",
    errno.EPERM: "Check the path and its permissions. ",
    errno.EROFS: "Choose a place that can be written. ",
}
_WRONG_CALL = re.compile(r"(keyword|keyword-only|positional) argument")
_CONSTRUCTOR = re.compile(r"__(init|new)__\(\)")
_PARSED_TYPES = (dict, list, tuple, str, bytes, int, float, type(None))


class InputError(ValueError):
    """A file, setting or argument that the user has to correct. The message says where, why and how.

    Example:
        >>> try:
        ...     Detections([[0, 0, 9, 9]], ["cat", "dog"])
        ... except InputError as error:
        ...     print(error)
        each box needs one label and one score.
    """


class TrainingError(RuntimeError):
    """A run that cannot go on. Its last good checkpoint stays."""


class Stopped(Exception):
    """A signal ended the run, after a checkpoint."""

    def __init__(self, signal_number: int, where: str) -> None:
        super().__init__(f"Stopped and saved at {where}. Run the same command to resume.")
        self.signal_number = signal_number


def remedy(cause: str) -> str:
    """Advice for a system error, or "". It takes the error's text, since libraries pass on only that."""
    return next((advice for number, advice in _REMEDIES.items() if os.strerror(number) in cause), "")


def describe(error: BaseException) -> tuple[str, int] | None:
    """Returns the message and the exit status for an error, or None for a bug, which needs its traceback."""
    match error:
        case InputError():
            return f"error: {error}", 2
        case TrainingError():
            return f"error: {error}", 1
        case BrokenPipeError():
            return f"error: {error.filename or 'the output'} was closed by its reader, so the command stopped.", 1
        case OSError():
            cause = error.strerror or str(error)
            return f"error: {error.filename or 'a file'}: {cause}. {remedy(cause)}Run the command again.", 2
        case Stopped():
            return str(error), 128 + error.signal_number
        case KeyboardInterrupt():
            return "Interrupted.", 128 + signal.SIGINT
    return None


def require(condition: object, message: str) -> None:
    """Raises an `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def named(place: object) -> Iterator[None]:
    """Names the file or record in an `InputError`. Any other error passes as it is. Uses nest: file, then record."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def parsing() -> Iterator[None]:
    """Reports a value that is missing or of the wrong type as bad input.

    It is only for code that walks through a file's records. Around other code it would blame the file for a bug.
    """
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{error} is missing. See docs/formats.md for the expected form.") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        if is_bug(error):
            raise
        raise InputError(f"not in the expected form ({error}). See docs/formats.md.") from None


@contextmanager
def located(place: object) -> Iterator[None]:
    """Combines `parsing` and `named`: bad input is reported with the name of its file or record."""
    with named(place), parsing():
        yield


def is_bug(error: Exception) -> bool:
    """Whether the error comes from code that uses an unknown name or argument, and not from a file's content."""
    if isinstance(error, TypeError):
        # A record's fields may be a constructor's arguments.
        return bool(_WRONG_CALL.search(str(error))) and not _CONSTRUCTOR.search(str(error))
    if isinstance(error, AttributeError):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_ours = frames[-1].f_globals.get("__name__", "").startswith("jaxvrd.")
        is_from_a_file = isinstance(error.obj, _PARSED_TYPES) or type(error.obj).__module__ == "numpy"
        return is_ours and not is_from_a_file
    return isinstance(error, NameError | ImportError)
