"""The knowledge stage that image and video tasks share, and the classes of a trained model by name."""

from collections.abc import Collection, Iterable, Mapping

import jax
import numpy as np

from jaxvrd.devices import capacity, pad_to
from jaxvrd.formats.files import PACKAGE_DATA, digest, read_json
from jaxvrd.formats.wordnet import find_senses, read_senses
from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import UNKNOWN, ClassTable, Ontology
from jaxvrd.knowledge.graph import Graph, annotation_graph, expand
from jaxvrd.knowledge.transe import Embedding, TransE, corrupt, embedding_of, transe_loss
from jaxvrd.records import Labeller, Vocabulary, label_key
from jaxvrd.tasks.configs import KnowledgeConfig
from jaxvrd.tasks.contract import Card
from jaxvrd.training.stage import Params, Stage, adam

TRANSE = "transe"


def build_knowledge(
    config: KnowledgeConfig,
    vocabulary: Vocabulary,
    triplets: np.ndarray,
    senses: Mapping[str, str],
    bystanders: Collection[int] = (),
) -> tuple[list[Stage], Ontology, str]:
    """From the training triplets: the TransE stage if there is a graph, the ontology, and their fingerprint.

    `bystanders` are classes that training sees even if they are in no triplet.
    """
    graph = annotation_graph(vocabulary, triplets)
    lineages: list[tuple[str, ...]] = [()] * len(vocabulary.objects)
    if config.graph in ("one_hop", "closure"):
        wordnet, synsets = find_senses(vocabulary.objects, read_senses(config.senses) if config.senses else {}, senses)
        graph = expand(graph, wordnet, synsets, closure=config.graph == "closure")
        lineages = [wordnet.lineage(synset) for synset in synsets]
    seen = np.isin(np.arange(len(vocabulary.objects)), [*np.unique(triplets[:, ::2]), *bystanders]).tolist()
    stages = [] if config.graph == "none" else [transe_stage(config, graph, len(vocabulary.predicates))]
    return stages, Ontology(seen, lineages, config.sharpness), digest(graph.edges, lineages)


def transe_stage(config: KnowledgeConfig, graph: Graph, predicates: int) -> Stage:
    model = TransE(len(graph.nodes), len(graph.relations), config.dimension, config.norm)
    urn = np.arange(len(graph.edges)).repeat(graph.counts if config.by_frequency else 1)

    def loss(params: Params, earlier: Params, edges: Array, key: Array) -> dict[str, Array]:
        corrupted = corrupt(key, edges, model.nodes, predicates if config.corrupt_predicates else 0)
        return {"margin": transe_loss(model, params, edges, corrupted, config.margin)}

    return Stage(
        TRANSE,
        config.steps,
        config.batch_size,
        sample=lambda rng, count: urn[rng.integers(len(urn), size=count)],
        load=lambda rows: graph.edges[rows],
        init=lambda key, earlier: model.init(key, graph.edges[:1])["params"],
        loss=loss,
        optimizer=adam(config.learning_rate),
    )


def trained_embedding(params: Params, vocabulary: Vocabulary) -> Embedding | None:
    return (
        embedding_of(params[TRANSE], len(vocabulary.objects), len(vocabulary.predicates)) if TRANSE in params else None
    )


class ClassNames:
    """Numbers any class names for a trained model, its own first.

    A new name is a synonym of one of the model's classes, or is placed through WordNet, or is unknown.
    """

    def __init__(self, card: Card) -> None:
        self._card = card
        self._labeller = Labeller(card.vocabulary.objects)
        self._rows = list(range(len(card.vocabulary.objects)))
        self._lineages = list(card.ontology.lineages)
        self._table: ClassTable | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self._labeller.names), self._card.vocabulary.predicates)

    def number(self, names: Iterable[str]) -> np.ndarray:
        ids = self._labeller.number(names)
        if new := self._labeller.names[len(self._rows) :]:
            self._place(new)
        return ids

    def synonym(self, name: str) -> str:
        """The model's own name for a class, if it has one."""
        index = self.number([name])[0]
        return name if self._rows[index] == UNKNOWN else self._card.vocabulary.objects[self._rows[index]]

    @property
    def table(self) -> ClassTable:
        if self._table is None:
            table, rows = self._card.ontology.table(self._rows, self._lineages), capacity(len(self._rows), 256)
            self._table = jax.tree.map(lambda field: pad_to(field, [rows]), table)
        return self._table

    def _place(self, names: list[str]) -> None:
        ontology, objects = self._card.ontology, self._card.vocabulary.objects
        lineages: list[tuple[str, ...]] = [()] * len(names)
        if any(ontology.lineages):
            wordnet, synsets = find_senses(names, {}, {})
            lineages = [wordnet.lineage(synset) for synset in synsets]
        by_name = {label_key(name): row for row, name in enumerate(objects)}
        by_synset = {lineage[0]: row for row, lineage in enumerate(ontology.lineages) if lineage and ontology.seen[row]}
        aliases = read_json(PACKAGE_DATA / "synonyms.json")
        for name, lineage in zip(names, lineages, strict=True):
            row = by_name.get(aliases.get(label_key(name)), by_synset.get(lineage[0], UNKNOWN) if lineage else UNKNOWN)
            self._rows.append(row)
            self._lineages.append(lineage if row == UNKNOWN else ontology.lineages[row])
        self._table = None
