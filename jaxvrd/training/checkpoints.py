"""A stage's Orbax checkpoints: one folder a step, each with a checksum."""

import uuid
import zlib
from typing import Any

import jax
import numpy as np
from etils import epath
from jax.sharding import Mesh
from orbax.checkpoint import v1 as ocp

from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.devices import copied_over
from jaxvrd.core.errors import TrainingError
from jaxvrd.training.step import State

_KEPT = 2  # the newest, and one to fall back on


class Checkpoints:
    def __init__(self, folder: epath.Path) -> None:
        self.folder = folder

    def steps(self) -> list[int]:
        names = [path.name for path in self.folder.iterdir()] if self.folder.exists() else []
        return sorted(int(name) for name in names if name.isdigit())

    def save(self, step: int, state: State) -> None:
        arrays = _named(state)
        try:
            ocp.save(self.folder / str(step), arrays, custom_metadata={"checksum": _checksum(arrays)})
        except Exception as error:  # TensorStore reports a full disk as a ValueError, Orbax's threads as others
            cause = str(error).splitlines()[0].partition(" [")[0]
            raise TrainingError(
                f"Could not save a checkpoint in {self.folder} ({cause}). Earlier ones are kept. "
                "Free some disk space, then run the same command to resume."
            ) from None
        hosts.by_leader(self._prune)

    def restore(self, shapes: State, mesh: Mesh) -> tuple[int, State] | None:
        """The newest whole checkpoint, on this mesh whichever wrote it. Damaged ones are set aside."""
        wanted = {
            name: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=copied_over(mesh))
            for name, leaf in _named(shapes).items()
        }
        hosts.by_leader(self._prune)
        for step in reversed(hosts.by_leader(self.steps)):
            arrays = self._load(step, wanted)
            if all(hosts.gather(arrays is not None)):
                return step, jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in wanted])
            hosts.by_leader(lambda step=step: self._set_aside(step))  # type: ignore[misc]
        return None

    def _load(self, step: int, wanted: dict[str, Any]) -> Any:
        path = self.folder / str(step)
        try:
            metadata: Any = ocp.checkpointables_metadata(path).custom_metadata
            arrays = ocp.load(path, wanted)
            return arrays if _checksum(arrays) == metadata["checksum"] else None
        except Exception:  # damage surfaces as almost any type, depending on the file that it hit
            return None

    def _set_aside(self, step: int) -> None:
        aside = self.folder / f"damaged-{step}-{uuid.uuid4().hex[:6]}"
        (self.folder / str(step)).rename(aside)
        log.warning(
            f"The checkpoint {self.folder / str(step)} is damaged. It is now {aside.name}; "
            "going back to an earlier step."
        )

    def _prune(self) -> None:
        for step in self.steps()[:-_KEPT]:
            (self.folder / str(step)).rmtree()
        for unfinished in self.folder.glob("*.orbax-checkpoint-tmp*") if self.folder.exists() else ():
            unfinished.rmtree()


def _named(state: State) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in jax.tree.leaves_with_path(state)
    }


def _checksum(arrays: Any) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(np.asarray(arrays[name]).tobytes(), checksum)
    return checksum
