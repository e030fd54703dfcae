"""The shipped segment predictors by name."""

from jaxvrd.core.plugins import Registry
from jaxvrd.relations.video.inputs import SegmentModel
from jaxvrd.relations.video.models.fusion import Fusion
from jaxvrd.relations.video.models.gcn import Gcn
from jaxvrd.relations.video.models.gcn_paper import VrdGcn
from jaxvrd.relations.video.models.gcn_siamese import VrdGcnSiamese
from jaxvrd.relations.video.models.gsteg import Gsteg
from jaxvrd.relations.video.models.linear import Linear
from jaxvrd.relations.video.models.motion_gcn import MotionGcn

MODELS: Registry[SegmentModel] = Registry(
    "name",
    {
        "motion_gcn": MotionGcn,
        "gcn": Gcn,
        "gcn_paper": VrdGcn,
        "gcn_siamese": VrdGcnSiamese,
        "gsteg": Gsteg,
        "linear": Linear,
        "fusion": Fusion,
    },
    (SegmentModel,),
)
