"""Entity association, second part: the objects of all segments are linked into entities."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxvrd.association.entity.config import EntityConfig
from jaxvrd.association.entity.fusion import END_FRAMES, Objects, agreement
from jaxvrd.association.links import first_true, fixed_point, heads, lookup, overlaps, tails
from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import centre, iou
from jaxvrd.core.records import FRAMES, STRIDE


def link_entities(objects: Objects, video: Array, config: EntityConfig) -> Array:
    """[S, K]: each object's entity, named by its first object's number segment * K + row; NONE for no object."""
    segments, width = objects.present.shape
    reach = config.misses + 1

    def earlier(field: Array, age: int) -> Array:
        return jnp.roll(field, age, 0)

    def affinities(age: int) -> Array:
        before = jax.tree.map(lambda field: earlier(field, age), objects)
        fit = jax.vmap(lambda old, new: _affinity(old, new, age, config))(before, objects)
        return fit * ((earlier(video, age) == video) & (jnp.arange(segments) >= age))[:, None, None]

    def step(carry: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (number, open_ends), (fit, present) = carry, inputs  # open_ends [reach * K]: entities by their last object
        source = _match(jnp.where((open_ends != NONE)[:, None] & (fit >= config.link), fit, 0))
        fresh = jnp.where(present, number * width + jnp.arange(width, dtype=jnp.int32), NONE)
        entities = jnp.where(source < len(open_ends), lookup(open_ends, source), fresh)
        return (number + 1, jnp.concatenate([entities, open_ends.at[source].set(NONE, mode="drop")[:-width]])), entities

    fits = jnp.concatenate([affinities(age) for age in range(1, reach + 1)], 1)
    return jax.lax.scan(step, (jnp.int32(0), jnp.full(reach * width, NONE, jnp.int32)), (fits, objects.present))[1]


def _affinity(old: Objects, new: Objects, age: int, config: EntityConfig) -> Array:
    """[K, K]. Neighbouring segments share frames. Across a gap, both ends meet halfway, moving on or standing still."""
    if age == 1:
        fit = overlaps(tails(old.boxes), heads(new.boxes))
    else:
        last, first = old.boxes[:, -END_FRAMES:].mean(1), new.boxes[:, :END_FRAMES].mean(1)
        frames = (STRIDE * age - FRAMES + END_FRAMES) / 2
        moving = iou(
            (last + frames * _velocity(tails(old.boxes)))[:, None], first - frames * _velocity(heads(new.boxes))
        )
        fit = jnp.maximum(moving, 0.9 * iou(last[:, None], first)) * config.gap_decay ** (age - 1)
    return fit * (1 - config.class_penalty * (1 - agreement(old.votes, new.votes))) * new.present


def _velocity(boxes: Array) -> Array:
    moved = centre(boxes[:, -END_FRAMES:]).mean(1) - centre(boxes[:, :END_FRAMES]).mean(1)
    return jnp.tile(moved, 2) / (boxes.shape[1] - END_FRAMES)


def _match(fit: Array) -> Array:
    """For each column its row, or the number of rows: best pair first, in rounds of mutual favourites."""
    rows, columns = fit.shape
    row, column = jnp.arange(rows, dtype=jnp.int32)[:, None], jnp.arange(columns, dtype=jnp.int32)

    def accept(source: Array) -> Array:
        free = jnp.where((source == rows) & ~(source == row).any(1, keepdims=True), fit, 0)
        favourite = first_true((free == free.max(0)) & (free > 0), 0)
        mutual = lookup(first_true(free == free.max(1, keepdims=True), 1), favourite) == column
        return jnp.where(mutual & (favourite < rows), favourite, source)

    return fixed_point(accept, jnp.full(columns, rows, jnp.int32))
