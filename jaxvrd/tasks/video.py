"""Trains and evaluates a video relation model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import Observations, Track, VideoAnnotation, VideoRelations, Vocabulary
from jaxvrd.core.settings import flatten
from jaxvrd.datasets.videos import VideoSplit, open_videos
from jaxvrd.datasets.windows import WindowTable
from jaxvrd.formats.annotated_videos import fit_to_annotation
from jaxvrd.formats.files import PathLike, digest, file_digest
from jaxvrd.formats.images import report_media
from jaxvrd.formats.matching import check_ids
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.formats.segments import write_segments
from jaxvrd.formats.videos import VideoSource, find_videos
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.inference.benchmark import Video, predict
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.classes import class_table
from jaxvrd.metrics import VideoMatch, match_video
from jaxvrd.relations.layout import mirror_map
from jaxvrd.relations.video.config import VideoConfig
from jaxvrd.relations.video.inputs import PREDICTOR
from jaxvrd.relations.video.loss import PredictorLoss
from jaxvrd.tasks.dataset_names import NamedTriplets, named_triplets
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.knowledge import build_knowledge, file_vectors
from jaxvrd.tasks.scoring import score_videos
from jaxvrd.tasks.task import NO_PIXELS, EvalOptions, Plan, SplitAbsent, Task
from jaxvrd.training.stage import last_stage
from jaxvrd.vision.cache import cached
from jaxvrd.vision.load import as_encoder

# An image model's defaults suit live video. The benchmark uses these instead.
_FOR_IMAGE_MODELS = {"association.method": "entity", "association.top": 200}


class VideoResult(NamedTuple):
    """One video's result. Its observations and relations are kept only if they are to be saved."""

    match: VideoMatch
    observations: Observations | None
    relations: VideoRelations | None
    left_out: Counter[str]


class VideoTask(Task[VideoConfig]):
    def __init__(self, config: VideoConfig, data: str | None) -> None:
        super().__init__(config, data)
        dataset = open_videos(config.dataset, data, config.generated)
        self.dataset = dataset.with_holdout(config.fold) if config.holdout else dataset
        self._sources: dict[str, VideoSource] = {}

    @property
    def benchmark_settings(self) -> dict[str, Any]:
        return {"objects": self.config.tracklets, "neighbours": 0}

    @property
    def vocabulary(self) -> Vocabulary:
        return self.dataset.vocabulary

    def training_triplets(self) -> NamedTriplets:
        triplets = self.dataset.training_triplets
        return [] if triplets is None else named_triplets(triplets, self.vocabulary)

    def reported_split(self, asked: str | None) -> str:
        split = self.split_name(asked, self.dataset.public)
        if not self.dataset.is_labelled(split):
            raise SplitAbsent(self.dataset.folder, split, self.dataset.splits)
        return split

    def sources(self, names: Sequence[str], pixels: bool, advice: str = "Add them.") -> Mapping[str, VideoSource]:
        """Videos by id. Their files are looked for only if `pixels` are wanted."""
        if not pixels:
            return {name: VideoSource(self.dataset.folder / "videos" / f"{name}.mp4") for name in names}
        if missing := [name for name in names if name not in self._sources]:
            found = find_videos(self.dataset.media_folder, missing, advice)
            self._check_videos(found)
            self._sources |= found
        return self._sources

    def _check_videos(self, sources: Mapping[str, VideoSource]) -> None:
        """Raises one error for all the videos whose length or size does not fit their annotation."""
        splits = self.dataset.splits.values()
        faults = []
        for name, source in tracked(sources.items(), "checking videos", len(sources)):
            video = next(split[name] for split in splits if name in split.rows)
            try:
                if video.tracks:
                    fit_to_annotation(source, video)
            except InputError as error:
                faults.append(str(error))
        advice = "Use the videos that were annotated, or correct the annotations' frame_count, width and height."
        report_media(self.dataset.folder, faults, advice, "are not those that were annotated")

    def plan(self) -> Plan:
        config, dataset, vocabulary = self.config, self.dataset, self.dataset.vocabulary
        encoder = as_encoder(config.appearance, config.weights)
        training = dataset.split(dataset.training)
        words = file_vectors(config.word_vectors, vocabulary.objects).tolist() if config.word_vectors else []
        fingerprints = {"annotations": dataset.fingerprint(), "word vectors": digest(words)}
        describe = None
        if encoder:
            reported = dataset.splits.get(self.split_name(None, dataset.public))
            sources = self.sources(
                training.names + (reported.names if reported else []), bool(encoder.fingerprint), NO_PIXELS
            )
            content = [sources[name].fingerprint for name in training.names if encoder.fingerprint]
            origin = digest(encoder.fingerprint, []) if encoder.fingerprint else file_digest(str(config.appearance))
            fingerprints["appearance"] = digest(origin, content)

            def describe(video: VideoAnnotation) -> list[Track]:
                return cached(encoder).tracks(sources[video.name], video.tracks)

        windows = WindowTable(config, training, vocabulary, describe)
        stages, ontology, fingerprints["graph"] = build_knowledge(
            config, vocabulary, windows.triplets, {}, windows.classes
        )
        loss = PredictorLoss(
            config,
            config.model.clone(vocabulary=vocabulary),
            class_table(ontology),
            np.array(words, np.float32) if words else None,
            mirror_map(vocabulary.predicates, windows.triplets[:, 1], *windows.signs.T),
        )
        init = partial(loss.init, batch=windows.load(windows.sample(np.random.default_rng(0), 1)))
        stages.append(last_stage(PREDICTOR, config, windows, init, loss))
        encoder_fingerprint = encoder.fingerprint if encoder else ""
        metadata = Metadata(vocabulary, ontology, [], windows.appearance_width, words, encoder_fingerprint)
        return Plan(stages, metadata, fingerprints)

    def evaluate(self, model: TrainedModel[VideoConfig], options: EvalOptions) -> Evaluation:
        require(
            str(options.save_segments or ".npz").endswith(".npz"), "--save-segments needs a name that ends in .npz."
        )
        if model.config.TASK != self.config.TASK and options.preset == "benchmark":
            options = replace(options, settings={**_FOR_IMAGE_MODELS, **options.settings})
        detector, protocol = self.relation_detector(model, options)
        protocol["association"] = flatten(detector.config)["association.method"]
        if options.save or options.save_segments:  # predictions can be saved for a split with no labels
            name = self.split_name(options.split, self.dataset.public)
        else:
            name = self.reported_split(options.split)
        split = self.dataset.split(name)
        encoder = detector.predictor.features.encoder
        if not encoder:  # a scene model judges a dataset's tracks by their classes and boxes
            protocol["features"] = "none"
        sources = self.sources(split.names, bool(options.detector or (encoder and encoder.fingerprint)))
        tracks: dict[str, Sequence[Track]] = {}
        if options.detections:
            tracks, counts = self._read_tracks(options.detections, split.names, detector)
            protocol |= counts

        def score(share: Sequence[str]) -> list[VideoResult]:
            return list(self._results(detector, split.only(share), sources, tracks, options))

        results = dict(zip(split.names, hosts.map_shares(score, split.names), strict=True))
        hosts.by_leader(lambda: _save(results, name, options))
        return self._summarise(list(results.values()), name, model, protocol)

    def _read_tracks(
        self, path: PathLike, names: Sequence[str], detector: RelationDetector
    ) -> tuple[dict[str, Sequence[Track]], dict[str, int]]:
        """Reads each video's tracks from a file, and counts the ids and labels that match nothing."""
        found, counts = check_ids(path, read_tracks(path), names, "videos")
        by_video: dict[str, Sequence[Track]] = {name: tracks or () for name, tracks in zip(names, found, strict=True)}
        labels = {track.label for tracks in by_video.values() for track in tracks}
        return by_video, counts | self.check_classes(path, labels, detector)

    def _summarise(
        self, results: Sequence[VideoResult], split: str, model: TrainedModel[VideoConfig], protocol: dict[str, Any]
    ) -> Evaluation:
        """Combines the videos' results into scores. A split with no labels gets only a protocol."""
        left_out = sum((result.left_out for result in results), Counter[str]())
        protocol = protocol | {f"left_out_by_{key}": count for key, count in left_out.items()}
        if not self.dataset.is_labelled(split):
            return Evaluation({}, {"dataset": self.config.dataset, "split": split, "videos": len(results)} | protocol)
        matches = [result.match for result in results]
        trained = self.seen_in_training(model)
        evaluation = score_videos(self.dataset, split, matches, trained, {"dataset": self.config.dataset})
        evaluation.protocol.update(protocol)
        return evaluation

    def _results(
        self,
        detector: RelationDetector,
        split: VideoSplit,
        sources: Mapping[str, VideoSource],
        tracks: Mapping[str, Sequence[Track]],
        options: EvalOptions,
    ) -> Iterator[VideoResult]:
        def as_input(video: VideoAnnotation) -> Video:
            given = None if options.detector else tracks.get(video.name, video.tracks)
            return Video(video.name, sources[video.name], given, video.frames)

        truth = self.dataset.vocabulary
        ahead, behind = tee(tracked(split, "evaluating", len(split)))  # prediction reads a round of videos ahead
        predictions = predict(detector, map(as_input, ahead))
        for video, (observations, relations, left_out) in zip(behind, predictions, strict=True):
            names = detector.predictor.classes.in_terms_of(observations.vocabulary, truth.objects)
            relations = replace(relations, vocabulary=names)
            kept = Observations(observations.table, names.objects, observations.predicates)
            match = match_video(video.relations(truth), relations, options.diagnose)
            yield VideoResult(
                match, kept if options.save_segments else None, relations if options.save else None, left_out
            )


def _save(results: Mapping[str, VideoResult], split: str, options: EvalOptions) -> None:
    if options.save:
        relations = {name: video.relations for name, video in results.items() if video.relations is not None}
        write_predictions(options.save, relations)
    if options.save_segments:
        observations = {name: video.observations for name, video in results.items() if video.observations is not None}
        write_segments(options.save_segments, observations, split)
