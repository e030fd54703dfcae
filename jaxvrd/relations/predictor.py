"""What a trained image model and a trained video model share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.devices import on_local_devices
from jaxvrd.core.errors import require
from jaxvrd.core.records import label_key
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.weights import Published
from jaxvrd.knowledge.model_classes import Classes, ClassResolver
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.predicates import active_form, predicate_rows
from jaxvrd.knowledge.understanding import check_predicates, log_readings
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.features import Features
from jaxvrd.relations.layers import RelationModel
from jaxvrd.relations.named import usual_names
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.vision.owlvit.weights import OWLVIT, name_vectors
from jaxvrd.vision.text import TextEncoder

Model = TypeVar("Model", bound=RelationModel)


class Predictor(Generic[Model]):
    """A trained model on this host's devices. It never changes.

    Args:
        trained: the model.
        named: the predicates to report; by default, all that the model was trained on.
        text: an encoder of names, for a model that has none.
        features: computes the pictures' features; by default, without a cache.
    """

    raises_objects = False  # true if its scores already include the default detector's scores for the objects
    takes_any_predicate = False  # true if it can score an untrained predicate from its name

    def __init__(
        self,
        trained: TrainedModel[Any],
        named: Sequence[str] = (),
        text: TextEncoder | None = None,
        features: Features | None = None,
    ) -> None:
        self.metadata = trained.metadata
        self.named = tuple(named)
        self.weights = trained.config.weights
        self.features = features or Features(trained)
        if not text and trained.config.knowledge.text:
            text = name_vectors(self.weights)
        self.text = text
        self.classes = ClassResolver(self.metadata.vocabulary, self.metadata.ontology, self.text)
        self.model: Model = trained.config.model.clone(vocabulary=self.metadata.vocabulary)
        self.params = on_local_devices(trained.params)

    @property
    def predicates(self) -> tuple[str, ...]:
        return self.named or self.metadata.vocabulary.predicates

    @cached_property
    def active_predicates(self) -> tuple[str, ...]:
        """What the model is asked for each predicate: `ride` for `ridden by`, unless it was trained on that."""
        rows = predicate_rows(self.predicates, self.metadata.vocabulary.predicates)
        return tuple(
            (active_form(name) or name) if row == NONE else name
            for name, row in zip(self.predicates, rows, strict=True)
        )

    @cached_property
    def passive_predicates(self) -> list[str]:
        """The predicates whose subject and object must change places in the output."""
        return [name for name, active in zip(self.predicates, self.active_predicates, strict=True) if name != active]

    def check_names(self) -> None:
        """Refuses the named predicates that it cannot understand, and says how it reads the others."""
        trained = self.metadata.vocabulary.predicates
        active = self.active_predicates[: len(self.named)]
        check_predicates(name for name, row in zip(active, predicate_rows(active, trained), strict=True) if row == NONE)
        readings = {}
        for name, usual in zip(self.named, usual_names(active, trained), strict=True):
            if name in self.passive_predicates:
                readings[name] = f'"{usual}", with the subject and the object exchanged'
            elif usual != label_key(name):
                readings[name] = f'"{usual}"'
        log_readings(readings)

    def networks(self, classes: Sequence[str]) -> list[Published]:
        """The pretrained networks that it needs for its predicates and these classes."""
        return [OWLVIT] if self.text and name_vectors(self.weights).unknown(self.new_names(classes)) else []

    def new_names(self, classes: Sequence[str]) -> list[str]:
        """The classes and the named predicates that the model was not trained on."""
        vocabulary = self.metadata.vocabulary
        known = set(map(usual_class, vocabulary.objects))
        names = [name for name in map(usual_class, classes) if name not in known]
        predicates = usual_names(self.active_predicates, vocabulary.predicates)
        is_new = predicate_rows(predicates, vocabulary.predicates) == NONE
        return [*names, *np.compress(is_new, predicates).tolist()]

    @property
    def feature_width(self) -> int:
        """The number of features that it gives each tracklet, for association."""
        return 0

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        """Scores the pairs of some segments of a clip. Each of these segments must have a pair."""
        raise NotImplementedError

    def require_width(self, features: np.ndarray | None) -> None:
        """Refuses features [..., D] whose width differs from that in training."""
        wanted = self.metadata.appearance_width
        given = 0 if features is None else features.shape[-1]
        require(given == wanted, f"This model needs {wanted} features for each object, as in training, not {given}.")
