"""A trained Faster R-CNN as a detector."""

from functools import partial
from typing import Any

import jax

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.devices import on_local_devices
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.vision.faster_rcnn.config import DetectorConfig
from jaxvrd.vision.faster_rcnn.model import FasterRcnn
from jaxvrd.vision.network import NetworkDetector, Scaling

DETECTOR = "detector"  # the name of its training stage, and its key among a model's parameters


def trained_detector(trained: TrainedModel[DetectorConfig]) -> NetworkDetector:
    """Makes a detector of a trained model. It sees images at the size that it was trained at."""
    config, classes = trained.config.model, trained.metadata.vocabulary.objects
    model = FasterRcnn(config, len(classes))
    stride = model.bind({}).backbone.stride
    scaling = Scaling(config.size, config.size)
    params = on_local_devices(trained.params[DETECTOR])
    return NetworkDetector(partial(_forward, model), params, stride, scaling, classes)


@partial(jax.jit, static_argnums=0)
def _forward(model: FasterRcnn, params: Params, images: Array, sizes: Array) -> Any:
    return model.apply({"params": params}, images, sizes)
