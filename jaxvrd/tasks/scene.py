"""Trains and evaluates a scene model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.arrays import capacity
from jaxvrd.core.errors import require
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.labelling import Labelled, Labelling
from jaxvrd.datasets.pairs import typical_layouts
from jaxvrd.datasets.photographs import open_photographs, with_photographs
from jaxvrd.datasets.scenes import MAX_OBJECTS, PAIRS, PREDICATES, SceneTable
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.datasets.zero_shot import open_zero_shot
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import photograph_id
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.model_classes import ClassResolver
from jaxvrd.knowledge.names import usual_class
from jaxvrd.relations.calibration import CALIBRATION
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.layout import mirror_map
from jaxvrd.relations.scene.batches import Capacity
from jaxvrd.relations.scene.inputs import SCENE, NameTable
from jaxvrd.relations.scene.loss import SceneLoss
from jaxvrd.relations.scene.names import PERSON, SceneNames, class_names, usual_classes
from jaxvrd.relations.scene.sentences import PLAIN_SENTENCES, relation_sentence
from jaxvrd.relations.scopes import ScopeTable
from jaxvrd.tasks.dataset_names import NamedTriplets, named_triplets
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.example_scores import score_examples
from jaxvrd.tasks.image import ImageTask
from jaxvrd.tasks.knowledge import build_knowledge
from jaxvrd.tasks.scene_calibration import fit_calibration
from jaxvrd.tasks.scene_data import SceneMaker, cached_detector
from jaxvrd.tasks.task import EvalOptions, Plan
from jaxvrd.training.stage import Stage, last_stage
from jaxvrd.vision.cache import CachedPatches
from jaxvrd.vision.lessons import UNTAUGHT, Taught
from jaxvrd.vision.load import as_patch_encoder
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.patches import PatchEncoder
from jaxvrd.vision.queries import class_sentence

_CALIBRATION_PARTS = 7  # one picture in this many fits the calibration, and is not trained on
_MIN_ROWS_FOR_SENTENCE = 5  # a triplet with this many training rows gets a sentence, however unlikely it sounds


class TrainingScenes(NamedTuple):
    """A dataset as a scene model is trained on it."""

    examples: list[Labelled]
    names: NameTable
    pictured: set[str]  # the images that have a picture
    detected: set[str]  # those of them in which the detector's boxes were labelled


class SceneTask(ImageTask):
    """Trains a scene model from scratch."""

    def __init__(self, config: ImageConfig, data: str | None) -> None:
        super().__init__(config, data)
        self.pictures = cache(lambda split: self.dataset.pictures(split))

    def open_dataset(self) -> ImageDataset:
        parts = [open_photographs(self._data_folder / name) for name in self.config.photographs]
        dataset = super().open_dataset()
        return with_photographs(dataset, parts) if parts else dataset

    def zero_shot_sets(self) -> list[ImageDataset]:
        return [open_zero_shot(self._data_folder, name) for name in self.config.zero_shot]

    def training_triplets(self) -> NamedTriplets:
        others = [named_triplets(part.training_triplets(), part.vocabulary) for part in self.zero_shot_sets()]
        return [*super().training_triplets(), *chain.from_iterable(others)]

    @property
    def _data_folder(self) -> Path:
        require(self.data, "The settings photographs and zero_shot name folders in --data. Give it, or empty them.")
        return Path(str(self.data))

    def finish(self, model: TrainedModel[ImageConfig]) -> TrainedModel[ImageConfig]:
        model = self._without_overfitted_weights(model)
        if not self._held_out.detected:
            return model
        calibration = fit_calibration(model, self._held_out.names, self._held_out.examples)
        return replace(model, params=model.params | {CALIBRATION: calibration._asdict()})

    def _without_overfitted_weights(self, model: TrainedModel[ImageConfig]) -> TrainedModel[ImageConfig]:
        """Removes the pixel weights of predicates with few pictures, because those weights overfit."""
        dataset = self.dataset
        predicates = len(model.metadata.vocabulary.predicates)
        sources = [image.source for image in dataset.split("train") if image.name in self._held_out.pictured]
        scopes = ScopeTable.of(dataset.scopes, np.arange(len(dataset.vocabulary.objects)), predicates)
        rare = scopes.predicates[sources].sum(0) < self.config.least_pictures
        params = self.config.model.without_pixel_weights(model.params[SCENE], rare)
        return replace(model, params=model.params | {SCENE: params})

    def evaluate(self, model: TrainedModel[ImageConfig], options: EvalOptions) -> Evaluation:
        if self.config.dataset != "examples":
            return super().evaluate(model, options)
        return score_examples(model, self.dataset, self.reported_split(options.split), options)

    def evaluated_pictures(self, split: str, detector: RelationDetector, options: EvalOptions) -> list[ImageSource]:
        if options.detector:
            return self.sources(split, True)
        return self.pictures(split) if detector.predictor.features.patch_encoder else self.sources(split, False)

    def plan(self) -> Plan:
        config = self.config
        require(not self.dataset.clips, "Clips can only teach a model that is trained already. Add --set init=ready.")
        dataset = _extended(self.dataset, self.zero_shot_sets())
        metadata, graph = self._metadata(dataset)
        pictures, encoder = self._pictures(dataset, config.appearance)
        if encoder:
            metadata = replace(metadata, encoder=encoder.fingerprint, patch_grid=_patch_grid(encoder))
            if encoder.sentences([]) is not None:
                metadata = replace(metadata, sentences=_sentences(metadata, self.dataset, config.weights))
        scenes = self._scenes(dataset, metadata, pictures, encoder)
        examples, held_out = _split_for_calibration(scenes)
        self._held_out = scenes._replace(examples=held_out)

        boxes, classes, predicates = _related_pairs(examples)
        metadata = _with_layouts(metadata, boxes, classes)
        rightwards = np.sign(boxes[:, 0, ::2].sum(1) - boxes[:, 1, ::2].sum(1))
        mirrored = mirror_map(dataset.vocabulary.predicates, predicates, rightwards) if config.mirror else None
        table = SceneTable(examples, self._capacity(metadata, examples, PREDICATES), mirrored)
        loss = SceneLoss(config, config.model.clone(vocabulary=metadata.vocabulary), scenes.names)
        init = partial(loss.init, batch=table.load(np.zeros((1, 2), int)))
        return Plan([self._stage(table, init, loss)], metadata, {"graph": graph, **fingerprints_of(dataset, pictures)})

    def _metadata(self, extended: ImageDataset) -> tuple[Metadata, str]:
        """Builds the model's vocabulary, ontology and scopes. Also returns the graph's fingerprint."""
        dataset = self.dataset
        # The zero-shot sets' predicates are reported by default, but are in no scope and so count as untrained.
        vocabulary = replace(dataset.vocabulary, predicates=extended.vocabulary.predicates)
        scopes = extended.scopes[: len(dataset.scopes) or 1]
        _, ontology, graph = build_knowledge(self.config, vocabulary, dataset.training_triplets(), dataset.senses)
        return Metadata(vocabulary, ontology, scopes=scopes), graph

    def _pictures(self, dataset: ImageDataset, appearance: Any) -> tuple[list[ImageSource], PatchEncoder | None]:
        """The training split's pictures, and the encoder if there is any picture for it to see."""
        encoder = as_patch_encoder(appearance, self.config.weights)
        if encoder is None and dataset.files is None:
            return [ImageSource(None, image.name) for image in dataset.split("train")], None
        pictures = self.pictures("train") if dataset is self.dataset else dataset.pictures("train")
        if encoder and any(picture.has_pixels for picture in pictures):
            return pictures, CachedPatches(encoder)
        return pictures, None

    def _scenes(
        self,
        dataset: ImageDataset,
        metadata: Metadata,
        pictures: Sequence[ImageSource],
        encoder: PatchEncoder | None,
        taught: Taught = UNTAUGHT,
    ) -> TrainingScenes:
        """Runs the networks on the training pictures, and labels the pairs."""
        config = self.config
        names = SceneNames(metadata, metadata.vocabulary.predicates, config.weights, encoder)
        table, words = _name_table(metadata, names, dataset.vocabulary.objects, config.weights)
        labelling = Labelling(dataset, np.asarray(table.animate), all_predicates=bool(config.init))
        find = cached_detector(config.weights, taught)
        maker = SceneMaker(dataset, labelling, names, words, encoder, config.model.READS_PATCHES, find)
        examples = maker(pictures, config.pasted)
        require(
            any((example.labels > 0).any() for example in examples),
            "The training split has no relation between two objects that were annotated or found. Check --data.",
        )
        with_pictures = zip(dataset.split("train"), pictures, strict=True)
        pictured = [image for image, picture in with_pictures if picture.has_pixels]
        detected = {image.name for image in pictured if maker.detects(image)}
        return TrainingScenes(examples, table, {image.name for image in pictured}, detected)

    def _capacity(self, metadata: Metadata, examples: Sequence[Labelled], predicates: int) -> Capacity:
        objects = min(capacity(max(len(example.scene.boxes) for example in examples), 10), MAX_OBJECTS)
        predicates = min(predicates, len(metadata.vocabulary.predicates))
        return Capacity(objects, PAIRS, predicates, metadata.patch_grid, self.config.model.READS_PATCHES)

    def _stage(self, table: SceneTable, init: Any, loss: SceneLoss) -> Stage:
        """Makes the training stage. The setting `batch_size` counts pairs, and a stage counts scenes."""
        stage = last_stage(SCENE, self.config, table, init, loss)
        return replace(stage, batch_size=max(self.config.batch_size // PAIRS, 2))


def _extended(dataset: ImageDataset, zero_shot: Sequence[ImageDataset]) -> ImageDataset:
    """Adds the zero-shot sets to a dataset, and the everyday classes if the detector will look for them."""
    if zero_shot:
        dataset = with_photographs(dataset, zero_shot)
    if not dataset.all_boxes:
        return dataset
    known = set(map(usual_class, dataset.vocabulary.objects))
    others = tuple(name for name in everyday_classes() if usual_class(name) not in known)
    return replace(dataset, vocabulary=replace(dataset.vocabulary, objects=dataset.vocabulary.objects + others))


def _name_table(
    metadata: Metadata, names: SceneNames, objects: Sequence[str], weights: str
) -> tuple[NameTable, list[str]]:
    """The table of these classes, and the word for each."""
    classes = ClassResolver(metadata.vocabulary, metadata.ontology, name_vectors(weights)).resolve(objects)
    rows = classes.number(objects)
    return names.table(classes, rows), class_names(classes, rows)


def _patch_grid(encoder: PatchEncoder) -> list[int]:
    grid = np.shape(encoder.patches([np.zeros((224, 224, 3), np.uint8)]))[1:]
    require(len(grid) == 3, f"An encoder's patches must be [B, rows, columns, D]. For one image they are {grid}.")
    return list(grid)


def _split_for_calibration(scenes: TrainingScenes) -> tuple[list[Labelled], list[Labelled]]:
    """Splits the examples into those for training and those for calibration."""
    held = {
        name for name in scenes.detected if stable_hash(f"calibration {photograph_id(name)}") % _CALIBRATION_PARTS == 0
    }
    training = [example for example in scenes.examples if example.name not in held]
    return training, [example for example in scenes.examples if example.name in held]


def _with_layouts(metadata: Metadata, boxes: np.ndarray, classes: np.ndarray) -> Metadata:
    """Adds a sample of the related pairs whose classes the model knows. Retraining rehearses these."""
    known = (classes < len(metadata.vocabulary.objects)).all(1)
    layouts, rows = typical_layouts(boxes[known])
    return replace(metadata, layouts=layouts, layout_classes=classes[known][rows].tolist())


def _sentences(metadata: Metadata, dataset: ImageDataset, weights: str) -> list[str]:
    """Lists the model's sentences: a person alone, each everyday thing, and likely actions with it."""
    predicates = metadata.vocabulary.predicates
    names = SceneNames(metadata, predicates, weights, None)
    classes = sorted(usual_classes(metadata))
    likely = [relation_sentence(predicates[q], classes[c]) for c, q in np.argwhere(names.likely(classes))]
    trained = trained_sentences(metadata, dataset, weights)
    return list(dict.fromkeys([*PLAIN_SENTENCES, *map(class_sentence, classes), *likely, *trained]))


def trained_sentences(metadata: Metadata, dataset: ImageDataset, weights: str) -> list[str]:
    """The sentences of what people often do in the training split."""
    predicates = metadata.vocabulary.predicates
    names = SceneNames(metadata, predicates, weights, None)
    _, words = _name_table(metadata, names, metadata.vocabulary.objects, weights)
    triplets, counts = np.unique(dataset.training_triplets(), axis=0, return_counts=True)
    frequent = triplets[counts >= _MIN_ROWS_FOR_SENTENCE]
    return [relation_sentence(predicates[p], words[o]) for s, p, o in frequent if words[s] == PERSON]


def _related_pairs(examples: Sequence[Labelled]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes [n, 2, 4], the classes [n, 2] and the predicate [n] of every relation that may hold."""
    parts = []
    for _, scene, labels, _ in examples:
        rows, columns = np.nonzero(labels > 0)
        parts.append((scene.boxes[scene.pairs[rows]], scene.labels[scene.pairs[rows]], scene.predicates[columns]))
    boxes, classes, predicates = map(np.concatenate, zip(*parts, strict=True))
    return boxes, classes, predicates


def fingerprints_of(dataset: ImageDataset, pictures: Sequence[ImageSource]) -> dict[str, str]:
    """Fingerprints the annotations and pictures, so that a resumed run can tell if they changed."""
    contents = [picture.fingerprint for picture in pictures if picture.has_pixels]
    return {"annotations": dataset.fingerprint(), "pictures": digest(contents)}
