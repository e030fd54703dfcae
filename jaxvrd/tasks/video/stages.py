"""The stages of a video model: TransE if it has a graph, then the segment predictor."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxvrd.console import log, tracked
from jaxvrd.datasets.videos import VideoDataset, VideoSplit
from jaxvrd.datasets.windows import Clip, holds, pair_labels, rightwards, sample_pairs
from jaxvrd.devices import stack
from jaxvrd.errors import require
from jaxvrd.formats.features import read_word_vectors
from jaxvrd.formats.files import digest
from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.knowledge.labels import mirrored_predicates
from jaxvrd.records import Labeller, VideoAnnotation, Vocabulary
from jaxvrd.relations.layout import coin, safe_twins
from jaxvrd.relations.video.augment import augment
from jaxvrd.relations.video.inputs import CURRENT, Window, rows_of
from jaxvrd.tasks.configs import VideoConfig
from jaxvrd.tasks.contract import Card, Plan
from jaxvrd.tasks.knowledge import build_knowledge
from jaxvrd.tasks.video.clips import TrackletFeatures, make_clip
from jaxvrd.tasks.video.network import PREDICTOR, Network
from jaxvrd.training.stage import Params, Stage, adam

_CACHED_VIDEOS = 256
Features = Callable[[str], TrackletFeatures | None]  # by video id


class Labelled(NamedTuple):
    video: VideoAnnotation
    clip: Clip
    triplets: np.ndarray  # [R, 3]
    holds: np.ndarray  # [S, R]


class Examples:
    """The annotated segments of a split. Videos are read as they are drawn, and a bounded number are kept."""

    def __init__(self, config: VideoConfig, split: VideoSplit, vocabulary: Vocabulary, features: Features) -> None:
        self._config, self._split, self._vocabulary, self._features = config, split, vocabulary, features
        self._names, self._read = split.names, lru_cache(_CACHED_VIDEOS)(self._labelled)
        segments, triplets, signs, self.width, self.appearance_width, unannotated = [], [], [], 2, 0, 0
        self.classes: set[int] = set()
        for index in tracked(range(len(split)), "reading videos", len(split)):
            video, clip, own, held = self._read(index)
            # Videos may be annotated only in parts, so a segment with no relation is no negative example.
            paired = np.array([len(clip.pairs(segment)) > 0 for segment in range(len(held))], bool)
            segments.append(np.flatnonzero(held.any(1) & paired).astype(np.int32))
            unannotated += int(paired.sum()) - len(segments[-1])
            triplets.append(own)
            self.classes.update(clip.classes[segments[-1]][clip.tracklets.track[segments[-1]] >= 0].tolist())
            signs.append(rightwards(video.tracks, video.pairs, video.durations))
            self.width = max(self.width, clip.classes.shape[1])
            self.appearance_width = max(
                self.appearance_width, 0 if clip.appearance is None else clip.appearance.shape[-1]
            )
        self.triplets, self.signs, self._segments = (
            np.concatenate(triplets),
            np.concatenate(signs),
            np.concatenate(segments),
        )
        require(len(self._segments), "The training split has no relations. Annotate some, or check --data.")
        log.info(f"{len(self._segments):,} annotated segments; {unannotated:,} with no annotation are left out.")
        self._counts = np.array([len(own) for own in segments])
        self._firsts = np.cumsum(self._counts) - self._counts
        self._chances = np.cumsum(np.sqrt(self._counts))  # the benchmark weighs videos alike, whatever their length

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Rows of video, segment, and a seed to draw its pairs with."""
        videos = np.searchsorted(self._chances, rng.random(count) * self._chances[-1], "right")
        return np.column_stack(
            [
                videos,
                self._segments[self._firsts[videos] + rng.integers(self._counts[videos])],
                rng.integers(2**31, size=count),
            ]
        )

    def load(self, rows: np.ndarray) -> tuple[Window, np.ndarray, np.ndarray]:
        """Windows, their pairs' labels [B, P, predicates], and which pairs are real."""
        return stack([self._example(*row) for row in rows.tolist()])

    def _example(self, index: int, segment: int, seed: int) -> tuple[Window, np.ndarray, np.ndarray]:
        video, clip, triplets, held = self._read(index)
        pairs, real = sample_pairs(clip.pairs(segment), self._config.pairs, seed)
        labels = pair_labels(
            video, triplets[:, 1], held[segment], clip.tracklets.track[segment, pairs], len(self._vocabulary.predicates)
        )
        return clip.window(segment, self.width, pairs), labels, real

    def _labelled(self, index: int) -> Labelled:
        video = self._split[self._names[index]]
        classes = Labeller(self._vocabulary.objects).number(track.label for track in video.tracks)
        clip = make_clip(video.tracks, classes, video.frames, self._config.tracklets, self._features(video.name))
        return Labelled(video, clip, video.triplets(self._vocabulary), holds(video, len(clip.classes)))


def plan_stages(config: VideoConfig, dataset: VideoDataset, features: Features = lambda name: None) -> Plan:
    examples = Examples(config, dataset.split(dataset.training), dataset.vocabulary, features)
    stages, ontology, graph = build_knowledge(
        config.knowledge, dataset.vocabulary, examples.triplets, {}, examples.classes
    )
    words = _word_vectors(config.word_vectors, dataset.vocabulary) if config.word_vectors else []
    network = Network(config, dataset.vocabulary, np.array(words, np.float32) if words else None)
    require(
        stages or words or not network.model.NEEDS_VECTORS,
        f"The {config.model.name} model needs word_vectors or a knowledge.graph.",
    )
    card = Card(dataset.vocabulary, ontology, appearance_width=examples.appearance_width, word_vectors=words)
    fingerprints = {"annotations": dataset.fingerprint(), "graph": graph, "word vectors": digest(words)}
    return Plan([*stages, _predictor_stage(network, ontology.own_table(), examples)], card, fingerprints)


def _word_vectors(path: str, vocabulary: Vocabulary) -> list[list[float]]:
    found = read_word_vectors(path, vocabulary.objects)
    if missing := [name for name in vocabulary.objects if name not in found]:
        log.warning(
            f"{path}: has no vector for {len(missing)} classes, which get the mean of the others: {', '.join(missing)}"
        )
    vectors = np.array([found.get(name, np.mean(list(found.values()), 0)) for name in vocabulary.objects])
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).tolist()


def _predictor_stage(network: Network, table: ClassTable, examples: Examples) -> Stage:
    config = network.config
    twins = safe_twins(mirrored_predicates(network.vocabulary.predicates), examples.triplets[:, 1], *examples.signs.T)

    def init(key: Array, earlier: Params) -> Params:
        window = examples.load(examples.sample(np.random.default_rng(0), 1))[0]
        return network.model.init(key, network.inputs(earlier, table, jax.tree.map(jnp.asarray, window)))["params"]

    def loss(params: Params, earlier: Params, batch: tuple[Window, Array, Array], key: Array) -> dict[str, Array]:
        augment_key, hide_key, dropout_key = jax.random.split(key, 3)
        window, labels = augment(augment_key, *batch[:2], twins if config.mirror else None, config.jitter)
        hidden = rows_of(coin(hide_key, (len(labels), len(table.own)), config.class_dropout), window.classes)
        logits: Any = network.model.apply(
            {"params": params}, network.inputs(earlier, table, window, hidden), True, rngs={"dropout": dropout_key}
        )
        terms = {
            "predicate": jnp.mean(
                optax.sigmoid_binary_cross_entropy(logits.predicates, labels).sum((0, -1)), where=batch[2]
            )
        }
        if logits.classes is not None:
            losses = optax.softmax_cross_entropy_with_integer_labels(logits.classes, window.classes[:, CURRENT])
            terms["class"] = jnp.mean(losses, where=window.track[:, CURRENT] >= 0)
        return terms

    optimizer = adam(config.learning_rate, config.weight_decay)
    return Stage(
        PREDICTOR,
        config.steps,
        config.batch_size,
        examples.sample,
        examples.load,
        init,
        loss,
        optimizer,
        config.averaging,
    )
