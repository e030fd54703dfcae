"""What every segment predictor is given, and the interface that it offers."""

from typing import ClassVar, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import NONE, Array, Params
from jaxvrd.core.records import FRAMES
from jaxvrd.knowledge.classes import ClassTable, ClassView, view_classes
from jaxvrd.knowledge.transe import trained_embedding
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.layers import RelationModel, standardise

PREDICTOR = "predictor"  # its stage
PREVIOUS, CURRENT, NEXT = range(3)


class Window(NamedTuple):
    """A batch of B segments, each between its two neighbours, with K tracklets in each and P pairs to predict."""

    track: Array  # [B, 3, K], alike for one track's tracklets; -1 in padding
    boxes: Array  # [B, 3, K, 30, 4]
    spans: Array  # [B, 3, K, 2]
    classes: Array  # [B, 3, K]
    appearance: Array | None  # [B, 3, K, D]
    pairs: Array  # [B, P, 2], the subject's and the object's place in the current segment


class WindowInputs(NamedTuple):
    """The argument of a `SegmentModel`."""

    window: Window
    classes: ClassView  # [B, 3, K, ...]
    features: Array  # [B, 3, K, F]: the class distribution and, if there is any, the appearance
    vectors: Array | None  # [B, 3, K, W], the class's word vector or its node in the graph


class Logits(NamedTuple):
    """The result of a `SegmentModel`."""

    predicates: Array  # [members, B, P, predicates]; the members' sigmoids are averaged
    classes: Array | None = None  # [B, K, C], if the model reconsiders the tracklets' classes
    embeddings: Array | None = None  # [B, 3, K, E], to tell objects apart; they become the segments' features


class SegmentModel(RelationModel):
    """The base of a video model, which maps `WindowInputs` to `Logits`. Its fields are its settings.

    Example:
        >>> from jaxvrd.relations.video.inputs import CURRENT, of_pairs
        >>> class Motion(SegmentModel):
        ...     @nn.compact
        ...     def __call__(self, inputs, train=False):
        ...         moved = inputs.window.boxes[:, CURRENT, :, -1] - inputs.window.boxes[:, CURRENT, :, 0]
        ...         return Logits(nn.Dense(self.predicates)(of_pairs(moved, inputs.window.pairs))[None])
        >>> load_config("demo_video", {"model": Motion()}).model.NEEDS_VECTORS
        False
    """

    NEEDS_VECTORS: ClassVar[bool] = False

    @property
    def embedding_width(self) -> int:
        """The E of its `Logits`, or 0 if it gives no embeddings."""
        return 0

    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        raise NotImplementedError


def cut_window(clip: Clip, segment: int, width: int, pairs: np.ndarray) -> Window:
    """Cuts out a segment and its two neighbours, without the batch axis. `width` must hold each one's tracklets."""
    first, last = max(segment - 1, 0), min(segment + 2, len(clip.classes))

    def cut(field: np.ndarray, blank: int = 0) -> np.ndarray:
        part = field[first:last, :width]
        padded = np.full((3, width, *field.shape[2:]), blank, field.dtype)
        padded[first - segment + 1 : last - segment + 1, : part.shape[1]] = part
        return padded

    track, boxes, spans = cut(clip.tracklets.track, NONE), cut(clip.tracklets.boxes), cut(clip.tracklets.spans)
    appearance = None if clip.appearance is None else cut(clip.appearance)
    return Window(track, boxes, spans, cut(clip.classes), appearance, pairs.astype(np.int32))


def window_inputs(
    model: SegmentModel,
    params: Params,
    table: ClassTable,
    word_vectors: Array | None,
    window: Window,
    hidden: Array | bool = False,
) -> WindowInputs:
    """Describes a window's classes. `params` are by stage, and `hidden` marks the classes to treat as unseen."""
    chex.assert_shape(window.boxes, (*window.track.shape, FRAMES, 4))
    chex.assert_shape(window.pairs, (len(window.track), None, 2))
    classes = view_classes(table, window.classes, hidden)
    appearance = [] if window.appearance is None else [standardise(window.appearance)]
    embedding = trained_embedding(params, model.vocabulary)
    vectors = embedding.entities if word_vectors is None and embedding else word_vectors
    features = jnp.concatenate([classes.distribution, *appearance], -1)
    return WindowInputs(window, classes, features, None if vectors is None else classes.distribution @ vectors)


def rows_of(values: Array, rows: Array) -> Array:
    """Takes the rows [B, ...] of the values [B, K, ...], separately for each example."""
    return jax.vmap(lambda example, wanted: example[wanted])(values, rows)


def of_pairs(values: Array, pairs: Array) -> Array:
    """[B, P, 2 * F]: the subject's and the object's values [B, K, F], side by side."""
    return rows_of(values, pairs).reshape(*pairs.shape[:2], -1)


def nodes(values: Array) -> Array:
    """[B, 3 * K, ...]: the three segments' tracklets as the nodes of one graph."""
    return values.reshape(len(values), -1, *values.shape[3:])


def current(values: Array) -> Array:
    """[B, K, ...]: the current segment's part of the nodes."""
    return jnp.split(values, 3, 1)[CURRENT]
