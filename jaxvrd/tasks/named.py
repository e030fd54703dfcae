"""The one place where the name of a task becomes a task."""

from typing import Any

from jaxvrd.tasks.detector import DetectorTask
from jaxvrd.tasks.image import ImageTask
from jaxvrd.tasks.scene import SceneTask
from jaxvrd.tasks.task import Task
from jaxvrd.tasks.video import VideoTask

TASKS: dict[str, type[Task[Any]]] = {
    "image": ImageTask,
    "scene": SceneTask,
    "video": VideoTask,
    "detector": DetectorTask,
}
