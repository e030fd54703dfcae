"""The shipped image models by name."""

from typing import Any

from jaxvrd.core.plugins import Registry
from jaxvrd.relations.image.inputs import ImageModel
from jaxvrd.relations.image.models.lu import LuV, LuVLK
from jaxvrd.relations.image.models.pair_head import PairHead
from jaxvrd.relations.image.models.translation import Translation
from jaxvrd.relations.image.models.vtranse import VTransE
from jaxvrd.relations.scene.inputs import SceneModel
from jaxvrd.relations.scene.models import SceneHead

MODELS: Registry[Any] = Registry(
    "name",
    {
        "pair_head": PairHead,
        "translation": Translation,
        "vtranse": VTransE,
        "lu_v": LuV,
        "lu_vlk": LuVLK,
        "scene_head": SceneHead,
    },
    (ImageModel, SceneModel),
)
