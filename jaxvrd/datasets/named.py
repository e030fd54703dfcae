"""Opens an image dataset by name."""

from collections.abc import Callable
from functools import partial

from jaxvrd.datasets.example_folders import open_examples
from jaxvrd.datasets.images import ImageDataset, open_images
from jaxvrd.datasets.joint import open_joint
from jaxvrd.datasets.scene_graphs import open_scene_graphs
from jaxvrd.datasets.user_datasets import open_coco, open_label_studio
from jaxvrd.formats.files import PathLike

_WITHOUT_BUILDER: dict[str, Callable[[PathLike | None], ImageDataset]] = {
    "joint": open_joint,
    "label_studio": open_label_studio,
    "coco": open_coco,
    "vg150": partial(open_scene_graphs, "vg150"),
    "psg": partial(open_scene_graphs, "psg"),
    "examples": open_examples,
}


def image_dataset(name: str, data: PathLike | None, generated: int = 0, **sizes: int) -> ImageDataset:
    """The arguments are those of `open_images`."""
    return _WITHOUT_BUILDER[name](data) if name in _WITHOUT_BUILDER else open_images(name, data, generated, **sizes)
