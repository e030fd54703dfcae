import jax
import numpy as np
import pytest

from jaxvrd import ImageConfig, InputError, KnowledgeConfig
from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Ontology, Vocabulary
from jaxvrd.knowledge.classes import class_table
from jaxvrd.knowledge.graph import annotation_graph, expand
from jaxvrd.knowledge.labels import (
    clean_label,
    clean_object_name,
    correct_spelling,
    merge_spellings,
)
from jaxvrd.knowledge.transe import TransE, corrupt, energy, trained_embedding, unit
from jaxvrd.knowledge.wordnet import lineage, wordnet
from jaxvrd.relations.image.mapping import triplet_losses
from jaxvrd.relations.layout import mirror_map
from jaxvrd.tasks.knowledge import choose_senses, transe_stage
from jaxvrd.training.loop import fit


def test_labels_are_cleaned():
    assert clean_label(" Dog  dog ") == "dog"
    assert clean_label("ON the top of") == "on the top of"
    assert clean_object_name("The man's 2 dogs.") == "man dogs"
    assert merge_spellings(["surf board", "surfboard", "surf-board"], [1, 5, 2]) == ["surfboard"] * 3
    assert correct_spelling(["table", "tabel", "cable"], [100, 1, 2], {"cable"}) == ["table", "table", "cable"]


def test_a_predicate_with_a_hidden_side_is_never_mirrored():
    names = ["left of", "right of", "on", "west of", "fly_left"]
    predicates = np.array([0, 1, 2, 2, 3, 3])
    signs = np.array([-1, 1, 1, -1, -1, -1])
    assert mirror_map(names, predicates, signs).tolist() == [1, 0, 2, -1, -1]


def test_wordnet_expansion():
    vocabulary = Vocabulary(("shoe", "shoes", "horse", "elephant"), ("on",))
    senses = choose_senses(vocabulary.objects, {}, {})
    graph = annotation_graph(vocabulary, np.array([(0, 0, 2), (0, 0, 2), (1, 0, 3)]))
    assert graph.counts.tolist() == [2, 1]
    near, far = (expand(graph, wordnet(), senses, closure) for closure in (False, True))
    assert "placental.n.01" in set(far.nodes) - set(near.nodes)
    edges = {(near.nodes[head], near.relations[kind], near.nodes[tail]) for head, kind, tail in near.edges}
    assert {(name, "wordnet:hypernym", "footwear.n.02") for name in ("shoe", "shoes")} <= edges


def test_the_users_sense_comes_first_and_any_noun_has_one(monkeypatch):
    warnings = []
    monkeypatch.setattr("jaxvrd.tasks.knowledge.log.warning", warnings.append)
    names = ["lawn mowers", "mouse", "pups", "crane", "democracy", "zzyzx"]
    senses = choose_senses(names, {"pup": "dog.n.01"}, {"crane": "crane.n.05", "mouse": "mouse.n.99"})
    assert senses == ["lawn_mower.n.01", "mouse.n.04", "dog.n.01", "crane.n.05", "democracy.n.01", ""]
    assert "1 classes: zzyzx" in warnings[0]
    with pytest.raises(InputError, match="has no noun dog"):
        choose_senses(names, {"pup": "dog"}, {})


def test_a_class_without_rows_is_described_by_its_relatives():
    senses = choose_senses(["horse", "car", "bus", "dog", "zebra"], {}, {})
    table = class_table(Ontology([True] * 4 + [False], list(map(lineage, senses)), 4))
    assert table.seen_rows.tolist() == [0, 1, 2, 3, NONE]
    assert table.relatives[4].argmax() == 0
    assert not table.relatives.diagonal().any()
    assert not table.relatives[:, 4].any()


@pytest.mark.parametrize(("predicates", "changed"), [(0, [True, False, True]), (50, [True, True, True])])
def test_corruption_changes_one_part(predicates, changed):
    edges = np.tile(np.array([3, 1, 4], np.int32), (500, 1))
    differs = np.asarray(corrupt(jax.random.key(0), edges, 1000, predicates)) != edges
    assert differs.sum(1).max() == 1
    assert differs.any(0).tolist() == changed


def test_transe_learns_a_graph_on_the_unit_sphere():
    edges = np.array([(node, node % 2, node + 6) for node in range(6)])
    graph = annotation_graph(Vocabulary(tuple("abcdefghijkl"), ("even", "odd")), edges)
    params = fit([transe_stage(KnowledgeConfig(dimension=16, steps=300, batch_size=64), graph, 2)], ImageConfig())
    entities, relations = trained_embedding(params, Vocabulary(graph.nodes, graph.relations))
    np.testing.assert_allclose(np.linalg.norm(entities, axis=1), 1, rtol=1e-5)
    energies = energy(entities[edges[:, :1]], relations[edges[:, 1:2]], entities[6:])
    assert energies.argmin(1).tolist() == list(range(6))
    np.testing.assert_allclose(
        TransE(12, 2, 16).apply({"params": params["transe"]}, edges), energies.diagonal(), rtol=1e-4
    )


def test_the_triplet_loss_is_its_definition():
    rng = np.random.default_rng(0)
    classes = [0, 0, 1, 3, 2]
    v, e = (np.asarray(unit(rng.normal(size=(count, 6)))) for count in (5, 4))
    to_classes = [
        max(0, 0.2 - v[i] @ e[label] + v[i] @ e[other])
        for i, label in enumerate(classes)
        for other in range(4)
        if other != label
    ]
    to_objects = [
        max(0, 0.2 - v[i] @ e[label] + v[j] @ e[label])
        for i, label in enumerate(classes)
        for j in range(5)
        if classes[j] != label
    ]
    np.testing.assert_allclose(
        triplet_losses(v, np.array(classes), e, 0.2), [np.mean(to_classes), np.mean(to_objects)], rtol=1e-5
    )
