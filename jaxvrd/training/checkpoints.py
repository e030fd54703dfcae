"""A stage's Orbax checkpoints: one folder a step, each with a checksum and a seal."""

import glob
import uuid
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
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
_COMMITTED = "commit_success.txt"  # Orbax writes it last


class _LiteralPath(type(epath.Path())):  # type: ignore[misc]
    """Orbax joins a checkpoint's parts by a glob, and epath would take the brackets of runs/lr[1] for a pattern."""

    def glob(self, pattern: str) -> Iterator[Any]:
        return map(type(self), epath.Path(glob.escape(str(self))).glob(pattern))


class Checkpoints:
    def __init__(self, folder: epath.Path, finished: int = 0) -> None:
        """`finished` is the step of the workdir's model, whose checkpoint stays while a longer run is under way."""
        self.folder, self._finished = _LiteralPath(folder), finished

    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self._entries() if path.name.isdigit())

    def save(self, step: int, state: State) -> None:
        hosts.by_leader(lambda: self._write(step, jax.device_get(_named(state))))

    def _write(self, step: int, arrays: Arrays) -> None:
        """Every device holds the whole state, so one host saves it alone.

        Orbax's `v1.save` cannot: it calls a collective, which also needs every host to have equally many devices.
        """
        path, alone = self.folder / str(step), orbax.options.MultiprocessingOptions(active_processes={0})
        handler = orbax.CompositeCheckpointHandler(
            state=orbax.PyTreeCheckpointHandler(multiprocessing_options=alone),
            composite_options=orbax.CompositeOptions(multiprocessing_options=alone),
        )
        try:
            with orbax.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
                content = orbax.args.Composite(state=orbax.args.PyTreeSave(arrays))
                checkpointer.save(path, content, custom_metadata={"checksum": _checksum(arrays)})
        except Exception as error:  # TensorStore reports the system's faults as ValueError, Orbax's threads as others
            cause = _cause(error)
            raise TrainingError(
                f"Could not save a checkpoint in {self.folder} ({cause}). Earlier ones are kept. "
                f"{remedy(cause)}Run the same command to resume."
            ) from None
        seal(path)
        self._prune(step)

    def restore(self, shapes: State, mesh: Mesh, last: int) -> tuple[int, State] | None:
        """The newest whole checkpoint up to step `last`, whichever mesh wrote it. Damaged ones are set aside."""
        wanted = {
            name: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=copied_over(mesh))
            for name, leaf in _named(shapes).items()
        }
        hosts.by_leader(self._remove_unfinished)
        for step in reversed([step for step in hosts.by_leader(self.steps) if step <= last]):
            arrays = self._load(self.folder / str(step), wanted)
            whole = hosts.gather(arrays is not None)
            if arrays is not None and all(whole):
                return step, jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in wanted])
            if any(whole):
                raise TrainingError(f"The hosts see different files in {self.folder}. Give a --workdir they share.")
            hosts.by_leader(partial(self._set_aside, step))
        return None

    def _entries(self) -> list[epath.Path]:
        return list(self.folder.iterdir()) if is_present(self.folder) else []

    def _load(self, path: epath.Path, wanted: Arrays) -> Arrays | None:
        """None if it is proven to be damaged. Any other fault stops the run."""
        try:
            with _this_host_alone():
                metadata: Any = ocp.checkpointables_metadata(path).custom_metadata
                arrays = ocp.load(path, wanted)
            if _checksum(arrays) == metadata["checksum"]:
                return arrays
            cause, corrupt = "its checksum differs", True
        except Exception as error:  # damage and passing faults surface as the same types
            cause = _cause(error)
            corrupt = cause.startswith("DATA_LOSS")  # TensorStore's own checksums
        damaged = damaged_files(path)
        if damaged or (damaged is None and (corrupt or not is_present(path / _COMMITTED))):
            return None
        raise TrainingError(
            f"Could not load the checkpoint {path} ({cause}). Nothing was changed. {remedy(cause)}"
            "Run the same command again or, to go back to an earlier step, move that folder away."
        )

    def _set_aside(self, step: int) -> None:
        aside = self.folder / f"damaged-{step}-{uuid.uuid4().hex[:6]}"
        (self.folder / str(step)).rename(aside)
        log.warning(
            f"The checkpoint {self.folder / str(step)} is damaged. It is now {aside.name}; "
            "going back to an earlier step."
        )

    def _prune(self, newest: int) -> None:
        for step in [step for step in self.steps() if step <= newest][:-_KEPT]:
            if step != self._finished:
                # Renamed first, so that a kill leaves no half of it under a step's name.
                (self.folder / str(step)).rename(self.folder / f"{step}.removed")
        self._remove_unfinished()

    def _remove_unfinished(self) -> None:
        for path in self._entries():
            if ".orbax-checkpoint-tmp" in path.name or path.suffix == ".removed":
                path.rmtree()


def _this_host_alone() -> Any:
    context = ocp.Context()
    context.multiprocessing.primary_host = jax.process_index()
    context.multiprocessing.active_processes = {jax.process_index()}
    return context


def _cause(error: BaseException) -> str:
    """The first line of the fault that lies behind Orbax's own."""
    if error.__cause__:
        return _cause(error.__cause__)
    return str(error).partition("\n")[0].partition(" [source locations")[0] or type(error).__name__


def _named(state: State) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in jax.tree.leaves_with_path(state)
    }


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(np.asarray(arrays[name]).tobytes(), checksum)
    return checksum
