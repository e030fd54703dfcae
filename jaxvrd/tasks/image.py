"""Trains and evaluates an image relation model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxvrd.core import hosts, limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log, tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, ImageAnnotation
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.joint import JOINT_SPLITS
from jaxvrd.datasets.named import image_dataset
from jaxvrd.datasets.pairs import MultiLabelTable, PairTable, UnionTable
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.files import PathLike, digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import check_ids
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.classes import ClassTable, class_table
from jaxvrd.metrics.causes import Errors
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import HEAD, MAPPING, WORDS
from jaxvrd.relations.image.loss import HeadLoss, MappingLoss, MultiLabelLoss
from jaxvrd.relations.layout import mirror_map
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.image_data import ImageDataTask
from jaxvrd.tasks.image_results import IMAGES_PER_ROUND, Example, ImageBenchmark, ImageResult, Matches
from jaxvrd.tasks.knowledge import build_knowledge, word_embedding
from jaxvrd.tasks.retraining import plan_retraining
from jaxvrd.tasks.scoring import average_precisions, score_images
from jaxvrd.tasks.task import NO_PIXELS, EvalOptions, Plan
from jaxvrd.training.stage import Stage, adam, last_stage
from jaxvrd.vision.cache import cached, on_disk
from jaxvrd.vision.load import as_encoder
from jaxvrd.vision.protocols import RegionEncoder


class ImageTask(ImageDataTask[ImageConfig]):
    def open_dataset(self) -> ImageDataset:
        config = self.config
        return image_dataset(
            config.dataset, self.data, config.generated, objects=config.objects, predicates=config.predicates
        )

    @property
    def benchmark_settings(self) -> dict[str, Any]:
        """The benchmarks measure recall, so low-score boxes are kept."""
        return {"confidence": 0.05, "least_confidence": 0, "nms": 1, "objects": limits.BOXES.most}

    def plan(self) -> Plan:
        config, dataset = self.config, self.dataset
        require(
            config.dataset != "examples" and not config.photographs and not config.zero_shot,
            "Only a scene model learns from examples or photographs. Add --set init=ready or model.name=scene_head.",
        )
        require(
            len(dataset.training_triplets()),
            f"{dataset.folder}: the training split has no relations. Boxes alone can teach only the ready model's "
            "detector: train without --config.",
        )
        encoder = as_encoder(config.appearance, config.weights)
        table_type = UnionTable if config.model.SEES_UNION else PairTable
        features = None
        fingerprints = {}
        if encoder:
            features, fingerprints["appearance"] = self._training_features(encoder, table_type.regions)
        if config.init:
            plan = plan_retraining(config, dataset, features)
            return replace(plan, fingerprints=plan.fingerprints | fingerprints)
        pairs = table_type(dataset.split("train"), len(dataset.vocabulary.predicates), features)
        stages, ontology, graph = build_knowledge(
            config, dataset.vocabulary, dataset.training_triplets(), dataset.senses
        )
        stages += self._stages(pairs, features, class_table(ontology))
        layouts, classes = pairs.layouts()
        metadata = Metadata(dataset.vocabulary, ontology, layouts, scopes=dataset.scopes, layout_classes=classes)
        if encoder and features is not None:
            metadata = replace(metadata, appearance_width=features.shape[1], encoder=encoder.fingerprint)
        fixed = {}
        if config.model.NEEDS_WORDS:
            fixed[WORDS] = word_embedding(config, dataset.vocabulary)._asdict()
            fingerprints["word vectors"] = digest(*fixed[WORDS].values())
        return Plan(stages, metadata, {"annotations": dataset.fingerprint(), "graph": graph, **fingerprints}, fixed)

    def _stages(self, pairs: PairTable, features: np.ndarray | None, table: ClassTable) -> list[Stage]:
        """The stages after TransE: the mapping if there is a graph, and the head if the model has one."""
        config, vocabulary = self.config, self.dataset.vocabulary
        model = config.model.clone(vocabulary=vocabulary)
        stages = []

        def stage(name: str, loss: MappingLoss | HeadLoss, examples: PairTable, negatives: float) -> Stage:
            init = partial(loss.init, batch=examples.load(examples.rows[:1]))
            sample = partial(examples.sample, negatives=negatives, pasted=config.pasted)
            return replace(last_stage(name, config, examples, init, loss), sample=sample)

        if config.knowledge.graph != "none" and not model.SEES_UNION:
            mapping = stage(MAPPING, MappingLoss(config, model, table), pairs, 0)
            if model.HAS_HEAD:
                mapping = replace(
                    mapping,
                    steps=config.mapping.steps,
                    batch_size=config.mapping.batch_size,
                    optimizer=adam(config.mapping.learning_rate),
                    averaging=0,
                )
            stages.append(mapping)
        if model.HAS_HEAD:
            mirrored = mirror_map(vocabulary.predicates, pairs.rows[:, 1], pairs.rightwards())
            loss = (MultiLabelLoss if config.multi_label else HeadLoss)(config, model, table, mirrored)
            examples = MultiLabelTable(self.dataset, features) if config.multi_label else pairs
            stages.append(stage(HEAD, loss, examples, config.negatives))
        return stages

    def _training_features(
        self, encoder: RegionEncoder, regions: Callable[[ImageAnnotation], np.ndarray]
    ) -> tuple[np.ndarray, str]:
        """The features [regions, D] of the training split, and the fingerprint of what they came from."""
        sources = self.sources("train", bool(encoder.fingerprint), NO_PIXELS)
        images = self.dataset.split("train")
        examples = [(source, boxes) for source, boxes in zip(sources, map(regions, images), strict=True) if len(boxes)]

        def extract(share: Sequence[tuple[ImageSource, np.ndarray]]) -> list[np.ndarray]:
            return cached(encoder).regions([source for source, _ in share], [boxes for _, boxes in share])

        rounds = batched(examples, IMAGES_PER_ROUND * jax.process_count())
        found = (features for batch in rounds for features in hosts.map_shares(extract, batch))
        features = on_disk(tracked(found, "features", len(examples)))
        if encoder.fingerprint:
            return features, digest(encoder.fingerprint, [source.fingerprint for source in sources])
        return features, file_digest(str(self.config.appearance))

    def evaluated_pictures(self, split: str, detector: RelationDetector, options: EvalOptions) -> list[ImageSource]:
        encoder = detector.predictor.features.encoder
        return self.sources(split, bool(options.detector or (encoder and encoder.fingerprint)))

    def evaluate(self, model: TrainedModel[ImageConfig], options: EvalOptions) -> Evaluation:
        require(not options.save_segments, "--save-segments is for video models. Use --save.")
        split = self.reported_split(options.split)
        detector, protocol = self.relation_detector(model, options)
        images = self.dataset.split(split)
        sources = self.evaluated_pictures(split, detector, options)
        given: Sequence[Detections | None] = [None] * len(images)
        if options.detections:
            given, counts = self._read_detections(options.detections, images, detector)
            protocol |= counts

        # A retrained model also knows predicates that this dataset never judged. They would crowd out the dataset's.
        is_retrained = bool(self.config.init) and options.preset == "benchmark"
        annotated_only = is_retrained or self.has_other_names(model)
        if annotated_only:
            protocol["predicates"] = "the dataset's"
        detected = bool(options.detections or options.detector)
        benchmark = ImageBenchmark(detector, self.dataset, detected, options.diagnose, annotated_only)

        def score(share: Sequence[Example]) -> list[ImageResult]:
            return list(tracked(benchmark.results(share), "evaluating", len(share)))

        results = hosts.map_shares(score, list(zip(images, sources, given, strict=True)))
        if path := options.save:
            relations = {image.name: result.relations for image, result in zip(images, results, strict=True)}
            hosts.by_leader(lambda: write_predictions(path, relations))
        evaluation = self._summarise(results, split, self.seen_in_training(model), benchmark.names_objects)
        evaluation.protocol.update(protocol | self._overlap_with_training(model, split))
        return evaluation

    def _read_detections(
        self, path: PathLike, images: Sequence[ImageAnnotation], detector: RelationDetector
    ) -> tuple[list[Detections], dict[str, int]]:
        """Reads each image's boxes from a file, and counts the ids and labels that match nothing."""
        found, counts = check_ids(path, read_image_detections(path), [image.name for image in images], "images")
        scenes = [NO_DETECTIONS if scene is None else scene for scene in found]
        labels = {label for scene in scenes for label in scene.labels}
        return scenes, counts | self.check_classes(path, labels, detector)

    def _summarise(
        self, results: Sequence[ImageResult], split: str, trained: np.ndarray | None, names_objects: bool
    ) -> Evaluation:
        """Combines the images' results into the scores of the model and of the frequency baseline."""

        def scores(matches: Sequence[Matches], errors: Sequence[Errors] = ()) -> Evaluation:
            ranks, verdicts = zip(*matches, strict=True)
            evaluation = score_images(self.dataset, split, ranks, trained, {"dataset": self.config.dataset}, errors)
            evaluation.metrics.update(average_precisions(self.dataset, verdicts))
            return evaluation

        errors = [result.errors for result in results if result.errors]
        evaluation = scores([result.matches for result in results], errors)
        if names_objects:
            is_correct = np.concatenate([result.correct_classes for result in results])
            evaluation.metrics["object/accuracy"] = 100 * float(is_correct.mean())
        if baseline := [result.baseline for result in results if result.baseline]:
            evaluation.baselines["frequency baseline"] = scores(baseline).metrics
        return evaluation

    def _overlap_with_training(self, model: TrainedModel[ImageConfig], split: str) -> dict[str, Any]:
        """Warns if the model was trained on this split, as the ready model was on V-COCO's and HICO-DET's tests."""
        is_joint = model.config.dataset == "joint" or model.config.init == "ready"
        if not (is_joint and split in JOINT_SPLITS.get(self.config.dataset, ())):
            return {}
        log.warning(
            f"This model learned from the {split} split of {self.config.dataset}, so these are no test figures."
        )
        return {"split_was_trained_on": True}
