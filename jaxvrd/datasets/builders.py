"""The TFDS builders. They need no TensorFlow:

    builder = Vrd("path/to/vrd")  # without a path, the annotations are downloaded
    builder.download_and_prepare()
    example = builder.as_data_source(split="train")[0]

`builder.info.metadata` holds the vocabulary under `objects` and `predicates`.
"""

import contextlib
import errno
import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow_datasets as tfds

from jaxvrd.core.arrays import NONE
from jaxvrd.core.cache import cache_folder, cache_lock
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import ImageAnnotation, Labeller, Vocabulary, label_key
from jaxvrd.datasets.examples import encode_image, encode_video
from jaxvrd.datasets.genome import prepare_genome, relabel
from jaxvrd.datasets.sources import locate
from jaxvrd.formats import vidvrd, vrd
from jaxvrd.formats.files import PACKAGE_DATA, PathLike, digest, file_digest, read_json, visible_files
from jaxvrd.formats.interactions import read_hico, read_rare_interactions, read_vcoco
from jaxvrd.formats.seals import build_once, clear_unless_whole
from jaxvrd.formats.visual_genome import read_relationships
from jaxvrd.knowledge.labels import clean_label, merge_spellings


def _table(dtype: Any, *columns: int) -> Any:
    return tfds.features.Tensor(shape=(None, *columns), dtype=dtype, encoding="bytes")


def _merge_names(names: Sequence[str], uses: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Cleans names and merges their spellings. Returns the new names, and each old name's id among them."""
    counts = np.bincount(uses.ravel(), minlength=len(names)).tolist()
    labeller = Labeller()
    ids = labeller.number(merge_spellings([clean_label(name) for name in names], counts))
    return tuple(labeller.names), ids


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look the dataset up on the network here."""


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Prepares a folder of annotations. The prepared folder's name has their fingerprint, so it is never stale."""

    VERSION = tfds.core.Version("1.1.0")
    KEY: ClassVar[str]

    def __init__(self, source: PathLike | None = None, *, data_dir: PathLike | None = None, **settings: int) -> None:
        self.source = locate(self.KEY, source)
        self.settings = settings
        files = [(file.relative_to(self.source).as_posix(), file_digest(file)) for file in self._files()]
        fingerprint = digest(files, settings, str(self.VERSION))
        self._root = Path(data_dir or cache_folder("datasets")) / f"{self.KEY}-{fingerprint}"
        with cache_lock(self._root):  # TFDS reads the prepared files in its constructor
            clear_unless_whole(self._root)
            super().__init__(data_dir=self._root, file_format="array_record")

    def download_and_prepare(self, **options: Any) -> None:
        options.setdefault("download_config", tfds.download.DownloadConfig(try_download_gcs=False))
        if not self.info.splits:
            build_once(self._root, lambda: self._prepare(options))
        if not self.info.splits:  # another process has prepared it meanwhile
            self.info.read_from_directory(self.data_dir)

    def _prepare(self, options: dict[str, Any]) -> None:
        try:
            super().download_and_prepare(**options)
        except RuntimeError as error:  # ArrayRecord raises this for every disk error
            for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
                if os.strerror(number) in str(error):
                    raise OSError(number, os.strerror(number), str(self._root)) from None
            raise

    def prepare_quietly(self) -> Self:
        tfds.disable_progress_bar()
        with contextlib.redirect_stdout(io.StringIO()):
            self.download_and_prepare()
        return self

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features.FeaturesDict({"name": tfds.features.Text(), **self._features()})
        return _OfflineInfo(builder=self, features=features, metadata=tfds.core.MetadataDict())

    def _generate_examples(self, examples: Iterable[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
        return ((example["name"], example) for example in examples)

    def _files(self) -> list[Path]:
        raise NotImplementedError

    def _features(self) -> dict[str, Any]:
        raise NotImplementedError


class _ImageBuilder(_Builder, skip_registration=True):  # type: ignore[call-arg]
    def _features(self) -> dict[str, Any]:
        return {"boxes": _table(np.float64, 4), "classes": _table(np.int32), "relations": _table(np.int32, 3)}

    def _generators(self, vocabulary: Vocabulary, splits: dict[str, list[ImageAnnotation]]) -> dict[str, Any]:
        self.info.metadata.update(objects=vocabulary.objects, predicates=vocabulary.predicates)
        return {name: self._generate_examples(map(encode_image, images)) for name, images in splits.items() if images}


class Vrd(_ImageBuilder):
    """VRD (Lu et al., 2016), or any data in its layout."""

    KEY = "vrd"

    def _files(self) -> list[Path]:
        splits = vrd.split_files(self.source)
        require(splits, f"{self.source}: holds no annotations_train.json or annotations_test.json. See docs/data.md.")
        return [*vrd.vocabulary_files(self.source), *splits.values()]

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        typed = vrd.read_vocabulary(self.source)
        splits = {name: vrd.read_annotations(path, typed) for name, path in vrd.split_files(self.source).items()}
        require(any(splits.values()), f"{self.source}: the annotation files list no image.")
        triplets = np.concatenate([np.zeros((0, 3), int), *(image.triplets for image in splits.get("train", ()))])
        objects, object_ids = _merge_names(typed.objects, triplets[:, ::2])
        predicates, predicate_ids = _merge_names(typed.predicates, triplets[:, 1])
        splits = {
            name: [relabel(image, object_ids, predicate_ids) for image in images] for name, images in splits.items()
        }
        return self._generators(Vocabulary(objects, predicates), splits)


class _InteractionBuilder(Vrd, skip_registration=True):  # type: ignore[call-arg]
    """Reads the published files or, in a folder that has none, a copy in VRD's layout."""

    FILES: ClassVar[dict[str, str]]  # by split

    def _read(self, path: Path) -> tuple[Vocabulary, list[ImageAnnotation]]:
        raise NotImplementedError

    def _published(self) -> dict[str, Path]:
        paths = ((split, self.source / f"{name}{end}") for split, name in self.FILES.items() for end in (".gz", ""))
        return {split: path for split, path in paths if path.is_file()}

    def _files(self) -> list[Path]:
        found = self._published() or vrd.split_files(self.source)
        require(found, f"{self.source}: holds no {' or '.join(self.FILES.values())}. See docs/data.md.")
        return [*self._published().values()] or super()._files()

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        if not self._published():
            return super()._split_generators(dl_manager)
        objects, predicates = Labeller(), Labeller()
        splits = {}
        for split, path in self._published().items():
            vocabulary, images = self._read(path)
            require(len({image.name for image in images}) == len(images) > 0, f"{path}: must list each image once.")
            # V-COCO's first class is a placeholder.
            classes = np.array([NONE if name == "background" else objects(name) for name in vocabulary.objects])
            splits[split] = [relabel(image, classes, predicates.number(vocabulary.predicates)) for image in images]
        return self._generators(Vocabulary(tuple(objects.names), tuple(predicates.names)), splits)


class Vcoco(_InteractionBuilder):
    """V-COCO (Gupta and Malik, 2015): the actions that have an object."""

    KEY = "vcoco"
    FILES: ClassVar = {"train": "instances_vcoco_trainval.json", "test": "instances_vcoco_test.json"}

    def _read(self, path: Path) -> tuple[Vocabulary, list[ImageAnnotation]]:
        return read_vcoco(path)


class HicoDet(_InteractionBuilder):
    """HICO-DET (Chao et al., 2018)."""

    KEY = "hico"
    VERSION = tfds.core.Version("1.2.0")
    FILES: ClassVar = {"train": "instances_train2015.json", "test": "instances_test2015.json"}

    def _read(self, path: Path) -> tuple[Vocabulary, list[ImageAnnotation]]:
        self.info.metadata.update(rare=read_rare_interactions(path))
        return read_hico(path)


class VisualGenome(_ImageBuilder):
    """Visual Genome 1.4 (Krishna et al., 2017), with its most frequent classes and predicates."""

    KEY = "vg"

    def __init__(
        self, source: PathLike | None = None, *, objects: int = 200, predicates: int = 100, **options: Any
    ) -> None:
        super().__init__(source, objects=objects, predicates=predicates, **options)

    def _files(self) -> list[Path]:
        found = [
            file
            for name in ("relationships.json", "*/relationships.json", "relationships.json.gz")
            for file in self.source.glob(name)
            if file.is_file()
        ]
        require(found, f"{self.source}: holds no relationships.json. Unpack it there.")
        return found[:1]

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        raw = read_relationships(self._files()[0])
        repeated, count = Counter(image.name for image in raw.images).most_common(1)[0]
        require(count == 1, f"{self._files()[0]}: image {repeated} is listed {count} times. Merge its entries.")
        genome = prepare_genome(raw, **self.settings)
        self.info.metadata.update(senses=genome.senses, left_out=genome.left_out)
        return self._generators(genome.vocabulary, genome.splits)


class _VideoBuilder(_Builder, skip_registration=True):  # type: ignore[call-arg]
    SPLITS: ClassVar[tuple[str, str]]  # for training and for reporting

    def _features(self) -> dict[str, Any]:
        return {
            "frame_count": np.int64,
            "width": np.int64,  # 0 if the annotation does not say
            "height": np.int64,
            "left_out": np.int64,  # relations whose subject or object has no box
            "tracks": _table(np.int32, 3),  # tid, class, number of boxes
            "frames": _table(np.int32),  # of every box, track after track
            "boxes": _table(np.float64, 4),
            "relations": _table(np.int32, 5),  # subject's track, predicate, object's track, begin, end
        }

    def _split_files(self) -> dict[str, list[Path]]:
        """Finds each split's files. Its folder may lie up to two levels down, as the archives unpack."""
        splits = {}
        for name in self.SPLITS:
            found = (path for depth in ("", "*/", "*/*/") for path in sorted(self.source.glob(depth + name)))
            folders = (path for path in found if not {"__MACOSX", "videos"} & {*path.relative_to(self.source).parts})
            splits[name] = next(filter(None, (visible_files(path, (".json", ".json.gz")) for path in folders)), [])
        return {name: files for name, files in splits.items() if files}

    def _files(self) -> list[Path]:
        files = [file for files in self._split_files().values() for file in files]
        require(
            files, f"{self.source}: holds no annotations in {self.SPLITS[0]}/ or {self.SPLITS[1]}/. See docs/data.md."
        )
        return files

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        official = read_json(PACKAGE_DATA / "video_classes.json")[self.KEY]
        objects, predicates = Labeller(official), Labeller()
        used: set[str] = set()

        def examples(split: str, files: list[Path]) -> Iterator[dict[str, Any]]:
            sources: dict[str, Path] = {}
            for file in tracked(files, f"preparing {split}", len(files)):
                video = vidvrd.read_annotation(file)
                first = sources.setdefault(video.name, file)
                require(first == file, f"{file}: has the video_id of {first}. Remove one.")
                used.update(label_key(track.label) for track in video.tracks)
                yield encode_video(video, objects, predicates)
            # Ids index `objects`. The classes are the official ones, unless the annotations have others.
            classes = official
            if len(objects.names) > len(official):
                classes = [name for name in objects.names if label_key(name) in used]
            self.info.metadata.update(objects=objects.names, predicates=predicates.names, classes=classes)

        return {split: self._generate_examples(examples(split, files)) for split, files in self._split_files().items()}


class ImagenetVidvrd(_VideoBuilder):
    """ImageNet-VidVRD (Shang et al., 2017), or any data in its layout."""

    KEY = "vidvrd"
    SPLITS = ("train", "test")


class Vidor(_VideoBuilder):
    """VidOR (Shang et al., 2019). Its test annotations are not public."""

    KEY = "vidor"
    SPLITS = ("training", "validation")
