"""The settings of an image model."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from jaxvrd.core.errors import require
from jaxvrd.core.settings import Settings, part, setting
from jaxvrd.relations.config import RelationConfig
from jaxvrd.relations.image.models import MODELS


@dataclass(frozen=True)
class MappingConfig(Settings):
    """The mapping stage. Where no head follows it, it is the last stage, and takes the config's own steps."""

    margin: float = setting(0.2, "The margin of the two-way triplet loss.", 0)
    steps: int = setting(500, "Steps of the mapping stage, when a head follows it.", 1)
    batch_size: int = setting(128, "Pairs in each of those steps.", 1)
    learning_rate: float = setting(0.003, "The learning rate of those steps.", 0)


@dataclass(frozen=True)
class ImageConfig(RelationConfig):
    """Trains an image model.

    Example:
        >>> ImageConfig(model="vtranse", knowledge=KnowledgeConfig(graph="none")).model.width
        256
    """

    TASK: ClassVar[str] = "image"

    model: Any = part(MODELS, "pair_head", "The model, for loose pairs or for whole scenes.")
    init: str = setting(
        "", "A workdir, or `ready`, to start from. It brings its architecture, and keeps what it knows."
    )
    teach_detector: bool = setting(
        True, "With a scene model as `init`, the boxes of `label_studio` or `coco` teach the default detector too."
    )
    mapping: MappingConfig = field(default_factory=MappingConfig)
    negatives: float = setting(0.0, 'Unannotated pairs, taught as "no relation", for each annotated one.', 0, 100)
    pasted: float = setting(
        0.0, "The share of those negatives, or of a scene model's images, that get an object of another image.", 0, 1
    )
    predicate_dropout: float = setting(
        0.0, "How often a scene model must do without a predicate's identity, which teaches untrained ones.", 0, 1
    )
    multi_label: bool = setting(
        False, "Let several predicates hold for one pair: each has its own sigmoid, as always in a scene model."
    )
    photographs: tuple[str, ...] = setting(
        (), "More folders of the data, with pictures, for a scene model: in VRD's layout, or of examples."
    )
    zero_shot: tuple[str, ...] = setting(
        (), "Folders of examples in the data, or `worn`, on which a scene model learns to judge untrained names."
    )
    least_pictures: int = setting(
        0, "A scene model keeps a predicate's weights for pixels only if this many pictures judged it.", 0
    )
    objects: int = setting(200, "The number of Visual Genome's classes that are kept.", 1)
    predicates: int = setting(100, "The number of Visual Genome's predicates that are kept.", 1)

    @property
    def kind(self) -> str:
        return self.model.KIND

    def prediction_defaults(self) -> dict[str, Any]:
        is_multi_label = self.multi_label or self.kind == "scene"
        return {"per_pair": 0, "top": 200, "min_score": 0.001} if is_multi_label else {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "image":
            self._check_pair_model()

    def _check_pair_model(self) -> None:
        name = MODELS.name_of(self.model)
        require(self.multi_label or self.dataset != "joint", "The joint dataset needs multi_label=true.")
        if self.model.SEES_UNION:
            require(self.appearance != "none", f"The {name} model needs pixels: appearance cannot be none.")
            require(
                not (self.negatives or self.multi_label or self.mirror or self.init),
                f"The {name} model learns annotated pairs as they are: no negatives, multi_label, mirror or init.",
            )
        if not self.model.HAS_HEAD:
            require(self.knowledge.graph != "none", f"The {name} model needs a graph: knowledge.graph cannot be none.")
