"""PyTorch's side of vision_parity.py: the original VGG-16 and DETR, with DETR's own preprocessing."""

import sys

import numpy as np
import timm
import torch
import torchvision
from PIL import Image
from transformers import AutoImageProcessor, DetrForObjectDetection

torch.set_grad_enabled(False)
output, *paths = sys.argv[1:]
pictures, arrays = [Image.open(path).convert("RGB") for path in paths], {}

vgg = timm.create_model("vgg16.tv_in1k", pretrained=True).features[:-1].eval()
for index, picture in enumerate(pictures):
    pixels = torchvision.transforms.functional.to_tensor(picture)
    features = vgg(
        torchvision.transforms.functional.normalize(pixels, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))[None]
    )
    box = torch.tensor([[0, 30.0, 20, picture.width - 50, picture.height - 90]])
    arrays[f"vgg{index}"] = features[0].permute(1, 2, 0).numpy()
    arrays[f"region{index}"] = torchvision.ops.roi_align(features, box, 7, 1 / 16, 2, aligned=True).mean((2, 3)).numpy()

processor = AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
mean, deviation = (torch.tensor(values)[:, None, None] for values in (processor.image_mean, processor.image_std))
portrait = max(pictures, key=lambda picture: picture.height / picture.width)
for index, batch in enumerate([*([picture] for picture in pictures), [pictures[0], portrait]]):
    inputs = processor(images=batch, return_tensors="pt")
    result, mask = detr(**inputs), inputs["pixel_mask"]
    arrays[f"pixels{index}"] = (255 * (inputs["pixel_values"] * deviation + mean)).permute(0, 2, 3, 1).numpy()
    arrays[f"sizes{index}"] = torch.stack([mask[:, :, 0].sum(1), mask[:, 0].sum(1)], 1).int().numpy()
    arrays[f"logits{index}"], arrays[f"boxes{index}"] = result.logits.numpy(), result.pred_boxes.numpy()
    arrays[f"memory{index}"] = result.encoder_last_hidden_state.numpy()

np.savez(output, **arrays)
