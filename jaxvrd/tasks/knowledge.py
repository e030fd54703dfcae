"""The knowledge stage that image and video tasks share."""

from collections.abc import Collection, Mapping, Sequence

import jax
import numpy as np

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Ontology, Vocabulary, label_key
from jaxvrd.formats.features import read_word_vectors
from jaxvrd.formats.files import digest
from jaxvrd.formats.wordnet import read_senses
from jaxvrd.knowledge.classes import centred
from jaxvrd.knowledge.config import KnowledgeConfig
from jaxvrd.knowledge.graph import Graph, annotation_graph, expand
from jaxvrd.knowledge.names import listed_senses, read_class, usual_class
from jaxvrd.knowledge.transe import TRANSE, Embedding, TransE, corrupt, transe_loss
from jaxvrd.knowledge.wordnet import lineage, wordnet
from jaxvrd.relations.config import RelationConfig
from jaxvrd.training.stage import Stage, adam
from jaxvrd.vision.owlvit.weights import name_vectors


def build_knowledge(
    settings: RelationConfig,
    vocabulary: Vocabulary,
    triplets: np.ndarray,
    senses: Mapping[str, str],
    also_seen: Collection[int] = (),
) -> tuple[list[Stage], Ontology, str]:
    """Builds the knowledge graph. Returns its TransE stage if there is one, the ontology, and their fingerprint.

    `also_seen` are classes that training sees even if they are in no triplet.
    """
    config = settings.knowledge
    graph = annotation_graph(vocabulary, triplets)
    text = name_vectors(settings.weights) if config.text else None
    lineages: list[tuple[str, ...]] = [()] * len(vocabulary.objects)
    if config.graph in ("one_hop", "closure"):
        synsets = choose_senses(vocabulary.objects, read_senses(config.senses) if config.senses else {}, senses)
        graph = expand(graph, wordnet(), synsets, closure=config.graph == "closure")
        lineages = list(map(lineage, synsets))
    seen = np.isin(np.arange(len(vocabulary.objects)), [*np.unique(triplets[:, ::2]), *also_seen]).tolist()
    stages = [] if config.graph == "none" else [transe_stage(config, graph, len(vocabulary.predicates))]
    vectors = text(list(map(usual_class, vocabulary.objects))).astype(float).round(4).tolist() if text else ()
    return stages, Ontology(seen, lineages, config.sharpness, vectors), digest(graph.edges, lineages)


def choose_senses(names: Sequence[str], given: Mapping[str, str], suggested: Mapping[str, str]) -> list[str]:
    """Chooses each name's synset, or "". One that is `given` by the user wins over one `suggested` by the dataset."""
    for name, sense in given.items():
        require(not sense or sense in wordnet(), f"{name}: WordNet has no noun {sense}. Write it as dog.n.01.")
    table = listed_senses() | {name: sense for name, sense in suggested.items() if sense in wordnet()} | dict(given)
    synsets = [table.get(label_key(name), table.get(usual_class(name), read_class(name).sense)) for name in names]
    if missing := [name for name, sense in zip(names, synsets, strict=True) if not sense]:
        log.warning(
            f"No WordNet edges for {len(missing)} classes: {', '.join(missing)}. "
            'Name their senses in a JSON table such as {"pup": "dog.n.01"}: --set knowledge.senses=FILE.'
        )
    return synsets


def word_embedding(settings: RelationConfig, vocabulary: Vocabulary) -> Embedding:
    """Unit vectors of the classes' and the predicates' names: from the config's file, or else OWL-ViT's."""

    def vectors(names: Sequence[str]) -> np.ndarray:
        if settings.word_vectors:
            return file_vectors(settings.word_vectors, names).astype(np.float32)
        texts = name_vectors(settings.weights)(list(map(label_key, names)))
        return centred(texts, texts.mean(0))

    return Embedding(vectors(vocabulary.objects), vectors(vocabulary.predicates))


def file_vectors(path: str, names: Sequence[str]) -> np.ndarray:
    """Unit vectors [names, W] from a word2vec or GloVe file."""
    found = read_word_vectors(path, names)
    if missing := [name for name in names if name not in found]:
        log.warning(f"{path}: has no vector for {len(missing)} names, which get the mean: {', '.join(missing)}")
    vectors = np.array([found.get(name, np.mean(list(found.values()), 0)) for name in names])
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def transe_stage(config: KnowledgeConfig, graph: Graph, predicates: int) -> Stage:
    """Embeds a graph whose first `predicates` relations are the annotated ones."""
    model = TransE(len(graph.nodes), len(graph.relations), config.dimension, config.norm)
    pool = np.arange(len(graph.edges)).repeat(graph.counts if config.by_frequency else 1)

    def loss(params: Params, earlier: Params, edges: Array, key: jax.Array) -> dict[str, Array]:
        corrupted = corrupt(key, edges, model.nodes, predicates if config.corrupt_predicates else 0)
        return {"margin": transe_loss(model, params, edges, corrupted, config.margin)}

    return Stage(
        TRANSE,
        config.steps,
        config.batch_size,
        sample=lambda rng, count: pool[rng.integers(len(pool), size=count)],
        load=lambda rows: graph.edges[rows],
        init=lambda key, earlier: model.init(key, graph.edges[:1])["params"],
        loss=loss,
        optimizer=adam(config.learning_rate),
    )
