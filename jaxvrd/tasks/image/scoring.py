"""Scores image relations against a split's annotations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxvrd.datasets.images import ImageDataset, open_images
from jaxvrd.datasets.splits import HOLDOUT
from jaxvrd.errors import require
from jaxvrd.formats.predictions import read_image_predictions
from jaxvrd.metrics import image_ranks, image_recalls, recall_by_predicate
from jaxvrd.metrics.images import CUTS
from jaxvrd.records import ImageAnnotation
from jaxvrd.records.vocabulary import triplet_codes
from jaxvrd.tasks.contract import Evaluation, Request
from jaxvrd.tasks.matching import check_ids, check_labels

Ranks = dict[str, np.ndarray]  # task: for each ground-truth row, the rank of the prediction that finds it


def joined(ranks: Iterable[Ranks]) -> Ranks:
    parts = defaultdict(list)
    for image in ranks:
        for task, rows in image.items():
            parts[task].append(rows)
    return {task: np.concatenate(rows) for task, rows in parts.items()}


@dataclass(frozen=True)
class Benchmark:
    dataset: ImageDataset
    split: str

    @property
    def images(self) -> Sequence[ImageAnnotation]:
        return self.dataset.split(self.split)

    def _triplets(self) -> np.ndarray:
        return np.concatenate([image.triplets for image in self.images])

    def unseen(self) -> np.ndarray | None:
        if "train" not in self.dataset.splits:
            return None
        return ~np.isin(triplet_codes(self._triplets()), triplet_codes(self.dataset.training_triplets()))

    def metrics(self, ranks: Ranks) -> dict[str, float]:
        predicates, unseen = self._triplets()[:, 1], self.unseen()
        return {
            key: value
            for task, rows in ranks.items()
            for key, value in image_recalls(task, rows, predicates, unseen).items()
        }

    def by_predicate(self, ranks: np.ndarray) -> dict[str, tuple[float, int]]:
        predicates, names = self._triplets()[:, 1], self.dataset.vocabulary.predicates
        recalls = recall_by_predicate(ranks < CUTS[0], predicates)
        return {names[index]: (recall, int((predicates == index).sum())) for index, recall in recalls.items()}

    def protocol(self) -> dict[str, Any]:
        unseen = self.unseen()
        zero_shot = "absent: there is no training split" if unseen is None else int(unseen.sum())
        return {
            "split": self.split,
            "images": len(self.images),
            "rows": len(self._triplets()),
            "zero_shot_rows": zero_shot,
        }


def score_file(path: str, dataset_name: str, request: Request) -> Evaluation:
    """Scores anyone's predictions, as they stand."""
    predictions = read_image_predictions(path)
    dataset = open_images(dataset_name, request.data)
    dataset = dataset.with_holdout(0) if request.split == HOLDOUT else dataset
    benchmark = Benchmark(dataset, request.split or "test")
    require(benchmark.protocol()["rows"], f"The {benchmark.split} split has no relations to score against.")
    found, counts = check_ids(path, predictions, [image.name for image in benchmark.images], "images")
    counts |= check_labels(path, next(iter(predictions.values())).vocabulary, dataset.vocabulary)

    def ranks() -> Iterator[Ranks]:
        for image, predicted in zip(benchmark.images, found, strict=True):
            truth = image.relations(dataset.vocabulary)
            predicted = truth[:0] if predicted is None else predicted
            yield {"phrase": image_ranks(truth, predicted, phrase=True), "relationship": image_ranks(truth, predicted)}

    return Evaluation(
        benchmark.metrics(joined(ranks())), {"dataset": dataset_name, **benchmark.protocol(), "boxes": path, **counts}
    )
