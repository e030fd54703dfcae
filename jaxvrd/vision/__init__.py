"""Backbones, detectors and region operations, as pure Flax modules and jitted functions on padded arrays.

Inside this package a box is continuous, as the detectors were trained: its width is x2 - x1.
"""
