"""The knowledge graph: annotated triplets, expanded with WordNet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxvrd.core.records import Labeller, Vocabulary
from jaxvrd.knowledge.wordnet import WordNet


@dataclass(frozen=True, eq=False)
class Graph:
    """Classes are the first nodes and predicates the first relations, in the vocabulary's order."""

    nodes: tuple[str, ...]
    relations: tuple[str, ...]
    edges: np.ndarray  # [E, 3]: head, relation, tail
    counts: np.ndarray  # [E], how often each edge is annotated; 1 for WordNet's


def annotation_graph(vocabulary: Vocabulary, triplets: np.ndarray) -> Graph:
    """Builds a graph with one edge for each distinct triplet [n, 3]."""
    edges, counts = np.unique(triplets.astype(np.int32), axis=0, return_counts=True)
    return Graph(vocabulary.objects, vocabulary.predicates, edges, counts)


def expand(graph: Graph, wordnet: WordNet, senses: Sequence[str], closure: bool) -> Graph:
    """Adds the classes' WordNet neighbours, or all their hypernyms, and every link among the nodes then present.

    A class stands for its synset. Classes that share one stay apart, and each takes its links.
    """
    nodes_of: dict[str, list[int]] = defaultdict(list)
    for node, sense in enumerate(senses):
        if sense:
            nodes_of[sense].append(node)
    present = wordnet.closure(nodes_of) if closure else wordnet.one_hop(nodes_of)
    added = sorted(present - nodes_of.keys())
    nodes_of |= {synset: [node] for node, synset in enumerate(added, len(graph.nodes))}
    relations = Labeller(graph.relations)
    edges = [
        (head, relations(f"wordnet:{kind}"), tail)
        for synset in sorted(present)
        for kind, other in wordnet.links(synset)
        if other in present
        for head in nodes_of[synset]
        for tail in nodes_of[other]
    ]
    return Graph(
        (*graph.nodes, *added),
        tuple(relations.names),
        np.concatenate([graph.edges, np.array(edges, np.int32).reshape(-1, 3)]),
        np.concatenate([graph.counts, np.ones(len(edges), int)]),
    )
