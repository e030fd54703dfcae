"""What every scene model is given, and the interface that it offers."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array, Params
from jaxvrd.knowledge.classes import ClassTable, ClassView, view_classes
from jaxvrd.relations.layers import RelationModel
from jaxvrd.relations.scopes import ScopeTable

SCENE = "scene"  # the stage that trains it


class Sight(NamedTuple):
    """What the encoder sees of one picture and its N objects."""

    size: tuple[int, int]  # width and height
    patches: np.ndarray | None  # [rows, columns, D]
    vectors: np.ndarray  # [1 + N, D]: the whole picture, and then each object
    close: np.ndarray  # [N], whether an object's vector is from a close-up


class Pixels(NamedTuple):
    """What the encoder says of B pictures. All is zero for a picture that was not seen."""

    seen: Array  # [B]
    patches: Array | None  # [B, rows, columns, D]; None unless the model `READS_PATCHES`
    picture: Array  # [B, D], a unit vector
    regions: Array  # [B, N, D], a unit vector for each object
    close: Array  # [B, N], whether that is from a close-up
    class_fits: Array  # [B, M, 6]: how the picture and the pair's two regions fit the subject's name, and the object's
    fits: Array  # [B, M, Q, 7]: how the three fit the predicate alone; the whole sentence; whether there is one


class Scenes(NamedTuple):
    """B padded pictures of N objects and M pairs, each asked about Q predicates. Names are rows of a `NameTable`."""

    size: Array  # [B, 2]
    boxes: Array  # [B, N, 4]
    scores: Array  # [B, N]
    labels: Array  # [B, N]
    mask: Array  # [B, N]
    pairs: Array  # [B, M, 2]
    pair_mask: Array  # [B, M]
    predicates: Array  # [B, Q]
    pixels: Pixels


class NameTable(NamedTuple):
    """C classes and Q predicates, in terms of a model of P predicates."""

    classes: ClassTable
    class_vectors: Array  # [C, W]
    predicate_vectors: Array  # [Q, W]
    trained: Array  # [Q, P], one-hot; zero for an untrained predicate
    relatives: Array  # [Q, P]
    prior: Array  # [C, Q, 3], from `LanguagePrior`
    likely: Array  # [C, Q], whether that prior alone gives a relation its sentence
    animate: Array  # [C], whether a class is a person or an animal
    verbs: Array  # [Q], whether a predicate is a verb
    scopes: ScopeTable


class SceneInputs(NamedTuple):
    """The argument of a `SceneModel`."""

    size: Array  # [B, 2], width and height; without pixels, as far as the boxes reach
    boxes: Array  # [B, N, 4], in pixels
    scores: Array  # [B, N], the detector's; 1 for an annotated box
    labels: Array  # [B, N], equal for the objects of one class
    names: Array  # [B, N, W], the vectors of the classes' names
    classes: ClassView  # [B, N, ...]
    mask: Array  # [B, N], false in padding
    pairs: Array  # [B, M, 2], the subject's and the object's row
    pair_mask: Array  # [B, M]
    predicates: Array  # [B, Q, W], the vectors of the asked predicates' names
    identities: Array  # [B, Q, P], one-hot; zero for an untrained or hidden predicate
    relatives: Array  # [B, Q, P], weights over the other trained predicates that are near in meaning
    judged: Array  # [B, M, P], whether training judged each of its predicates for such a subject
    trained: Array  # [B, M, Q], the same for the asked predicates
    covered: Array  # [B, M, Q], whether it did so with such an object too
    familiar: Array  # [B, M, Q], the same unless one of the classes is hidden
    able: Array  # [B, M, Q], false for a verb whose subject is a thing
    prior: Array  # [B, M, Q, 3], the language prior
    pixels: Pixels

    def of_pairs(self, values: Array) -> tuple[Array, Array]:
        """The subjects' and the objects' [B, M, ...], from all objects' [B, N, ...]."""
        pictures = jnp.arange(len(self.pairs))[:, None]
        return values[pictures, self.pairs[..., 0]], values[pictures, self.pairs[..., 1]]

    def asked(self, logits: Array) -> Array:
        """Logits [B, M, Q], from those [B, M, P] of the trained predicates. An untrained one takes its relatives'."""
        same, related = (jnp.einsum("bmp,bqp->bmq", logits, rows) for rows in (self.identities, self.relatives))
        return jnp.where(jnp.any(self.identities, -1)[:, None], same, related)


class SceneModel(RelationModel):
    """The base of a model that sees whole pictures. It maps `SceneInputs` to logits [B, M, Q].

    Each logit has its own sigmoid, so several predicates can hold for one pair. Its fields are its settings.

    Example:
        >>> class Attending(SceneModel):
        ...     @nn.compact
        ...     def __call__(self, inputs, train=False):
        ...         objects = nn.Dense(32)(inputs.names) + nn.Dense(32)(inputs.boxes / inputs.size.max())
        ...         objects += nn.SelfAttention(2)(objects, mask=inputs.mask[:, None, None])
        ...         pairs = nn.relu(jnp.concatenate(inputs.of_pairs(objects), -1))
        ...         return inputs.asked(nn.Dense(self.predicates)(pairs))
        >>> load_config("demo", {"model.name": Attending}).kind
        'scene'
    """

    KIND: ClassVar[str] = "scene"
    READS_PATCHES: ClassVar[bool] = True  # false spares training the memory for the tokens
    KEPT_IN_TEACHING: ClassVar[tuple[str, ...]] = ()  # the submodules that training with `init` leaves as they are

    def __call__(self, inputs: SceneInputs, train: bool = False) -> Array:
        raise NotImplementedError

    def without_pixel_weights(self, params: Params, predicates: np.ndarray) -> Params:
        """The parameters, less any that these `predicates` [P] have for pixels. It serves `least_pictures`."""
        return params


def scene_inputs(
    table: NameTable, scenes: Scenes, hidden_classes: Array | bool = False, hidden_predicates: Array | bool = False
) -> SceneInputs:
    """Looks up the scenes' names. Hidden classes [B, N] and predicates [B, Q] are described as if untrained."""
    table, scenes = jax.tree.map(_without_float16, (table, scenes))
    pictures = jnp.arange(len(scenes.pairs))[:, None, None]
    subjects, objects = jnp.moveaxis(scenes.labels[pictures, scenes.pairs], -1, 0)
    asked = scenes.predicates[:, None]
    classes = view_classes(table.classes, scenes.labels, hidden_classes)
    identities = table.trained[scenes.predicates] * ~jnp.asarray(hidden_predicates)[..., None]

    def for_asked(mask: Array) -> Array:
        return jnp.einsum("bmp,bqp->bmq", mask.astype(jnp.float32), identities) > 0

    judged = table.scopes.for_subjects(subjects)
    covered = for_asked(table.scopes.covering(subjects, objects) @ table.scopes.predicates)
    hidden = jnp.broadcast_to(hidden_classes, scenes.labels.shape)[pictures, scenes.pairs]
    familiar = covered & ~hidden.any(-1, keepdims=True)
    object_prior = table.prior[objects[..., None], asked, :2]
    subject_prior = table.prior[subjects[..., None], asked, 2:]

    # Some relations have a sentence only because training saw them. Drop it for a hidden name, or it would reveal it.
    has_sentence = familiar | table.likely[objects[..., None], asked]
    fits = scenes.pixels.fits
    fits = jnp.concatenate([fits[..., :3], fits[..., 3:] * has_sentence[..., None]], -1)
    return SceneInputs(
        size=scenes.size,
        boxes=scenes.boxes,
        scores=scenes.scores,
        labels=scenes.labels,
        names=table.class_vectors[scenes.labels],
        classes=classes,
        mask=scenes.mask,
        pairs=scenes.pairs,
        pair_mask=scenes.pair_mask,
        predicates=table.predicate_vectors[scenes.predicates],
        identities=identities,
        relatives=table.relatives[scenes.predicates],
        judged=judged,
        trained=for_asked(judged),
        covered=covered,
        familiar=familiar,
        able=table.animate[subjects][..., None] | ~table.verbs[asked],
        prior=jnp.concatenate([object_prior, subject_prior], -1),
        pixels=scenes.pixels._replace(fits=fits),
    )


def _without_float16(values: Array) -> Array:
    """Converts float16, in which the host keeps some arrays, to float32."""
    return jnp.asarray(values, jnp.float32 if values.dtype == np.float16 else None)
