"""The pretrained networks against PyTorch's outputs, which benchmarks/torch_side/stored_outputs.py wrote."""

import jax
import numpy as np

from jaxvrd.core.arrays import pad_to
from jaxvrd.vision.detr.model import Detr
from jaxvrd.vision.detr.weights import load_detr
from jaxvrd.vision.owlvit import weights as owlvit
from jaxvrd.vision.siglip import weights as siglip
from tests.helpers import ROOT

STORED = np.load(ROOT / "tests/stored/parity/outputs.npz")
IMAGE, TEXTS = STORED["image"], STORED["texts"].tolist()


def test_owlvit(weights):
    boxes, vectors, offsets = (field[0] for field in owlvit.load_owlvit(weights)([IMAGE]))
    np.testing.assert_allclose(boxes, STORED["owlvit_boxes"], atol=5e-4)
    logits = vectors @ owlvit.load_owlvit_text(weights)(TEXTS).T + offsets[:, None]
    np.testing.assert_allclose(logits, STORED["owlvit_logits"], atol=5e-3)


def test_siglip(weights):
    (vectors,) = siglip.SiglipEncoder(weights).regions([IMAGE], [np.array([[0, 0, 159, 95]])])
    np.testing.assert_allclose(vectors, STORED["siglip_image"], atol=1e-5)
    np.testing.assert_allclose(siglip.load_siglip_text(weights)(TEXTS), STORED["siglip_texts"], atol=1e-5)


def test_detr_on_a_larger_canvas(weights):
    variables, canvas = {"params": load_detr(weights).params}, pad_to(IMAGE[None], (1, 128, 192))
    output = Detr(isolated=True).apply(variables, canvas, np.array([IMAGE.shape[:2]]))
    np.testing.assert_allclose(output.logits[0, :20], STORED["detr_logits"], atol=5e-3)
    np.testing.assert_allclose(output.boxes[0], STORED["detr_boxes"], atol=5e-4)


def test_the_shipped_vectors_are_the_towers_own(weights):
    for shipped, tower, text in (
        (owlvit.name_vectors(weights), owlvit.load_owlvit_text, "kettle"),
        (siglip.sentence_vectors(weights), siglip.load_siglip_text, "a photo of a person riding a horse."),
    ):
        assert not shipped.unknown([text])
        np.testing.assert_allclose(shipped([text]), tower(weights)([text]), atol=1e-3)


def test_bfloat16_products_stay_close(weights, monkeypatch):
    monkeypatch.setenv("JAXVRD_PRECISION", "bfloat16")
    (vectors,) = siglip.SiglipEncoder(weights).regions([IMAGE], [np.array([[0, 0, 159, 95]])])
    assert vectors.dtype == np.float32
    assert 1e-5 < np.abs(vectors - STORED["siglip_image"]).max() < 5e-3
    boxes = owlvit.load_owlvit(weights)([IMAGE]).boxes[0]
    assert 1e-5 < np.abs(boxes - STORED["owlvit_boxes"]).mean() < 2e-3


def test_detr_in_bfloat16_stays_close_and_keeps_float32_where_its_features_are_used(weights, monkeypatch):
    monkeypatch.setenv("JAXVRD_PRECISION", "bfloat16")
    assert {leaf.dtype.name for leaf in jax.tree.leaves(load_detr(weights).params)} == {"float32"}
    variables = {"params": load_detr(weights, describes=False).params}
    output = Detr(isolated=True).apply(variables, pad_to(IMAGE[None], (1, 128, 192)), np.array([IMAGE.shape[:2]]))
    assert 1e-4 < np.abs(output.boxes[0] - STORED["detr_boxes"]).mean() < 1e-2
