"""An image dataset's annotations, read from its TFDS builder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.console import log, tracked
from jaxvrd.core.errors import require
from jaxvrd.core.outputs import require_not_output
from jaxvrd.core.records import Detections, ImageAnnotation, Scope, Vocabulary
from jaxvrd.datasets.builders import HicoDet, Vcoco, VisualGenome, Vrd
from jaxvrd.datasets.examples import decode_image
from jaxvrd.datasets.generated_scenes import generate_scenes
from jaxvrd.datasets.sources import announce_generated
from jaxvrd.datasets.splits import HOLDOUT, held_out, require_split
from jaxvrd.formats.files import PathLike, digest
from jaxvrd.formats.images import ImageSource, find_images, matching_images, report_media, unreadable

_BUILDERS = {"vcoco": Vcoco, "hico": HicoDet}


@dataclass(frozen=True, eq=False)
class ImageDataset:
    """The annotations of each split, and where the pictures are."""

    folder: Path
    vocabulary: Vocabulary
    splits: Mapping[str, Sequence[ImageAnnotation]]  # each sorted by name
    senses: Mapping[str, str] = field(default_factory=dict)  # class: synset, where the dataset says
    generate: Callable[[bool], Path] | None = None  # generated scenes are drawn only once their pixels are wanted
    scopes: Sequence[Scope] = ()  # indexed by an image's `source`; empty if every image judges every predicate
    exhaustive: bool = True  # false if its annotators only corrected what a model offered
    files: Mapping[str, Path] | None = None  # by name, the images that have a picture; None if they must be looked for
    all_boxes: Mapping[str, Detections] = field(default_factory=dict)  # by name, where unrelated objects are boxed too
    copies: Mapping[str, Path] = field(default_factory=dict)  # by name, the files that the annotators were shown
    clips: Mapping[str, Path] = field(default_factory=dict)  # by name, the examples that are videos
    rare_triplets: np.ndarray | None = None  # [n, 3], if it is scored by HICO-DET's rules

    def split(self, name: str) -> Sequence[ImageAnnotation]:
        require_split(name, self.splits, self.folder)
        return self.splits[name]

    def training_triplets(self) -> np.ndarray:
        return np.concatenate([np.zeros((0, 3), np.int32), *(image.triplets for image in self.split("train"))])

    def without_clips(self) -> "ImageDataset":
        splits = {
            name: [image for image in images if image.name not in self.clips] for name, images in self.splits.items()
        }
        return replace(self, splits=splits, clips={})

    def with_holdout(self, fold: int) -> "ImageDataset":
        parts: dict[str, list[ImageAnnotation]] = {"train": [], HOLDOUT: []}
        for image in self.split("train"):
            parts[HOLDOUT if held_out(image.name, fold) else "train"].append(image)
        require(all(parts.values()), f"{self.folder}: too few training images to hold a tenth out. Try another fold.")
        return replace(self, splits={**self.splits, **parts})

    def sources(self, splits: Sequence[str], advice: str) -> dict[str, list[ImageSource]]:
        """The splits' image files. Every missing or unreadable one is reported at once, with the advice."""
        images = [
            ("train" if split == HOLDOUT else split, image.name) for split in splits for image in self.split(split)
        ]
        paths = find_images(self.generate(True) if self.generate else self.folder, images, advice)
        self._require_readable(paths, advice)
        sources = (ImageSource(path, name) for path, (_, name) in zip(paths, images, strict=True))
        return {split: [next(sources) for _ in self.splits[split]] for split in splits}

    def pictures(self, split: str) -> list[ImageSource]:
        """A split's pictures. One whose file is missing has no pixels."""
        names = [image.name for image in self.split(split)]
        files = self.picture_files(split)
        self._require_readable([files[name] for name in names if name in files], "Repair or remove them.")
        return [ImageSource(files.get(name), name) for name in names]

    def picture_files(self, split: str) -> Mapping[str, Path]:
        """Maps the name of each of a split's images to its file, if it has one."""
        if self.files is not None:
            return self.files
        names = [image.name for image in self.split(split)]
        wanted = [("train" if split == HOLDOUT else split, name) for name in names]
        matches = matching_images(self.generate(True) if self.generate else self.folder, wanted)
        files = {name: found[0] for name, found in zip(names, matches, strict=True) if len(found) == 1}
        files |= {name: self.copies[name] for name in names if name in self.copies}
        if missing := len(names) - len(files):
            log.info(
                f"{missing:,} of {len(names):,} pictures are not below {self.folder}, or are there twice. "
                "Only their classes and boxes are used, and they cannot teach the detector."
            )
        return files

    def _require_readable(self, paths: Sequence[Path], advice: str) -> None:
        for path in paths:
            require_not_output(path)
        faults = hosts.map_shares(lambda share: unreadable(tracked(share, "checking images", len(share))), paths)
        report_media(self.folder, faults, advice)

    def fingerprint(self) -> str:
        parts: list[object] = [self.vocabulary]
        for split in sorted(self.splits):
            for image in self.splits[split]:
                parts += [image.name, image.boxes, image.classes, image.rows, *image.refuted]
                if image.actions is not None:
                    parts.append(image.actions)
        return digest(*parts)


def open_images(
    name: str, data: PathLike | None, generated: int = 0, objects: int = 200, predicates: int = 100
) -> ImageDataset:
    """Opens a dataset, and prepares it if needed. `generated` counts scenes; the other sizes are Visual Genome's."""
    generate = partial(generate_scenes, generated, name == "generated_looks") if name.startswith("generated") else None

    def prepare() -> Vrd | VisualGenome:
        source = generate(False) if generate else data
        if name == "vg":
            return VisualGenome(source, objects=objects, predicates=predicates).prepare_quietly()
        return _BUILDERS.get(name, Vrd)(source).prepare_quietly()

    announce_generated(name, data)
    builder = hosts.leader_first(prepare)
    metadata = builder.info.metadata
    if metadata.get("left_out"):
        log.info(f"{metadata['left_out']:,} rows have a label outside the vocabulary and are left out.")
    splits = {
        str(split): sorted(map(decode_image, source.__getitems__(range(len(source)))), key=lambda image: image.name)
        for split, source in builder.as_data_source().items()
    }
    vocabulary = Vocabulary(tuple(metadata["objects"]), tuple(metadata["predicates"]))
    rare = vocabulary.number(metadata.get("rare", ())) if name == "hico" else None
    return ImageDataset(builder.source, vocabulary, splits, metadata.get("senses", {}), generate, rare_triplets=rare)
