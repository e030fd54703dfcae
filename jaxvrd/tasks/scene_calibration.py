"""Fits a scene model's calibration on pictures that it was not trained on."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxvrd.core.arrays import NONE, capacity
from jaxvrd.datasets.labelling import Labelled
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.relations.calibration import Calibration
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.scene.batches import Capacity, pad_scenes
from jaxvrd.relations.scene.inputs import SCENE, NameTable
from jaxvrd.relations.scene.loss import settled
from jaxvrd.relations.scene.predict import scene_logits


def fit_calibration(model: TrainedModel[ImageConfig], table: NameTable, examples: Sequence[Labelled]) -> Calibration:
    """Scores each scene with and without pixels, and with its predicates as trained and as new. Fits to all four."""
    module = model.config.model.clone(vocabulary=model.metadata.vocabulary)
    params = jax.device_put(model.params[SCENE])
    tables = [jax.device_put(names) for names in (table, table._replace(trained=0 * table.trained))]
    parts = []
    for _, whole, labels, _ in examples:
        sizes = capacity(len(whole.boxes), 40), capacity(len(whole.pairs), 100), capacity(len(whole.predicates), 32)
        unpadded = 0, slice(len(whole.pairs)), slice(len(whole.predicates))
        for scene in [whole, whole._replace(sight=None)] if whole.sight else [whole]:
            batch = pad_scenes([scene], Capacity(*sizes, model.metadata.patch_grid, module.READS_PATCHES))
            for names in tables:
                logits, familiar = (
                    np.asarray(values)[unpadded] for values in scene_logits(module, params, names, batch)
                )
                (truth,) = settled(labels[None], logits[None], scene.pairs[None])
                judged = truth != NONE
                seen = np.full(judged.sum(), bool(scene.sight))
                parts.append((logits[judged], familiar[judged], seen, truth[judged]))
    return Calibration.fit(*map(np.concatenate, zip(*parts, strict=True))) if parts else Calibration()
