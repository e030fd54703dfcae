"""Changes to a training window that leave its relations true."""

import jax
import jax.numpy as jnp

from jaxvrd.geometry import Array
from jaxvrd.records import FRAMES
from jaxvrd.relations.layout import coin, jitter, mirror
from jaxvrd.relations.video.inputs import Window


def augment(key: Array, window: Window, labels: Array, twins: Array | None, noise: float) -> tuple[Window, Array]:
    """Makes some windows as unsteady as a tracker's, and with `twins` mirrors half of them."""
    flip_key, level_key, noise_key = jax.random.split(key, 3)
    boxes, count = window.boxes, len(labels)
    if noise:
        levels = noise * jnp.square(jax.random.uniform(level_key, (count, 1, 1, 1, 1)))
        ends = jax.random.normal(noise_key, (*boxes.shape[:3], 2, 4))
        along = jnp.linspace(0, 1, FRAMES)[:, None]
        boxes = jitter(boxes, levels * (ends[..., :1, :] * (1 - along) + ends[..., 1:, :] * along))
    if twins is not None:
        flipped = coin(flip_key, (count,), 0.5) & ~(labels & (twins < 0)).any((1, 2))
        boxes = jnp.where(flipped[:, None, None, None, None], mirror(boxes), boxes)
        labels = jnp.where(flipped[:, None, None], labels[..., jnp.maximum(twins, 0)] & (twins >= 0), labels)
    return window._replace(boxes=boxes), labels
