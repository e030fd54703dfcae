"""Files of weights: a trained model's, and DETR's in other forms than the published one."""

from contextlib import suppress

import jax
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from jaxvrd import InputError, load_detector
from jaxvrd.formats.weights import read_weights, write_weights
from jaxvrd.vision.detr.model import _Conv
from jaxvrd.vision.detr.weights import DETR
from tests.helpers import save
from tests.media import damaged, scene

NAMES = st.text("abc_0", min_size=1, max_size=4)
LEAVES = arrays(st.sampled_from([np.float32, np.int32, np.bool_]), array_shapes(min_dims=0, min_side=0))
BACKBONE = "model.backbone.conv_encoder.model"


@given(st.dictionaries(NAMES, LEAVES | st.dictionaries(NAMES, LEAVES, min_size=1, max_size=3), max_size=3))
def test_written_weights_read_back_the_same(tmp_path_factory, params):
    path = tmp_path_factory.getbasetemp() / "written.safetensors"
    write_weights(path, params)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), read_weights(path), params)


@given(damaged(safetensors.numpy.save({"a/b": np.ones((2, 3), np.float32), "a/c": np.arange(4), "d": np.ones(1)})))
def test_damaged_weights_are_read_or_refused(tmp_path_factory, content):
    folder = tmp_path_factory.getbasetemp()
    (folder / "model.safetensors").write_bytes(content)
    save(folder / "config.json", {})
    for read in (lambda: read_weights(folder / "model.safetensors"), lambda: DETR.tensors({"a": ""}, str(folder))):
        with suppress(InputError):
            assert all(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves(read()))


def small_detr(blocks):
    """Random tensors under PyTorch's names, for two classes."""
    rng, tensors = np.random.default_rng(0), {}

    def add(name, *shape):
        tensors[f"{name}.weight"] = rng.normal(len(shape) == 1, np.prod(shape[1:]) ** -0.5, shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])

    def convolution(name, norm, outputs, inputs, side):
        tensors[f"{BACKBONE}.{name}.weight"] = rng.normal(0, 1 / side / inputs**0.5, (outputs, inputs, side, side))
        values = {"weight": 1, "bias": 0.1, "running_mean": 0, "running_var": 1}
        tensors.update({f"{BACKBONE}.{norm}.{key}": np.full(outputs, value) for key, value in values.items()})

    convolution("conv1", "bn1", 2, 3, 7)
    inputs = 2
    for stage, count in enumerate(blocks):
        width, first = 2 << stage, f"layer{stage + 1}.0"
        convolution(f"{first}.downsample.0", f"{first}.downsample.1", 4 * width, inputs, 1)
        for name in (f"layer{stage + 1}.{block}" for block in range(count)):
            for number, shape in enumerate([(width, inputs, 1), (width, width, 3), (4 * width, width, 1)], 1):
                convolution(f"{name}.conv{number}", f"{name}.bn{number}", *shape)
            inputs = 4 * width
    add("model.input_projection", 16, inputs, 1, 1)
    for part, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        projections = [f"{attention}.{kind}_proj" for attention in attentions for kind in ("q", "k", "v", "out")]
        for name in ("fc1", "fc2", *projections):
            add(f"model.{part}.layers.0.{name}", 16, 16)
        for name in ("final", *attentions):
            add(f"model.{part}.layers.0.{name}_layer_norm", 16)
    add("model.decoder.layernorm", 16)
    add("class_labels_classifier", 3, 16)
    for layer, outputs in enumerate((16, 16, 4)):
        add(f"bbox_predictor.layers.{layer}", outputs, 16)
    return tensors | {"model.query_position_embeddings.weight": rng.normal(size=(4, 16))}


def load(folder, tensors, dtype=np.float32, **config):
    save(folder / "config.json", {"id2label": {"0": "helmet", "1": "vest"}} | config)
    safetensors.numpy.save_file(
        {name: tensor.astype(dtype) for name, tensor in tensors.items()}, folder / "model.safetensors"
    )
    return load_detector("detr", str(folder), size=64)


@pytest.mark.slow
def test_every_block_of_a_deeper_backbone_runs_and_custom_classes_keep_their_names(tmp_path):
    tensors = small_detr((1, 1, 7, 1))  # ResNet-50's third stage has six
    changed = tensors | {f"{BACKBONE}.layer3.6.bn3.bias": np.arange(32.0)}
    detectors = [load(tmp_path, tensors), load(tmp_path, tensors, np.float16), load(tmp_path, changed)]
    whole, half, other = (detector.detect([scene(0)], 0)[0].features for detector in detectors)
    assert np.abs(half - whole).max() < 0.05 < np.abs(other - whole).max()
    assert detectors[0].classes == ("helmet", "vest")


@pytest.mark.parametrize(
    ("config", "tensors", "message"),
    [
        ({"dilation": True}, {}, "dilation = True is not supported"),
        ({"encoder_attention_heads": 4}, {}, "encoder_attention_heads = 4"),
        ({}, {"model.extra.weight": np.ones((2, 2)), "model.extra.bias": np.ones(2)}, "not the layers"),
        ({}, {f"{BACKBONE}.embedder.convolution.weight": np.ones((2, 3, 7, 7))}, "not the layers"),
    ],
)
def test_another_architecture_is_refused(config, tensors, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, small_detr((1, 1, 1, 1)) | tensors, **config)


def test_a_loaded_detector_outlasts_a_change_to_its_file(tmp_path):
    detector = load(tmp_path, small_detr((1, 1, 1, 1)))
    before = jax.tree.map(np.array, detector.params)
    path = tmp_path / "model.safetensors"
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    jax.tree.map(np.testing.assert_array_equal, detector.params, before)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_bfloat16_convolution_equals_the_float32_one(stride):
    rng = np.random.default_rng(0)
    values, kernel = (rng.integers(-4, 5, shape).astype(np.float32) for shape in ((2, 7, 10, 3), (3, 3, 3, 5)))
    exact, rounded = (
        _Conv(5, 3, stride).apply({"params": {"kernel": kernel.astype(dtype), "bias": np.ones(5)}}, values)
        for dtype in (np.float32, jax.numpy.bfloat16)
    )
    np.testing.assert_array_equal(rounded, exact)
