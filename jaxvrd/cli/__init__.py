"""The `jaxvrd` command. Each module here parses one command's options, calls the library and prints."""

import argparse
import gc
import importlib
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import ModuleType

from jaxvrd import __version__
from jaxvrd.core.cache import cache_root, keep_compiled_code
from jaxvrd.core.clusters import leave_gpu_memory_free
from jaxvrd.core.console import drop_stdout, log, say, show_messages
from jaxvrd.core.errors import describe
from jaxvrd.core.outputs import guarding_inputs

COMMANDS = {
    "train": "train a model from a config, then evaluate it",
    "evaluate": "score a trained model or a predictions file",
    "compare": "put runs and predictions files side by side, with intervals",
    "predict": "write one predictions file for videos that have no labels",
    "associate": "join segment observations into video relations",
    "sweep": "score a grid of association settings",
    "track": "link per-frame detections into tracks",
    "detect": "find the relations in photographs and videos",
    "watch": "follow a camera, and print an event when a relation or a rule holds",
    "serve": "answer requests over HTTP, and show a results folder",
    "search": "print the relations of a results folder that match some names",
    "settings": "list settings with their defaults and meanings",
}
_OUTPUT_OPTIONS = ("output", "json", "save", "save_segments", "plot_trees", "plot_timeline")  # of any command


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, 1 for a run that failed, 128 + N after signal N."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        "jaxvrd",
        description="Finds (subject, predicate, object) relations in images and videos.",
        epilog="examples:\n  jaxvrd detect holiday.jpg street.mp4 -o out/\n  jaxvrd train --config demo",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_version(parser)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name in arguments[:1]:  # importing them all would slow every start
            module = _import_without_gc(f"jaxvrd.cli.{name}")
            command.description, _, command.epilog = str(module.__doc__).partition("\n\n")
            module.add_options(command)
            _add_version(command)  # for train.py and evaluate.py, which start at a command
    options = parser.parse_args(_one_assignment_each(arguments))
    try:
        return _run(module, options)
    except (Exception, KeyboardInterrupt) as error:
        description = describe(error)
        if not description:
            raise
        message, status = description
        if isinstance(error, BrokenPipeError):
            drop_stdout()
        elif isinstance(error, OSError) and Path(str(error.filename)).is_relative_to(cache_root()):
            message += " JAXVRD_CACHE can name another folder for the cache."
        say(message)
        return status


def _add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"jaxvrd {__version__}")


def _import_without_gc(name: str) -> ModuleType:
    """Imports with the garbage collector off, which is faster: libraries create many objects and keep them."""
    if name not in sys.modules:
        gc.disable()
        importlib.import_module(name)
        gc.freeze()
        gc.enable()
    return sys.modules[name]


def _run(command: ModuleType, options: argparse.Namespace) -> int:
    if options.command != "search":  # search does not need JAX, which is slow to import
        keep_compiled_code()
    if options.command != "train":
        leave_gpu_memory_free(os.environ)
    show_messages()
    computes_together = "coordinator" in options and not getattr(command, "HOSTS_WORK_APART", False)
    with (
        _on_many_hosts(options) if computes_together else nullcontext(),
        guarding_inputs(vars(options).get(name) for name in _OUTPUT_OPTIONS),
    ):
        status = command.run(options) or 0
        sys.stdout.flush()
    return status


@contextmanager
def _on_many_hosts(options: argparse.Namespace) -> Iterator[None]:
    from jaxvrd.cli.options import host_options
    from jaxvrd.core import hosts, job

    with job.joined(host_options(options)):
        show_messages(logging.INFO if hosts.is_leader() else logging.ERROR)
        log.info(job.describe_devices())
        yield


def _one_assignment_each(arguments: Sequence[str]) -> list[str]:
    """Rewrites `--set a=1 b=2` as `--set a=1 --set b=2`. argparse's `nargs` would also take a following file name."""
    expanded: list[str] = []
    for argument in arguments:
        follows_assignment = len(expanded) >= 2 and expanded[-2] in ("--set", "--grid")
        if follows_assignment and re.match(r"[\w.]+=", argument):
            expanded.append(expanded[-2])
        expanded.append(argument)
    return expanded
