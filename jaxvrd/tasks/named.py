"""The task for each kind of config."""

from collections.abc import Callable
from typing import Any

from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.tasks.detector import DetectorTask
from jaxvrd.tasks.image import ImageTask
from jaxvrd.tasks.scene import SceneTask
from jaxvrd.tasks.scene_teaching import TeachingTask
from jaxvrd.tasks.task import Task
from jaxvrd.tasks.video import VideoTask


def _scene_task(config: ImageConfig, data: str | None) -> SceneTask:
    return TeachingTask(config, data) if config.init else SceneTask(config, data)


TASKS: dict[str, Callable[[Any, str | None], Task[Any]]] = {
    "image": ImageTask,
    "scene": _scene_task,
    "video": VideoTask,
    "detector": DetectorTask,
}
