"""Writes the outputs of PyTorch's DETR, OWL-ViT and SigLIP that tests/vision/test_parity.py compares with.

    python benchmarks/torch_side/stored_outputs.py tests/stored/parity/people.jpg tests/stored/parity/outputs.npz

It needs torch and transformers.
"""

import sys

import numpy as np
import torch
from PIL import Image
from transformers import AutoProcessor, DetrForObjectDetection, OwlViTForObjectDetection, SiglipModel

torch.set_grad_enabled(False)
image = np.asarray(Image.open(sys.argv[1]).convert("RGB").resize((160, 96)))
texts = ["person", "Hard hat", "a man's café-table, no. 42", "a very long name " * 20]
arrays = {"image": image, "texts": np.array(texts)}


def stretched(side):
    """By Pillow, as the models' own processors did. Those on torchvision differ by a grey level."""
    return Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC)


repository = "google/owlvit-base-patch32"
inputs = AutoProcessor.from_pretrained(repository)(
    text=[texts], images=stretched(768), truncation=True, return_tensors="pt"
)
result = OwlViTForObjectDetection.from_pretrained(repository).eval()(**inputs)
arrays |= {"owlvit_logits": result.logits[0], "owlvit_boxes": result.pred_boxes[0]}

repository = "google/siglip-base-patch16-224"
inputs = AutoProcessor.from_pretrained(repository)(
    text=texts, images=stretched(224), padding="max_length", truncation=True, return_tensors="pt"
)
result = SiglipModel.from_pretrained(repository).eval()(**inputs)
arrays |= {"siglip_image": result.image_embeds, "siglip_texts": result.text_embeds}

pixels = (image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
result = detr(pixel_values=torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
arrays |= {"detr_logits": result.logits[0, :20], "detr_boxes": result.pred_boxes[0]}
np.savez_compressed(sys.argv[2], **{name: np.asarray(value) for name, value in arrays.items()})
