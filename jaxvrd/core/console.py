"""Messages and progress bars. They go to stderr; stdout is for results."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
log = logging.getLogger("jaxvrd")
_SECONDS_BETWEEN_LINES = 20
# Terminal control characters except tab and newline, Unicode's direction overrides, and lone surrogates.
CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def printable(text: str) -> str:
    """Replaces control codes, tabs and newlines with ?. Labels and file names may contain any of them."""
    return re.sub(r"[\t\n]", "?", CONTROL_CODES.sub("?", text))


def say(message: str) -> None:
    """Prints to stderr, above any progress bar."""
    print(CONTROL_CODES.sub("?", message), file=sys.stderr, flush=True)


def show_messages(level: int = logging.INFO) -> None:
    """Prints progress and messages to stderr, as the commands do. The library is otherwise quiet below warnings.

    Args:
        level: the least level of `logging` that is shown.

    Example:
        >>> show_messages()
    """
    log.handlers = [_Handler()]
    log.propagate = False
    log.setLevel(level)
    logging.getLogger("absl").addFilter(_is_no_error)
    logging.getLogger("asyncio").addFilter(_is_no_error)
    if sys.unraisablehook is sys.__unraisablehook__:
        sys.unraisablehook = _report_unraisable


def _is_no_error(record: logging.LogRecord) -> bool:
    """Filters out Orbax's logged errors and tracebacks, since the command reports the same fault in one line."""
    return record.levelno < logging.ERROR and not record.exc_info


def _report_unraisable(fault: Any) -> None:
    """Hides the error that each array of a failed checkpoint raises when it calls Orbax's closed event loop."""
    if str(fault.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(fault)


def drop_stdout() -> None:
    """Discards stdout after a broken pipe. Otherwise Python would fail again, flushing it at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yields update(done, note): a bar on a terminal, and a line now and then in a log file."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeRemainingColumn(),
    )
    drawn = console.is_terminal and log.isEnabledFor(logging.INFO)
    with Progress(*columns, console=console, disable=not drawn, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")
        last_line = time.monotonic()

        def update(completed: int, note: str) -> None:
            nonlocal last_line
            bar.update(task, completed=completed, note=note)
            is_due = time.monotonic() - last_line > _SECONDS_BETWEEN_LINES or (note and completed == total)
            if is_due and not drawn:
                last_line = time.monotonic()
                seconds_left = bar.tasks[0].time_remaining
                estimate = f" ({seconds_left:.0f} s left)" if seconds_left else ""
                log.info(f"{title} {completed}/{total or '?'} {note}{estimate}")

        yield update


def tracked(items: Iterable[Item], title: str, total: int | None) -> Iterator[Item]:
    """Yields the items, and shows a progress bar."""
    with progress(title, total) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done, "")
