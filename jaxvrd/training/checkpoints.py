"""A stage's Orbax checkpoints, one folder a step. Each has a seal, which lists the digests of its files."""

import glob
import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import orbax.checkpoint as orbax
from etils import epath
from jax.sharding import Mesh
from orbax.checkpoint import v1 as ocp

from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.devices import copied_over
from jaxvrd.core.errors import TrainingError, remedy
from jaxvrd.formats.files import is_present
from jaxvrd.formats.seals import damaged_files, seal
from jaxvrd.training.step import State

Arrays = dict[str, Any]
_KEPT = 2  # the newest, and one to fall back on
_ORBAX_NOTE = "commit_success.txt"  # holds only the path at which Orbax saved, so a change to it is harmless


class _LiteralPath(type(epath.Path())):  # type: ignore[misc]
    """A path that escapes itself in `glob`. Orbax would otherwise read the brackets of runs/lr[1] as a pattern."""

    def glob(self, pattern: str) -> Iterator[Any]:
        return map(type(self), epath.Path(glob.escape(str(self))).glob(pattern))


class Checkpoints:
    def __init__(self, folder: epath.Path, finished: int = 0) -> None:
        """`finished` is the step of the workdir's model, whose checkpoint stays while a longer run is under way."""
        self.folder = _LiteralPath(folder)
        self._finished = finished

    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self._entries() if path.name.isdigit())

    def save(self, step: int, state: State) -> None:
        hosts.by_leader(lambda: self._write(step, jax.device_get(_leaves_by_name(state))))

    def _write(self, step: int, arrays: Arrays) -> None:
        """Saves from one host, since every device holds the whole state.

        Orbax's `v1.save` cannot do that: it calls a collective, which needs equally many devices on every host.
        """
        alone = orbax.options.MultiprocessingOptions(active_processes={0})
        handler = orbax.CompositeCheckpointHandler(
            state=orbax.PyTreeCheckpointHandler(multiprocessing_options=alone),
            composite_options=orbax.CompositeOptions(multiprocessing_options=alone),
        )
        # The folder gets the step's name only after it is sealed, so a kill leaves no checkpoint without a seal.
        unfinished = self.folder / f"{step}.tmp"
        try:
            with orbax.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
                checkpointer.save(unfinished, orbax.args.Composite(state=orbax.args.PyTreeSave(arrays)))
            seal(unfinished)
            unfinished.rename(self.folder / str(step))
        except Exception as error:  # TensorStore and Orbax raise many types for a fault of the system
            cause = _cause(error)
            raise TrainingError(
                f"Could not save a checkpoint in {self.folder} ({cause}). Earlier ones are kept. "
                f"{remedy(cause)}Run the same command to resume."
            ) from None
        self._prune(step)

    def restore(self, shapes: State, mesh: Mesh, last: int) -> tuple[int, State] | None:
        """Loads the newest undamaged checkpoint up to step `last`, from any mesh. Damaged ones are set aside."""
        wanted = {
            name: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=copied_over(mesh))
            for name, leaf in _leaves_by_name(shapes).items()
        }
        hosts.by_leader(self._remove_unfinished)
        for step in reversed([step for step in hosts.by_leader(self.steps) if step <= last]):
            arrays = self._load(self.folder / str(step), wanted)
            loaded = hosts.gather(arrays is not None)
            if arrays is not None and all(loaded):
                return step, jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in wanted])
            if any(loaded):
                raise TrainingError(f"The hosts see different files in {self.folder}. Give a --workdir they share.")
            hosts.by_leader(partial(self._set_aside, step))
        return None

    def _entries(self) -> list[epath.Path]:
        return list(self.folder.iterdir()) if is_present(self.folder) else []

    def _load(self, path: epath.Path, wanted: Arrays) -> Arrays | None:
        """Returns None if the seal proves damage. Old releases wrote no seal, so their checkpoints load unchecked."""
        try:
            if any(not name.endswith(_ORBAX_NOTE) for name in damaged_files(path) or ()):
                return None
            with _this_host_alone():
                return ocp.load(path, wanted)
        except Exception as error:  # the fault may be temporary, so the checkpoint stays
            cause = _cause(error)
            raise TrainingError(
                f"Could not load the checkpoint {path} ({cause}). Nothing was changed. {remedy(cause)}"
                "Run the same command again or, to go back to an earlier step, move that folder away."
            ) from None

    def _set_aside(self, step: int) -> None:
        path = self.folder / str(step)
        aside = self.folder / f"damaged-{step}-{uuid.uuid4().hex[:6]}"
        path.rename(aside)
        log.warning(f"The checkpoint {path} is damaged. It is now {aside.name}; going back to an earlier step.")

    def _prune(self, newest: int) -> None:
        for step in [step for step in self.steps() if step <= newest][:-_KEPT]:
            if step != self._finished:
                # Rename it first, so that a kill leaves no half-removed folder under a step's name.
                (self.folder / str(step)).rename(self.folder / f"{step}.removed")
        self._remove_unfinished()

    def _remove_unfinished(self) -> None:
        for path in self._entries():
            if ".orbax-checkpoint-tmp" in path.name or path.suffix in (".tmp", ".removed"):
                path.rmtree()


def _this_host_alone() -> Any:
    context = ocp.Context()
    context.multiprocessing.primary_host = jax.process_index()
    context.multiprocessing.active_processes = {jax.process_index()}
    return context


def _cause(error: BaseException) -> str:
    """The first line of the original error, which Orbax wraps in others."""
    if error.__cause__:
        return _cause(error.__cause__)
    return str(error).partition("\n")[0].partition(" [source locations")[0] or type(error).__name__


def _leaves_by_name(state: State) -> Arrays:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in jax.tree.leaves_with_path(state)
    }
