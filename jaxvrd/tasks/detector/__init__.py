"""Faster R-CNN, trained on the objects of an image dataset's relations."""
