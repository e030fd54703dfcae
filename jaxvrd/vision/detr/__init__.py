"""DETR with a ResNet: the model and its weights."""
