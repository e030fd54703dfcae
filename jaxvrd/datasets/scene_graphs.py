"""VG150 and PSG's boxes, in the COCO form that Maelic/SGG-Benchmark publishes."""

import os

from jaxvrd.core.errors import require
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.sources import locate
from jaxvrd.datasets.user_datasets import open_coco
from jaxvrd.formats.files import PathLike


def open_scene_graphs(name: str, data: PathLike | None) -> ImageDataset:
    """Opens a folder with train, val and test, each with an _annotations.coco.json."""
    require(
        data or os.environ.get("JAXVRD_DATA"),
        f"{name} is not downloaded by jaxvrd. Fetch it with SGG-Benchmark's tools/download_from_hub.py, and give its "
        "folder as --data.",
    )
    return open_coco(locate(name, data))
