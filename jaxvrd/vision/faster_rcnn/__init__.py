"""Faster R-CNN: the model, the settings of its training, and a trained one as a detector."""
