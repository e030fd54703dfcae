"""The one training loop, its checkpoints, and the folder that a run lives in."""
