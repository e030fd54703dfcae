"""Ground truth and scores for studies of association. Nothing here needs a model or a prepared dataset."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import jax
import numpy as np

from jaxvrd.association.paths import Paths
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, VideoAnnotation, VideoRelations, Vocabulary
from jaxvrd.datasets.splits import part_of
from jaxvrd.formats.files import PathLike, visible_files
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.segments import read_segments
from jaxvrd.formats.vidvrd import read_annotation
from jaxvrd.metrics import match_video
from jaxvrd.metrics.matching import MISSED
from jaxvrd.tasks.evaluation import Evaluation, evaluate_matches

Item = TypeVar("Item", Observations, VideoRelations)
_TRAINING_SPLITS = ("train", "training")  # the names of that split in ImageNet-VidVRD and in VidOR
_SUFFIXES = (".json", ".json.gz")


class Truth(Mapping[str, VideoRelations]):
    """Each video's annotated relations, by id.

    Args:
        videos: their relations.
        trained: gives the training split's triplets [N, 3] in a vocabulary's ids, for the zero-shot scores.

    Example:
        >>> truth = read_truth(video_data)
        >>> len(truth), [len(half) for half in truth.halves()]
        (4, [2, 2])
    """

    def __init__(
        self, videos: Mapping[str, VideoRelations], trained: Callable[[Vocabulary], np.ndarray] | None = None
    ) -> None:
        self.vocabulary = Vocabulary.joined(dict.fromkeys(video.vocabulary for video in videos.values()))
        self._trained = trained
        self._videos: dict[str, VideoRelations] = {}
        for name, video in sorted(videos.items()):
            triplets = self.vocabulary.translate(video.triplets, video.vocabulary)
            self._videos[name] = replace(video, vocabulary=self.vocabulary, triplets=triplets)

    def __getitem__(self, name: str) -> VideoRelations:
        return self._videos[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._videos)

    def __len__(self) -> int:
        return len(self._videos)

    def training_triplets(self) -> np.ndarray | None:
        return self._trained(self.vocabulary) if self._trained else None

    def only(self, names: Iterable[str]) -> "Truth":
        """Some of the videos. Unlike a plain dict of them, it still gives zero-shot scores."""
        return Truth({name: self[name] for name in names}, self._trained)

    def halves(self) -> list["Truth"]:
        """Two fixed halves, for cross-fitting. The clips of one source video stay together."""
        return [self.only(name for name in self if part_of(name, 2) == half) for half in (0, 1)]


@dataclass
class _TrainingSplit:
    """Reads the training split's triplets, but only when a zero-shot score needs them."""

    files: Sequence[Path]
    _triplets: dict[Vocabulary, np.ndarray] = field(default_factory=dict)

    def __call__(self, vocabulary: Vocabulary) -> np.ndarray:
        if vocabulary not in self._triplets:
            parts = [read_annotation(file).triplets(vocabulary) for file in self.files]
            self._triplets[vocabulary] = np.concatenate(parts)
        return self._triplets[vocabulary]


def read_truth(data: PathLike, split: str = "test") -> Truth:
    """A split's annotated relations. If the folder has a training split too, `score` gives zero-shot figures.

    Args:
        data: a dataset in the layout of ImageNet-VidVRD or VidOR.
        split: the name of one of its folders.

    Example:
        >>> read_truth(video_data, "test")["video00016"][0].predicate
        'left'
    """
    files = _annotation_files(data)
    in_split = _in_split(files, data, [split])
    present = ", ".join(sorted({file.relative_to(data).parts[0] for file in files if file.parent != Path(data)}))
    require(
        in_split,
        f"{data}: has no annotations in a folder named {split}. Its folders with some are: {present or 'none'}.",
    )
    training = _in_split(files, data, _TRAINING_SPLITS)
    return Truth(_read_relations(in_split, data), _TrainingSplit(training) if training else None)


def read_study(segments: PathLike, data: PathLike, split: str) -> tuple[dict[str, Observations], Truth]:
    """A split's observations and ground truth. A split with no folder, such as a holdout, is the file's videos."""
    videos = read_segments(segments, split if str(segments).lower().endswith(".npz") else None)
    files = _annotation_files(data)
    truth = Truth(_read_relations(_in_split(files, data, [split]) or annotations_of(videos, data), data))
    _check_names(segments, videos, truth)
    return videos, truth


def annotations_of(videos: Container[str], data: PathLike) -> list[Path]:
    """The files of a dataset that are named after these videos."""
    return [file for file in _annotation_files(data) if file.name.partition(".json")[0] in videos]


def score(
    relations: Mapping[str, VideoRelations], truth: Mapping[str, VideoRelations], diagnose: bool = False
) -> Evaluation:
    """Scores relations by the benchmark's rules. The result has `metrics` and `per_video`, and `compare` takes it.

    Args:
        relations: by video id, as `associate` gives them. A video of the ground truth that is not here scores 0.
        truth: from `read_truth`.
        diagnose: also find why each relation was missed, as `diagnosis`.

    Example:
        >>> truth = read_truth(video_data)
        >>> scores = score(truth, truth)
        >>> scores.metrics["detection/mAP"], scores.per_video["video00016"]["tagging/P@1"]
        (100.0, 100.0)
    """
    truth = truth if isinstance(truth, Truth) else Truth(truth)
    require(truth, "The ground truth has no videos.")
    found, counts = _check_names("The relations", relations, truth)
    matches = {
        name: match_video(wanted, wanted[:0] if given is None else given, diagnose)
        for (name, wanted), given in zip(truth.items(), found, strict=True)
    }
    return evaluate_matches(matches, truth.vocabulary, truth.training_triplets(), counts)


def path_hits(video: Observations, paths: Paths, truth: VideoRelations) -> np.ndarray:
    """[S, O], like `paths.score`: true at the root of each path that the benchmark counts as a hit.

    Args:
        video: the observations that were associated.
        paths: their paths.
        truth: that video's annotated relations.

    Example:
        >>> paths = mha_paths(observations.segments, MHAConfig())
        >>> int(path_hits(observations, paths, to_relations(observations, paths, top=1)).sum())
        1
    """
    paths = jax.device_get(paths)
    roots, relations = paths.ranked(video, 0)
    ranks = match_video(truth, relations).ranks
    hits = np.zeros(paths.score.shape, bool)
    hits.flat[roots[ranks[ranks != MISSED]]] = True
    return hits


def annotated_relations(annotations: Sequence[VideoAnnotation]) -> dict[str, VideoRelations]:
    """Each video's annotated relations by id, all in one vocabulary."""
    labels = (Vocabulary(tuple(track.label for track in video.tracks), video.predicates) for video in annotations)
    vocabulary = Vocabulary.joined(labels)
    return {video.name: video.relations(vocabulary) for video in annotations}


def _annotation_files(data: PathLike) -> list[Path]:
    require(Path(data).is_dir(), f"{data}: no such folder. Name the folder that holds the dataset, unpacked.")
    return visible_files(Path(data), _SUFFIXES)


def _in_split(files: Sequence[Path], data: PathLike, names: Sequence[str]) -> list[Path]:
    return [file for file in files if set(names) & set(file.relative_to(data).parts[:-1])]


def _read_relations(files: Sequence[Path], data: PathLike) -> dict[str, VideoRelations]:
    videos = annotated_relations([read_annotation(file) for file in files])
    require(any(map(len, videos.values())), f"{data}: has no relations for that split. Check the folder and the split.")
    require(len(videos) == len(files), f"{data}: two annotations of that split have one video_id. Remove one.")
    return videos


def _check_names(source: object, videos: Mapping[str, Item], truth: Truth) -> tuple[list[Item | None], dict[str, int]]:
    """Each annotated video's entry, and counts of the ids and labels that match nothing."""
    found, counts = check_ids(source, videos, list(truth), "videos")
    labels = Vocabulary.joined(dict.fromkeys(video.vocabulary for video in videos.values()))
    return found, counts | check_labels(source, labels, truth.vocabulary)
