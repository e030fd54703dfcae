"""DETR with ResNet-50: the model and its weights."""
