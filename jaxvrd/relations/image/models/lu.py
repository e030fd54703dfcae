"""Lu et al., ECCV 2016: a visual module V on the box around a pair, alone or times a language module f.

    V = softplus(z_p . CNN(union) + s_p)        f = softplus(w_p . [word(subject), word(object)] + b_p)

The authors' code keeps V at 1 or more and leaves f linear. Here softplus keeps both positive and trainable.
"""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.core.settings import setting
from jaxvrd.relations.image.inputs import ImageModel, PairInputs, without_no_relation

_EPSILON = 1e-6  # keeps the logarithm of a score finite


class LuV(ImageModel):
    """The visual module alone. It returns the logarithm of scores, which rank predicates but are not probabilities."""

    SEES_UNION: ClassVar[bool] = True

    def setup(self) -> None:
        self.visual = nn.Dense(self.predicates, kernel_init=nn.initializers.zeros)

    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        return without_no_relation(jnp.log(self.rate(inputs) + _EPSILON))

    def rate(self, inputs: PairInputs) -> Array:
        """Returns positive scores [B, predicates]."""
        assert inputs.union is not None
        return nn.softplus(self.visual(inputs.union / inputs.union.shape[-1] ** 0.5))

    def losses(self, inputs: PairInputs, predicates: Array) -> dict[str, Array]:
        """C: an annotated predicate outscores, by 1, the other predicates of its own pair and of another pair."""
        scores = self.rate(inputs)
        is_true = jax.nn.one_hot(predicates, self.predicates, dtype=bool)
        true_scores = scores.sum(1, keepdims=True, where=is_true)
        hinges = [nn.relu(1 - jnp.roll(true_scores, shift, 0) + scores).mean(where=~is_true) for shift in (0, 1)]
        return {"rank": hinges[0] + hinges[1]}

    @nn.nowrap
    def scores(self, logits: Array) -> tuple[Array, Array]:
        return jnp.exp(logits[:, :-1]), jnp.ones(len(logits))


class LuVLK(LuV):
    """The full model, V + L + K."""

    NEEDS_WORDS: ClassVar[bool] = True

    likelihood: float = setting(0.05, "The weight of L, which ranks frequent triplets above rare ones.", 0)
    smoothness: float = setting(0.002, "The weight of K, which gives triplets of like words like scores.", 0)

    def setup(self) -> None:
        super().setup()
        self.language = nn.Dense(self.predicates, kernel_init=nn.initializers.zeros)

    def prior(self, words: Array) -> Array:
        """f [N, predicates], from the vectors [N, 2, W] of subjects and objects."""
        return nn.softplus(self.language(words.reshape(len(words), -1)))

    def rate(self, inputs: PairInputs) -> Array:
        assert inputs.words is not None
        return super().rate(inputs) * self.prior(inputs.classes.distribution @ inputs.words.entities)

    def losses(self, inputs: PairInputs, predicates: Array) -> dict[str, Array]:
        """Adds L and K. Each annotated triplet is compared with a uniformly drawn one, which is usually unseen."""
        assert inputs.words is not None
        entities, relations = map(jnp.asarray, inputs.words)
        class_key, predicate_key = jax.random.split(self.make_rng("dropout"))
        ends = inputs.classes.distribution @ entities
        other_ends = entities[jax.random.randint(class_key, (len(ends), 2), 0, len(entities))]
        others = jax.random.randint(predicate_key, predicates.shape, 0, len(relations))
        rows = jnp.arange(len(ends))
        gaps = self.prior(ends)[rows, predicates] - self.prior(other_ends)[rows, others]
        distances = 3 - (ends * other_ends).sum((1, 2)) - (relations[predicates] * relations[others]).sum(1)
        return super().losses(inputs, predicates) | {
            "likelihood": self.likelihood * nn.relu(1 - gaps).mean(),
            "smoothness": self.smoothness * (jnp.square(gaps) / jnp.maximum(distances, 0.1)).var(),
        }
