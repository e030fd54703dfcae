"""Trains and evaluates an image relation model."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxvrd.core import hosts, limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.config import Config
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, ImageAnnotation, ImageRelations, Labeller, Vocabulary
from jaxvrd.datasets.named import image_dataset
from jaxvrd.datasets.pairs import MultiLabelTable, PairTable
from jaxvrd.datasets.photographs import open_photographs, without_photographs
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.classes import class_table
from jaxvrd.metrics.images import CUTS, image_ranks
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import HEAD, MAPPING
from jaxvrd.relations.image.loss import HeadLoss, MappingLoss, MultiLabelLoss
from jaxvrd.relations.image.ranking import FrequencyBaseline, PairScores
from jaxvrd.relations.layout import mirror_map
from jaxvrd.tasks.correction import as_detected, with_correction
from jaxvrd.tasks.knowledge import build_knowledge
from jaxvrd.tasks.retraining import plan_retraining
from jaxvrd.tasks.scoring import Ranks, score_images
from jaxvrd.tasks.task import NO_PIXELS, EvalOptions, Evaluation, Plan, SplitAbsent, Task
from jaxvrd.training.stage import Stage, adam, last_optimizer
from jaxvrd.vision.cache import cached, on_disk
from jaxvrd.vision.load import as_encoder
from jaxvrd.vision.protocols import RegionEncoder

ConfigT = TypeVar("ConfigT", bound=Config)
_IMAGES_A_ROUND = 64


class ImageDataTask(Task[ConfigT]):
    """What relation models and detectors on an image dataset share."""

    def __init__(
        self, config: ConfigT, data: str | None, left_out: Collection[str] = (), **vocabulary_sizes: int
    ) -> None:
        super().__init__(config, data)
        dataset = image_dataset(config.dataset, data, config.generated, **vocabulary_sizes)
        dataset = without_photographs(dataset, left_out)
        self.dataset = dataset.with_holdout(config.fold) if config.holdout else dataset
        self._sources: dict[str, list[ImageSource]] = {}

    def reported_split(self, asked: str | None) -> str:
        split = self.split_name(asked, "test")
        if not any(len(image.rows) for image in self.dataset.splits.get(split, ())):
            raise SplitAbsent(self.dataset.folder, split, self.dataset.splits)
        return split

    def sources(self, split: str, pixels: bool, advice: str = "Add or repair them.") -> list[ImageSource]:
        """A split's images. Their files are looked for only if `pixels` are wanted, and before training all at once."""
        if not pixels:
            return [ImageSource(None, image.name) for image in self.dataset.split(split)]
        if split not in self._sources:
            reported = {self.split_name(None, "test")} & self.dataset.splits.keys() if split == "train" else set()
            self._sources |= self.dataset.sources([split, *reported], advice)
        return self._sources[split]


class ImageResult(NamedTuple):
    ranks: Ranks
    baseline: Ranks  # the frequency baseline's; empty without a training split
    relations: ImageRelations  # of the detected objects if there are any, else of the annotated pairs
    named: np.ndarray  # for each end of each row, whether the model gives it its annotated class


class ImageTask(ImageDataTask[ImageConfig]):
    def __init__(self, config: ImageConfig, data: str | None) -> None:
        require(data or not config.photographs, "The photographs are folders in --data. Give it, or --set photographs=")
        self.photographs = [open_photographs(Path(str(data), name)) for name in config.photographs]
        require(
            sum(bool(own.boxes) for own in self.photographs) < 2, "Join the folders that have a boxes.json into one."
        )
        left_out = [name for own in self.photographs for name in own.names]
        super().__init__(config, data, left_out, objects=config.objects, predicates=config.predicates)

    @property
    def benchmark(self) -> dict[str, Any]:
        """Recall counts every box, however weak."""
        return {"confidence": 0.05, "least_confidence": 0, "nms": 1, "objects": limits.BOXES.most}

    def plan(self) -> Plan:
        config, dataset = self.config, self.dataset
        encoder = as_encoder(config.appearance, config.weights)
        features, fingerprints = self._training_features(encoder) if encoder else (None, {})
        if config.init:
            plan = plan_retraining(config, dataset, features)
            return replace(plan, fingerprints=plan.fingerprints | fingerprints)
        pairs = PairTable(dataset.split("train"), len(dataset.vocabulary.predicates), features)
        stages, ontology, graph = build_knowledge(
            config, dataset.vocabulary, dataset.training_triplets(), dataset.senses
        )
        model, table = config.model.clone(vocabulary=dataset.vocabulary), class_table(ontology)

        def stage(name: str, loss: MappingLoss | HeadLoss, pairs: PairTable, negatives: float) -> Stage:
            own, sample = config.mapping, partial(pairs.sample, negatives=negatives, pasted=config.pasted)
            init = partial(loss.init, batch=pairs.load(pairs.rows[:1]))
            return Stage(name, own.steps, own.batch_size, sample, pairs.load, init, loss, adam(own.learning_rate))

        if stages:
            stages.append(stage(MAPPING, MappingLoss(config, model, table), pairs, 0))
        if model.HAS_HEAD:
            mirrored = mirror_map(dataset.vocabulary.predicates, pairs.rows[:, 1], pairs.rightwards())
            loss = (MultiLabelLoss if config.multi_label else HeadLoss)(config, model, table, mirrored)
            examples = MultiLabelTable(dataset, features) if config.multi_label else pairs
            stages.append(stage(HEAD, loss, examples, config.negatives))
        last: dict[str, Any] = {name: getattr(config, name) for name in ("steps", "batch_size", "averaging")}
        stages[-1] = replace(stages[-1], **last, optimizer=last_optimizer(config))
        layouts, classes = pairs.layouts()
        metadata = Metadata(dataset.vocabulary, ontology, layouts, scopes=dataset.scopes, layout_classes=classes)
        if encoder and features is not None:
            metadata = replace(metadata, appearance_width=features.shape[1], encoder=encoder.fingerprint)
        return Plan(stages, metadata, {"annotations": dataset.fingerprint(), "graph": graph, **fingerprints})

    def finish(self, model: TrainedModel[ImageConfig]) -> TrainedModel[ImageConfig]:
        complete = [own for own in self.photographs if own.boxes]
        if not complete:
            return model
        photographs = complete[0].load()
        photographs += as_detected(photographs, RelationDetector(model))
        return with_correction(model, photographs, self.dataset.actions())

    def _training_features(self, encoder: RegionEncoder) -> tuple[np.ndarray, dict[str, str]]:
        """The features [objects, D] of the training split, and the fingerprint of what they came from."""
        sources, images = self.sources("train", bool(encoder.fingerprint), NO_PIXELS), self.dataset.split("train")
        examples = [(source, image.boxes) for source, image in zip(sources, images, strict=True) if len(image.boxes)]

        def extract(share: Sequence[tuple[ImageSource, np.ndarray]]) -> list[np.ndarray]:
            return cached(encoder).regions([source for source, _ in share], [boxes for _, boxes in share])

        rounds = batched(examples, _IMAGES_A_ROUND * jax.process_count())
        found = (features for some in rounds for features in hosts.map_shares(extract, some))
        features = on_disk(tracked(found, "features", len(examples)))
        if encoder.fingerprint:
            return features, {"appearance": digest(encoder.fingerprint, [source.fingerprint for source in sources])}
        return features, {"appearance": file_digest(str(self.config.appearance))}

    def evaluate(self, model: TrainedModel[ImageConfig], options: EvalOptions) -> Evaluation:
        require(not options.save_segments, "--save-segments is for video models. Use --save.")
        detector, protocol = self.relation_detector(model, options)
        dataset, split = self.dataset, self.reported_split(options.split)
        images, encoder = dataset.split(split), detector.perception.encoder
        sources = self.sources(split, bool(options.detector or (encoder and encoder.fingerprint)))
        given: list[Detections | None] = [None] * len(images)
        if options.detections:
            entries = read_image_detections(options.detections)
            found, counts = check_ids(options.detections, entries, [image.name for image in images], "images")
            given = [Detections([], []) if scene is None else scene for scene in found]
            labels = Vocabulary(tuple(sorted({label for scene in found if scene for label in scene.labels})), ())
            labels = detector.predictor.classes.in_terms_of(labels, dataset.vocabulary.objects)
            protocol |= counts | check_labels(options.detections, labels, dataset.vocabulary)

        def score(share: Sequence[Any]) -> list[ImageResult]:
            results = self.results(detector, share, bool(options.detections or options.detector))
            return list(tracked(results, "evaluating", len(share)))

        results = hosts.map_shares(score, list(zip(images, sources, given, strict=True)))
        if path := options.save:
            relations = {image.name: result.relations for image, result in zip(images, results, strict=True)}
            hosts.by_leader(lambda: write_predictions(path, relations))
        evaluation = score_images(
            dataset, split, [result.ranks for result in results], {"dataset": self.config.dataset}
        )
        evaluation.protocol.update(protocol)
        if model.config.model.NAMES_OBJECTS and encoder:
            evaluation.metrics["object/accuracy"] = 100 * float(np.concatenate([own.named for own in results]).mean())
        if "train" in dataset.splits:
            baseline = score_images(dataset, split, [result.baseline for result in results], {})
            evaluation.baselines["frequency baseline"] = baseline.metrics
        return evaluation

    def results(
        self,
        detector: RelationDetector,
        examples: Sequence[tuple[ImageAnnotation, ImageSource, Detections | None]],
        detected: bool,
    ) -> Iterator[ImageResult]:
        """Predicts on each image's annotated pairs and, if `detected`, on the objects given or found in it."""
        truth = self.dataset.vocabulary
        baseline = (
            FrequencyBaseline(truth, self.dataset.training_triplets()) if "train" in self.dataset.splits else None
        )

        def renamed(scores: PairScores) -> PairScores:
            return replace(scores, vocabulary=detector.predictor.classes.in_terms_of(scores.vocabulary, truth.objects))

        def by_frequency(scores: PairScores, baseline: FrequencyBaseline) -> PairScores:
            labels = detector.predictor.classes.in_terms_of(Vocabulary(scores.objects.labels, ()), truth.objects)
            return baseline(scores, labels.objects)

        for batch in batched(examples, _IMAGES_A_ROUND):
            images, sources, given = zip(*batch, strict=True)
            annotated = [image.detections(truth) for image in images]
            scored = [detector.score_pairs(sources, annotated, [image.pairs for image in images])]
            scored += [detector.score_pairs(sources, given)] if detected else []
            for image, known, *found in zip(images, *(map(renamed, part) for part in scored), strict=True):
                classes = Labeller(known.vocabulary.objects).number(known.objects.labels)[known.pairs]
                named = (known.classes == classes).ravel()
                tasks = [replace(known, classes=classes, related=np.ones(len(classes))), *found]
                wanted = image.relations(truth)
                ranks, best = _ranks(wanted, *tasks)
                plain = _ranks(wanted, *(by_frequency(own, baseline) for own in tasks))[0] if baseline else {}
                usual = detector.config.per_pair in (None, 1) and detector.config.top == max(CUTS)
                yield ImageResult(ranks, plain, best if usual else detector.rank(tasks[-1]), named)


def _ranks(truth: ImageRelations, known: PairScores, found: PairScores | None = None) -> tuple[Ranks, ImageRelations]:
    """The ranks of every task, and the relations at k=1.

    At k=1 every annotated row puts forward a predicate, as in Lu's code; at k=all each distinct pair does.
    """
    distinct = known.take(np.sort(np.unique(known.pairs, axis=0, return_index=True)[1]))
    best = {"k=1": known.best(1, max(CUTS)), "k=all": distinct.best(0, max(CUTS))}
    ranks = {f"predicate/{k}": image_ranks(truth, relations) for k, relations in best.items()}
    if found:
        best = {"k=1": found.best(1, max(CUTS)), "k=all": found.best(0, max(CUTS))}
        for task in ("phrase", "relationship"):
            ranks |= {f"{task}/{k}": image_ranks(truth, relations, task == "phrase") for k, relations in best.items()}
    return ranks, best["k=1"]
