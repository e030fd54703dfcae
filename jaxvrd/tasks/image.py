"""Trains and evaluates an image relation model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from jaxvrd.core import hosts, limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.config import Config
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, Vocabulary
from jaxvrd.datasets.named import image_dataset
from jaxvrd.datasets.pairs import MultiLabelTable, PairTable, union_boxes
from jaxvrd.datasets.photographs import open_photographs, without_photographs
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.classes import class_table
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import HEAD, MAPPING, WORDS
from jaxvrd.relations.image.loss import HeadLoss, MappingLoss, MultiLabelLoss
from jaxvrd.relations.layout import mirror_map
from jaxvrd.tasks.correction import as_detected, with_correction
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.image_results import IMAGES_A_ROUND, Example, ImageBenchmark, ImageResult
from jaxvrd.tasks.knowledge import build_knowledge, word_embedding
from jaxvrd.tasks.retraining import plan_retraining
from jaxvrd.tasks.scoring import score_images
from jaxvrd.tasks.task import NO_PIXELS, EvalOptions, Plan, SplitAbsent, Task
from jaxvrd.training.stage import Stage, adam, last_optimizer
from jaxvrd.vision.cache import cached, on_disk
from jaxvrd.vision.load import as_encoder
from jaxvrd.vision.protocols import RegionEncoder

ConfigT = TypeVar("ConfigT", bound=Config)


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
        pairs = PairTable(dataset.split("train"), len(dataset.vocabulary.predicates), features, config.model.SEES_UNION)
        stages, ontology, graph = build_knowledge(
            config, dataset.vocabulary, dataset.training_triplets(), dataset.senses
        )
        model, table = config.model.clone(vocabulary=dataset.vocabulary), class_table(ontology)

        def stage(name: str, loss: MappingLoss | HeadLoss, pairs: PairTable, negatives: float) -> Stage:
            own, sample = config.mapping, partial(pairs.sample, negatives=negatives, pasted=config.pasted)
            init = partial(loss.init, batch=pairs.load(pairs.rows[:1]))
            return Stage(name, own.steps, own.batch_size, sample, pairs.load, init, loss, adam(own.learning_rate))

        if stages and not model.SEES_UNION:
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
        fixed = {WORDS: word_embedding(config, dataset.vocabulary)._asdict()} if model.NEEDS_WORDS else {}
        fingerprints |= {"word vectors": digest(*fixed[WORDS].values())} if fixed else {}
        return Plan(stages, metadata, {"annotations": dataset.fingerprint(), "graph": graph, **fingerprints}, fixed)

    def finish(self, model: TrainedModel[ImageConfig]) -> TrainedModel[ImageConfig]:
        complete = [own for own in self.photographs if own.boxes]
        if not complete:
            return model
        photographs = complete[0].load()
        photographs += as_detected(photographs, RelationDetector(model))
        return with_correction(model, photographs, self.dataset.actions())

    def _training_features(self, encoder: RegionEncoder) -> tuple[np.ndarray, dict[str, str]]:
        """The features [regions, D] of the training split, and the fingerprint of what they came from."""
        sources, images = self.sources("train", bool(encoder.fingerprint), NO_PIXELS), self.dataset.split("train")
        regions = map(union_boxes, images) if self.config.model.SEES_UNION else (image.boxes for image in images)
        examples = [(source, boxes) for source, boxes in zip(sources, regions, strict=True) if len(boxes)]

        def extract(share: Sequence[tuple[ImageSource, np.ndarray]]) -> list[np.ndarray]:
            return cached(encoder).regions([source for source, _ in share], [boxes for _, boxes in share])

        rounds = batched(examples, IMAGES_A_ROUND * jax.process_count())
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

        # A retrained model also knows predicates that this dataset never judged, which would crowd out the dataset's.
        annotated_only = bool(self.config.init) and options.preset == "benchmark"
        protocol |= {"predicates": "the dataset's"} if annotated_only else {}
        detected = bool(options.detections or options.detector)
        benchmark = ImageBenchmark(detector, dataset, detected, options.diagnose, annotated_only)

        def score(share: Sequence[Example]) -> list[ImageResult]:
            return list(tracked(benchmark.results(share), "evaluating", len(share)))

        results = hosts.map_shares(score, list(zip(images, sources, given, strict=True)))
        if path := options.save:
            relations = {image.name: result.relations for image, result in zip(images, results, strict=True)}
            hosts.by_leader(lambda: write_predictions(path, relations))
        ranks, errors = [own.ranks for own in results], [own.errors for own in results if own.errors]
        evaluation = score_images(dataset, split, ranks, {"dataset": self.config.dataset}, errors)
        evaluation.protocol.update(protocol)
        if benchmark.names_objects:
            evaluation.metrics["object/accuracy"] = 100 * float(np.concatenate([own.named for own in results]).mean())
        if "train" in dataset.splits:
            baseline = score_images(dataset, split, [result.baseline for result in results], {})
            evaluation.baselines["frequency baseline"] = baseline.metrics
        return evaluation
