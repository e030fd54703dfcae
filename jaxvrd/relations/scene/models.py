"""The scene model that ships."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.geometry import area, centre, shared_area, size
from jaxvrd.core.settings import setting
from jaxvrd.knowledge.classes import ClassEncoder
from jaxvrd.relations.layers import MLP
from jaxvrd.relations.layout import pair_layout
from jaxvrd.relations.scene.inputs import SceneInputs, SceneModel

_PAIRS_PER_CHUNK = 100  # prediction pads to 25, 50, 100, 200 ... pairs, so this divides every larger size
_LOG_SCALE = 4  # brings logits and log probabilities to about the size of the other features


class SceneHead(SceneModel):
    """Each trained predicate has weights for layout and for pixels. A small judge, shared by all, weighs the evidence.

    The judge never sees which predicate or class it is asked about, so what it learns holds for any name.
    An object is compared only with others of its class, so a score does not depend on what else was asked for.
    """

    READS_PATCHES: ClassVar[bool] = False
    KEPT_IN_TEACHING: ClassVar[tuple[str, ...]] = ("judge", "rivals", "projection")

    width: int = setting(256, "The width of the layers that read classes and layout.", 2)
    class_width: int = setting(64, "The size of a class's vector.", 1)
    region_width: int = setting(96, "The size to which a region's vector is projected.", 1)
    judge_width: int = setting(64, "The width of the layers that weigh the evidence.", 1)
    dropout: float = setting(0.2, "After the layers that read classes and layout.", 0, 0.95)
    region_dropout: float = setting(0.5, "On the regions' vectors.", 0, 0.95)
    prior_noise: float = setting(0.7, "The deviation of the noise on the language prior, in training.", 0)
    least_guess: float = setting(-6.0, "The least logit that layout gives a triplet that training never judged.")
    least_rival: float = setting(0.2, "A box under this score is a rival only to weaker ones of its class.", 0, 1)
    probe_dropout: float = setting(0.3, "How often a picture is judged without the probes of those vectors.", 0, 1)

    @nn.compact
    def __call__(self, inputs: SceneInputs, train: bool = False) -> Array:
        layout = self._layout(inputs, train)  # [B, M, P]
        by_layout = inputs.asked(layout)
        by_probes = inputs.familiar * inputs.asked(self._probes(inputs, train))
        prior = inputs.prior
        if train:
            # A triplet outside the scopes teaches the judge alone, which must learn how far to trust a guess.
            by_layout = jnp.where(inputs.covered, by_layout, jax.lax.stop_gradient(by_layout))
            # Without noise, the judge could recognise the few training triplets by their priors.
            prior += self.prior_noise * jax.random.normal(self.make_rng("dropout"), prior[:, :1].shape)

        # An untrained predicate is estimated from the pair's probabilities for the trained ones.
        chances = jax.lax.stop_gradient(nn.sigmoid(layout) * inputs.judged)
        by_relatives = jnp.log(jnp.einsum("bmp,bqp->bmq", chances, inputs.relatives) + 1e-4)
        by_others = jnp.log(jnp.einsum("bmp,bqp->bmq", chances, jnp.sign(inputs.relatives)) + 1e-4)
        guess = jnp.logaddexp(jnp.where(inputs.trained, by_layout, by_relatives), self.least_guess)
        by_layout = jnp.where(inputs.familiar, by_layout, guess)

        evidence = [
            jnp.stack([inputs.familiar, inputs.able | inputs.trained], -1),
            jnp.stack([by_layout, by_probes, by_relatives, by_others], -1) / _LOG_SCALE,
            prior / _LOG_SCALE,
            inputs.pixels.fits[..., :-1] / _LOG_SCALE,
            inputs.pixels.fits[..., -1:],
        ]
        context = jnp.concatenate([_pair_context(inputs), _Rivals(self.least_rival, name="rivals")(inputs)], -1)
        trust, offset = _in_chunks(_Judge(self.judge_width, name="judge"), jnp.concatenate(evidence, -1), context)
        return trust * by_layout + by_probes + offset

    def without_pixel_weights(self, params: Params, predicates: np.ndarray) -> Params:
        return params | {"probes": {"kernel": np.where(predicates, 0, params["probes"]["kernel"])}}

    def _layout(self, inputs: SceneInputs, train: bool) -> Array:
        """Logits [B, M, P] from the two classes and the two boxes."""
        subjects, objects = inputs.of_pairs(ClassEncoder(self.class_width, name="classes")(inputs.classes))
        layout = MLP(self.width // 2, 1, name="layout")(pair_layout(*inputs.of_pairs(inputs.boxes)))
        joined = jnp.concatenate([subjects, objects, subjects * objects, layout], -1)
        hidden = MLP(self.width, 2, name="hidden")(joined)
        hidden = nn.Dropout(self.dropout, broadcast_dims=(1,), deterministic=not train)(hidden)
        return nn.Dense(self.predicates, name="logits")(hidden)

    def _probes(self, inputs: SceneInputs, train: bool) -> Array:
        """Logits [B, M, P] that are linear in the picture's vector and in the two regions'."""
        pixels = inputs.pixels
        scale = pixels.picture.shape[-1] ** 0.5
        project = nn.Dense(self.region_width, use_bias=False, name="projection")
        subjects, objects = inputs.of_pairs(project(pixels.regions))
        picture = jnp.broadcast_to(project(pixels.picture)[:, None], subjects.shape)
        joined = scale * jnp.concatenate([picture, subjects, objects], -1)
        joined = nn.Dropout(self.region_dropout, broadcast_dims=(1,), deterministic=not train)(joined)
        probes = nn.Dense(self.predicates, use_bias=False, kernel_init=nn.initializers.zeros, name="probes")
        logits = probes(joined) / _LOG_SCALE
        if not train:
            return logits
        # Most predicates have no photographs, so the judge must also learn to work without the probes.
        kept = jax.random.bernoulli(self.make_rng("dropout"), 1 - self.probe_dropout, (len(logits), 1, 1))
        return kept * logits


class _Judge(nn.Module):
    """Maps the evidence [B, M, Q, F] and its context [B, M, G] to a trust in the layout, and an offset."""

    width: int

    @nn.compact
    def __call__(self, evidence: Array, context: Array) -> tuple[Array, Array]:
        context = nn.Dense(self.width)(MLP(2 * self.width, 1)(context))
        hidden = nn.relu(nn.Dense(self.width)(evidence) + context[:, :, None])
        outputs = nn.Dense(2, kernel_init=nn.initializers.zeros)(MLP(self.width, 1)(hidden))
        return 2 * nn.sigmoid(outputs[..., 0]), outputs[..., 1]


def _in_chunks(judge: _Judge, evidence: Array, context: Array) -> tuple[Array, Array]:
    """Calls the judge on a few pairs at a time, so that its hidden layers fit a CPU's cache."""
    batch, pairs, predicates, _ = evidence.shape
    if pairs % _PAIRS_PER_CHUNK or jax.default_backend() != "cpu":
        return judge(evidence, context)
    chunks = [values.reshape(-1, 1, _PAIRS_PER_CHUNK, *values.shape[2:]) for values in (evidence, context)]
    scan = nn.scan(
        lambda judge, _, chunk: (None, judge(*chunk)), variable_broadcast="params", split_rngs={"params": False}
    )
    _, (trust, offset) = scan(judge, None, chunks)
    return trust.reshape(batch, pairs, predicates), offset.reshape(batch, pairs, predicates)


class _Rivals(nn.Module):
    """[B, M, 2 * heads]: a pair's share among those with another subject, or another object, of the same class."""

    least_score: float
    heads: int = 4

    @nn.compact
    def __call__(self, inputs: SceneInputs) -> Array:
        first, second = inputs.boxes[:, :, None], inputs.boxes[:, None]
        shared = shared_area(first, second)
        offsets = jnp.abs(centre(first) - centre(second)) / (size(first) + size(second))
        log_scores, log_areas = jnp.log(inputs.scores + 1e-4), jnp.log(area(inputs.boxes))
        features = [
            shared / area(first),
            shared / area(second),
            *jnp.moveaxis(jnp.arcsinh(2 * offsets), -1, 0),
            *(values[:, :, None] for values in (log_scores, log_areas)),
            *(values[:, None] for values in (log_scores, log_areas)),
        ]
        logits = nn.Dense(self.heads, use_bias=False)(jnp.stack(jnp.broadcast_arrays(*features), -1))  # [B, N, N, H]
        real = inputs.mask[:, :, None] & inputs.mask[:, None] & ~jnp.eye(inputs.mask.shape[1], dtype=bool)
        weights = jnp.exp(30 * jnp.tanh(logits / 30)) * real[..., None]
        # The number of weak boxes depends on which other classes were asked for, so only strong or better boxes count.
        is_strong = inputs.scores[:, None] >= jnp.minimum(inputs.scores[:, :, None], self.least_score)
        is_rival = (is_strong & (inputs.labels[:, :, None] == inputs.labels[:, None])).astype(jnp.float32)
        over_subjects = jnp.einsum("bst,btoh->bsoh", is_rival, weights)
        over_objects = jnp.einsum("bot,bsth->bsoh", is_rival, weights)
        pairs = jnp.arange(len(weights))[:, None], inputs.pairs[..., 0], inputs.pairs[..., 1]
        totals = over_subjects, over_objects
        shares = jnp.concatenate([weights[pairs] / jnp.maximum(total[pairs], 1e-18) for total in totals], -1)
        return jnp.log(shares + 1e-3) / _LOG_SCALE


def _pair_context(inputs: SceneInputs) -> Array:
    """[B, M, G]: how sure, how large and how well seen the two objects are, and how much they overlap."""
    seen = jnp.broadcast_to(inputs.pixels.seen[:, None], inputs.scores.shape)
    log_shares = seen * jnp.log(area(inputs.boxes) / inputs.size.prod(-1, keepdims=True))
    logs = jnp.stack([jnp.log(inputs.scores + 0.01), log_shares], -1) / _LOG_SCALE
    prominence = (inputs.pixels.regions * inputs.pixels.picture[:, None]).sum(-1)
    plain = jnp.stack([inputs.scores, inputs.scores == 1, seen, inputs.pixels.close, prominence], -1)
    subjects, objects = inputs.of_pairs(inputs.boxes)
    shared = shared_area(subjects, objects)
    offsets = jnp.abs(centre(subjects) - centre(objects)) / (size(subjects) + size(objects))
    distance = jnp.arcsinh(2 * offsets.max(-1))
    likeness = jnp.einsum("bnd,bkd->bnk", inputs.pixels.regions, inputs.pixels.regions)
    likeness = likeness[jnp.arange(len(likeness))[:, None], inputs.pairs[..., 0], inputs.pairs[..., 1]]
    overlaps = jnp.stack([shared / area(subjects), shared / area(objects), distance, likeness], -1)
    ends = inputs.of_pairs(jnp.concatenate([logs, plain], -1))
    return jnp.concatenate([*ends, overlaps, inputs.pixels.class_fits / _LOG_SCALE], -1)
