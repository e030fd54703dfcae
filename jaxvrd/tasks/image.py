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
from jaxvrd.core.records import Detections, ImageAnnotation, Vocabulary
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.joint import JOINT_SPLITS
from jaxvrd.datasets.named import image_dataset
from jaxvrd.datasets.pairs import MultiLabelTable, PairTable, UnionTable
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import check_ids, check_labels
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
from jaxvrd.tasks.image_results import IMAGES_A_ROUND, Example, ImageBenchmark, ImageResult, Matches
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
    def benchmark(self) -> dict[str, Any]:
        """Recall counts every box, however weak."""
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
        features, fingerprints = self._training_features(encoder, table_type.regions) if encoder else (None, {})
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
        fixed = {WORDS: word_embedding(config, dataset.vocabulary)._asdict()} if config.model.NEEDS_WORDS else {}
        fingerprints |= {"word vectors": digest(*fixed[WORDS].values())} if fixed else {}
        return Plan(stages, metadata, {"annotations": dataset.fingerprint(), "graph": graph, **fingerprints}, fixed)

    def _stages(self, pairs: PairTable, features: np.ndarray | None, table: ClassTable) -> list[Stage]:
        """Those after TransE: the mapping if there is a graph to map objects into, and the head if there is one."""
        config, vocabulary = self.config, self.dataset.vocabulary
        model, stages = config.model.clone(vocabulary=vocabulary), []

        def stage(name: str, loss: MappingLoss | HeadLoss, examples: PairTable, negatives: float) -> Stage:
            init = partial(loss.init, batch=examples.load(examples.rows[:1]))
            sample = partial(examples.sample, negatives=negatives, pasted=config.pasted)
            return replace(last_stage(name, config, examples, init, loss), sample=sample)

        if config.knowledge.graph != "none" and not model.SEES_UNION:
            mapping, own = stage(MAPPING, MappingLoss(config, model, table), pairs, 0), config.mapping
            if model.HAS_HEAD:
                optimizer = adam(own.learning_rate)
                mapping = replace(mapping, steps=own.steps, batch_size=own.batch_size, optimizer=optimizer, averaging=0)
            stages.append(mapping)
        if model.HAS_HEAD:
            mirrored = mirror_map(vocabulary.predicates, pairs.rows[:, 1], pairs.rightwards())
            loss = (MultiLabelLoss if config.multi_label else HeadLoss)(config, model, table, mirrored)
            examples = MultiLabelTable(self.dataset, features) if config.multi_label else pairs
            stages.append(stage(HEAD, loss, examples, config.negatives))
        return stages

    def _training_features(
        self, encoder: RegionEncoder, regions: Callable[[ImageAnnotation], np.ndarray]
    ) -> tuple[np.ndarray, dict[str, str]]:
        """The features [regions, D] of the training split, and the fingerprint of what they came from."""
        sources, images = self.sources("train", bool(encoder.fingerprint), NO_PIXELS), self.dataset.split("train")
        examples = [(source, boxes) for source, boxes in zip(sources, map(regions, images), strict=True) if len(boxes)]

        def extract(share: Sequence[tuple[ImageSource, np.ndarray]]) -> list[np.ndarray]:
            return cached(encoder).regions([source for source, _ in share], [boxes for _, boxes in share])

        rounds = batched(examples, IMAGES_A_ROUND * jax.process_count())
        found = (features for some in rounds for features in hosts.map_shares(extract, some))
        features = on_disk(tracked(found, "features", len(examples)))
        if encoder.fingerprint:
            return features, {"appearance": digest(encoder.fingerprint, [source.fingerprint for source in sources])}
        return features, {"appearance": file_digest(str(self.config.appearance))}

    def evaluated_pictures(self, split: str, detector: RelationDetector, options: EvalOptions) -> list[ImageSource]:
        encoder = detector.predictor.features.encoder
        return self.sources(split, bool(options.detector or (encoder and encoder.fingerprint)))

    def evaluate(self, model: TrainedModel[ImageConfig], options: EvalOptions) -> Evaluation:
        require(not options.save_segments, "--save-segments is for video models. Use --save.")
        dataset, split = self.dataset, self.reported_split(options.split)
        detector, protocol = self.relation_detector(model, options)
        images, sources = dataset.split(split), self.evaluated_pictures(split, detector, options)
        given: list[Detections | None] = [None] * len(images)
        if options.detections:
            entries = read_image_detections(options.detections)
            found, counts = check_ids(options.detections, entries, [image.name for image in images], "images")
            given = [NO_DETECTIONS if scene is None else scene for scene in found]
            labels = Vocabulary(tuple(sorted({label for scene in found if scene for label in scene.labels})), ())
            labels = detector.predictor.classes.in_terms_of(labels, dataset.vocabulary.objects)
            protocol |= counts | check_labels(options.detections, labels, dataset.vocabulary)

        # A retrained model also knows predicates that this dataset never judged, which would crowd out the dataset's.
        if self.config.init and options.preset == "benchmark":
            protocol["predicates"] = "the dataset's"
        annotated_only = protocol.get("predicates") == "the dataset's"
        detected = bool(options.detections or options.detector)
        benchmark = ImageBenchmark(detector, dataset, detected, options.diagnose, annotated_only)

        def score(share: Sequence[Example]) -> list[ImageResult]:
            return list(tracked(benchmark.results(share), "evaluating", len(share)))

        results = hosts.map_shares(score, list(zip(images, sources, given, strict=True)))
        if path := options.save:
            relations = {image.name: result.relations for image, result in zip(images, results, strict=True)}
            hosts.by_leader(lambda: write_predictions(path, relations))
        trained = self.seen_in_training(model)

        def scores(matches: Sequence[Matches], errors: Sequence[Errors] = ()) -> Evaluation:
            ranks, verdicts = zip(*matches, strict=True)
            evaluation = score_images(dataset, split, ranks, trained, {"dataset": self.config.dataset}, errors)
            evaluation.metrics.update(average_precisions(dataset, verdicts))
            return evaluation

        errors = [result.errors for result in results if result.errors]
        evaluation = scores([result.matches for result in results], errors)
        evaluation.protocol.update(protocol | self._overlap_with_training(model, split))
        if benchmark.names_objects:
            is_named = np.concatenate([result.named for result in results])
            evaluation.metrics["object/accuracy"] = 100 * float(is_named.mean())
        if baseline := [result.baseline for result in results if result.baseline]:
            evaluation.baselines["frequency baseline"] = scores(baseline).metrics
        return evaluation

    def _overlap_with_training(self, model: TrainedModel[ImageConfig], split: str) -> dict[str, Any]:
        """The ready model learned from the test splits of V-COCO and HICO-DET, so its scores there flatter it."""
        is_joint = model.config.dataset == "joint" or model.config.init == "ready"
        if not (is_joint and split in JOINT_SPLITS.get(self.config.dataset, ())):
            return {}
        log.warning(
            f"This model learned from the {split} split of {self.config.dataset}, so these are no test figures."
        )
        return {"split_was_trained_on": True}
