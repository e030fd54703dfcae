"""The shipped segment predictors by name."""

from jaxvrd.core.plugins import Registry
from jaxvrd.relations.video.inputs import SegmentModel
from jaxvrd.relations.video.models.fusion import Fusion
from jaxvrd.relations.video.models.gcn import Gcn
from jaxvrd.relations.video.models.gcn_paper import VrdGcn
from jaxvrd.relations.video.models.linear import Linear

MODELS: Registry[SegmentModel] = Registry(
    "name", {"gcn": Gcn, "gcn_paper": VrdGcn, "linear": Linear, "fusion": Fusion}, SegmentModel
)
