"""PyTorch's side of network_speed.py. Prints the seconds from a picture to each network's output, as JSON."""

import json
import sys
import timeit

import numpy as np
import torch
from PIL import Image
from transformers import DetrForObjectDetection, OwlViTForObjectDetection, SiglipVisionModel

torch.set_grad_enabled(False)
path, precision, repeats, cache, sizes = sys.argv[1:]
picture, dtype, sizes = Image.open(path).convert("RGB"), getattr(torch, precision), json.loads(sizes)


def load(kind, name):
    repository, revision, _ = sizes[name]
    return kind.from_pretrained(repository, revision=revision, cache_dir=cache).eval().to(dtype)


def owlvit_boxes(model):
    """Without the text tower, whose vectors jaxvrd keeps too."""

    def run(pixel_values):
        features = model.image_embedder(pixel_values)[0]
        tokens = features.flatten(1, 2)
        return model.box_predictor(tokens, features), model.class_predictor(tokens, torch.ones(1, 1, 512, dtype=dtype))

    return run


def seconds(network, size):
    def run():
        pixels = torch.from_numpy(np.array(picture.resize(size[::-1], Image.Resampling.BICUBIC)))
        return network(pixel_values=(pixels / 127.5 - 1).permute(2, 0, 1)[None].to(dtype))

    return min(timeit.repeat(run, number=1, repeat=int(repeats)))


networks = {
    "DETR": load(DetrForObjectDetection, "DETR"),
    "OWL-ViT": owlvit_boxes(load(OwlViTForObjectDetection, "OWL-ViT")),
    "SigLIP": load(SiglipVisionModel, "SigLIP"),
}
print(json.dumps({name: seconds(network, sizes[name][2]) for name, network in networks.items()}))
