"""The peers' side of network_speed.py. Prints the seconds from a picture to each network's output, as JSON."""

import json
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import DetrForObjectDetection, OwlViTForObjectDetection, SiglipVisionModel

torch.set_grad_enabled(False)
path, engine, precision, repeats, cache, sizes = sys.argv[1:]
picture = Image.open(path).convert("RGB")
sizes = json.loads(sizes)


class Network(torch.nn.Module):
    """A pretrained model, with a function from it and its pixels to the tensors that are wanted."""

    def __init__(self, kind, name, outputs):
        super().__init__()
        repository, revision, self.size = sizes[name]
        self.model = kind.from_pretrained(repository, revision=revision, cache_dir=cache).eval()
        self.outputs = outputs

    def forward(self, pixels):
        return self.outputs(self.model, pixels)


def detr_boxes(model, pixels):
    output = model(pixel_values=pixels)
    return output.logits, output.pred_boxes


def owlvit_boxes(model, pixels):
    """Without the text tower, whose vectors jaxvrd keeps too."""
    features = model.image_embedder(pixels)[0]
    tokens = features.flatten(1, 2)
    query = torch.ones(1, 1, 512, dtype=pixels.dtype)
    return model.box_predictor(tokens, features), *model.class_predictor(tokens, query)


def siglip_vector(model, pixels):
    return model(pixel_values=pixels).pooler_output


def pixels_for(network):
    resized = torch.from_numpy(np.array(picture.resize(network.size[::-1], Image.Resampling.BICUBIC)))
    return (resized / 127.5 - 1).permute(2, 0, 1)[None]


def with_pytorch(network):
    dtype = getattr(torch, precision)
    network = network.to(dtype)
    return lambda pixels: network(pixels.to(dtype))


def with_openvino(network):
    """Reads an ONNX file, since OpenVINO's converter sends telemetry."""
    import openvino

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "network.onnx")
        torch.onnx.export(network.eval(), (pixels_for(network),), file, dynamo=False)
        hint = {"float32": "f32", "bfloat16": "bf16"}[precision]
        compiled = openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": hint})
    return lambda pixels: compiled(pixels.numpy())


def seconds(network):
    run = {"PyTorch": with_pytorch, "OpenVINO": with_openvino}[engine](network)
    return min(timeit.repeat(lambda: run(pixels_for(network)), number=1, repeat=int(repeats)))


networks = {
    "DETR": Network(DetrForObjectDetection, "DETR", detr_boxes),
    "OWL-ViT": Network(OwlViTForObjectDetection, "OWL-ViT", owlvit_boxes),
    "SigLIP": Network(SiglipVisionModel, "SigLIP", siglip_vector),
}
print(json.dumps({name: seconds(network) for name, network in networks.items()}))
