"""No accelerator is needed to check that every jitted step lowers for one."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from jaxvrd import EntityConfig, GreedyConfig, HysteresisConfig, MHAConfig, MHRAConfig, RcnnConfig
from jaxvrd.association.associator import scan_video
from jaxvrd.core.devices import make_mesh
from jaxvrd.core.geometry import nms
from jaxvrd.core.settings import assignments
from jaxvrd.relations.layout import pair_layout
from jaxvrd.relations.video.features import pair_motion
from jaxvrd.tasks.config_files import load_config
from jaxvrd.tasks.named import TASKS
from jaxvrd.tracking.kcf import follow_lines
from jaxvrd.training.step import global_batch, make_init, make_step
from jaxvrd.vision.backbones import VGG16, Backbone
from jaxvrd.vision.detr.model import Detr, DetrConfig
from jaxvrd.vision.faster_rcnn.model import FasterRcnn
from jaxvrd.vision.owlvit.model import OwlVitImage, OwlVitText
from jaxvrd.vision.regions import pool_regions
from jaxvrd.vision.siglip.model import SiglipImage, SiglipText
from jaxvrd.vision.transformer import TransformerConfig
from tests.helpers import TINY, TINY_DETECTOR, TINY_VIDEO, observations, random_video


def lowered(function, *arguments):
    leaves, tree = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves))))
    exported = jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves)
    assert exported.platforms == ("cuda", "tpu")
    assert "callback" not in exported.mlir_module()
    return exported.mlir_module()


@pytest.mark.slow
@pytest.mark.parametrize("options", [TINY, TINY_VIDEO, TINY_DETECTOR], ids=["image", "video", "detector"])
def test_training_steps(options):
    config, mesh, earlier, seed = (
        load_config(options[1], assignments(options[3:])),
        make_mesh(jax.devices()),
        {},
        np.uint32(0),
    )
    for stage in TASKS[config.TASK](config, None).plan().stages:
        state = make_init(stage, mesh).eval_shape(earlier, seed)
        assert lowered(make_step(stage, mesh), state, earlier, global_batch(stage, mesh, 0, 0), seed, np.int32(0))
        earlier = earlier | {stage.name: state.result}


@pytest.mark.parametrize("config", [MHAConfig(), GreedyConfig(), EntityConfig(), HysteresisConfig(), MHRAConfig()])
def test_association_has_no_matrix_product(config):
    segments = observations(random_video(0, length=4)).segments
    assert "dot_general" not in lowered(scan_video, config, replace(segments, video=np.zeros(4, np.int32)))


def test_geometry_is_never_in_reduced_precision():
    boxes = np.ones((5, 4), np.float32)
    assert "dot_general" not in lowered(pair_layout, boxes, boxes) + lowered(
        lambda *inputs: nms(*inputs, 0.5, 3), boxes, boxes[:, 0]
    )
    assert "dot_general" not in lowered(pair_motion, np.ones((2, 30, 4), np.float32), np.ones((2, 2), np.int32))
    text = lowered(pool_regions, np.ones((1, 4, 4, 2), np.float32), boxes[None], np.array([[4, 4]]))
    assert text.count("stablehlo.dot_general") == text.count("precision = [HIGHEST, HIGHEST]") > 0


@pytest.mark.parametrize("tower", [OwlVitImage, SiglipImage, OwlVitText, SiglipText])
def test_transformers(tower):
    model = tower(TransformerConfig(16, 2, 1))
    inputs = np.zeros((1, 64, 64, 3), np.uint8) if "Image" in tower.__name__ else np.zeros((1, 8), np.int32)
    assert lowered(model.apply, jax.eval_shape(model.init, jax.random.key(0), inputs), inputs)


@pytest.mark.parametrize(
    "model",
    [Backbone(VGG16), Detr(DetrConfig(blocks=(1, 1, 1, 1), layers=1), True), FasterRcnn(RcnnConfig("small"), 3)],
    ids=["vgg16", "detr", "rcnn"],
)
def test_detectors(model):
    inputs = np.zeros((1, 64, 64, 3), np.uint8), np.array([[64, 64]])
    assert lowered(model.apply, jax.eval_shape(model.init, jax.random.key(0), *inputs), *inputs)


def test_kcf():
    assert lowered(follow_lines, np.zeros((16, 48, 64), np.uint8), np.int32(5), np.ones((2, 16, 4), np.float32))
