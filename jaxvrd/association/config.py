"""The shipped association methods by name, and the settings that choose one."""

from dataclasses import dataclass, field, fields

from jaxvrd.association.associator import Associator
from jaxvrd.association.entity.config import EntityConfig
from jaxvrd.association.greedy import GreedyConfig
from jaxvrd.association.hysteresis import HysteresisConfig
from jaxvrd.association.mha.associator import MHAConfig
from jaxvrd.association.mhra import MHRAConfig
from jaxvrd.association.siamese import SiameseConfig
from jaxvrd.core.errors import require
from jaxvrd.core.plugins import Registry
from jaxvrd.core.settings import Settings, setting


@dataclass(frozen=True)
class AssociationConfig(Settings):
    """The method to use, and the settings of each shipped one under that method's name."""

    method: str | Associator = setting(
        "entity", "How segments are joined: entity, mha, mhra, greedy, siamese, hysteresis or FILE.py:Class."
    )
    top: int = setting(200, "Relations kept for a video; 0 keeps all.", 0)
    entity: EntityConfig = field(default_factory=EntityConfig)
    mha: MHAConfig = field(default_factory=MHAConfig)
    mhra: MHRAConfig = field(default_factory=MHRAConfig)
    greedy: GreedyConfig = field(default_factory=GreedyConfig)
    siamese: SiameseConfig = field(default_factory=SiameseConfig)
    hysteresis: HysteresisConfig = field(default_factory=HysteresisConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            not (self.mha.has_custom_functions or self.mhra.has_custom_functions),
            "A config with your own functions cannot be stored as settings. Give it as the method itself.",
        )
        if self.method not in tuple(METHODS.shipped):
            object.__setattr__(self, "method", METHODS.build(self.method))

    @property
    def associator(self) -> Associator:
        return getattr(self, self.method) if isinstance(self.method, str) else self.method


METHODS: Registry[Associator] = Registry(
    "method",
    {item.name: item.default_factory for item in fields(AssociationConfig) if callable(item.default_factory)},
    needs=("init", "step", "finalize"),
)
