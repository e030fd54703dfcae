"""The base of the tasks that use an image dataset."""

from typing import TypeVar

from jaxvrd.core.config import Config
from jaxvrd.core.records import Vocabulary
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.named import image_dataset
from jaxvrd.formats.images import ImageSource
from jaxvrd.tasks.dataset_names import NamedTriplets, named_triplets
from jaxvrd.tasks.task import SplitAbsent, Task

ConfigT = TypeVar("ConfigT", bound=Config)


class ImageDataTask(Task[ConfigT]):
    """Opens an image dataset and finds its image files."""

    def __init__(self, config: ConfigT, data: str | None) -> None:
        super().__init__(config, data)
        dataset = self.open_dataset()
        self.dataset = dataset.with_holdout(config.fold) if config.holdout else dataset
        self._sources: dict[str, list[ImageSource]] = {}

    def open_dataset(self) -> ImageDataset:
        return image_dataset(self.config.dataset, self.data, self.config.generated)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.dataset.vocabulary

    def training_triplets(self) -> NamedTriplets:
        has_split = "train" in self.dataset.splits
        return named_triplets(self.dataset.training_triplets(), self.vocabulary) if has_split else []

    def reported_split(self, asked: str | None) -> str:
        split = self.split_name(asked, "test")
        if not any(len(image.triplets) for image in self.dataset.splits.get(split, ())):
            raise SplitAbsent(self.dataset.folder, split, self.dataset.splits)
        return split

    def sources(self, split: str, pixels: bool, advice: str = "Add or repair them.") -> list[ImageSource]:
        """A split's images. Their files are looked for only if `pixels` is true."""
        if not pixels:
            return [ImageSource(None, image.name) for image in self.dataset.split(split)]
        if split not in self._sources:
            # Check the test pictures too, so that a missing one is reported before training starts.
            reported = {self.split_name(None, "test")} & self.dataset.splits.keys() if split == "train" else set()
            self._sources |= self.dataset.sources([split, *reported], advice)
        return self._sources[split]
