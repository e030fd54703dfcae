"""MHA with the user's own functions, and its gradients."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxvrd import (
    AssociationConfig,
    AssociationStream,
    GreedyConfig,
    InputError,
    MHAConfig,
    MHRAConfig,
    Observations,
    Segment,
    SiameseConfig,
    associate,
    find_paths,
    mha_node_score,
    mha_paths,
    read_segments,
    stack_segments,
    to_relations,
    viou_link,
    write_segments,
)
from jaxvrd.association.compiled import associate_grid, split_numbers
from jaxvrd.core.arrays import take
from tests.helpers import OBJECTS, PREDICATES, assert_same_paths, observations, random_video, tube


def cosines(earlier, later):
    def unit(tracklets):
        return tracklets.features / jnp.linalg.norm(tracklets.features, axis=1, keepdims=True)

    return (unit(earlier)[:, None] * unit(later)).sum(-1)


def mixed_link(earlier, later, config):
    return viou_link(earlier, later) + config.params["looks"] * cosines(earlier, later)


def patient_score(nodes, config):
    return mha_node_score(nodes, config) - config.params["miss"] * nodes.misses + nodes.features.mean((1, 2)) / 10


CUSTOM = MHAConfig(link=mixed_link, node_score=patient_score, params={"looks": 0.2, "miss": 0.05})


def weighted_total(inputs, segments, weights):
    config, *arrays = inputs
    paths = mha_paths(replace(segments, **dict(zip(("scores", "boxes", "features"), arrays, strict=True))), config)
    return (weights * paths.score).sum(where=paths.mask), paths.root


@pytest.mark.slow
@pytest.mark.parametrize("config", [CUSTOM, MHAConfig(leaves=2, depth=1, misses=1)], ids=["custom", "published"])
def test_gradients_agree_with_finite_differences(config):
    total, gradient = jax.jit(weighted_total), jax.jit(jax.grad(weighted_total, has_aux=True))
    config, checked = jax.tree.map(np.float32, config), np.zeros(4, int)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        segments = observations(random_video(seed, length=7)).segments
        # The overlap has a kink where two edges meet, so each segment's edges lie a pixel or more from the others'.
        boxes = 8 * (segments.boxes // 8) + np.arange(7)[:, None, None, None]
        inputs = jax.tree.map(np.float32, [config, segments.scores, boxes, rng.normal(size=(7, 20, 3))])
        fixed = segments, rng.normal(size=segments.mask.shape).astype(np.float32)
        gradients, roots = gradient(inputs, *fixed)
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
        for part, step in enumerate((2e-3, 2e-3, 0.1, 0.01)):
            direction = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape).astype(np.float32), inputs[part])  # noqa: B023
            ends = []
            for move in (step, -step):
                moved = jax.tree.map(lambda leaf, way: leaf + move * way, inputs[part], direction)  # noqa: B023
                ends.append(total([*inputs[:part], moved, *inputs[part + 1 :]], *fixed))
            if all((moved_roots == roots).all() for _, moved_roots in ends):  # the choices stayed
                slope = sum(map(np.vdot, jax.tree.leaves(gradients[part]), jax.tree.leaves(direction)))
                assert (ends[0][0] - ends[1][0]) / 2 == pytest.approx(step * slope, rel=0.02, abs=1e-5)
                checked[part] += abs(step * slope) > 1e-4
    assert checked[:3].min() >= 5
    assert (checked[3] >= 5) == (config.params is not None)


def crossing(looks=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
    """Two dogs stand close, and swap places between segments. Both watch one ball."""
    segments = []
    for number in range(4):
        places = (0, 40) if number % 2 else (40, 0)
        boxes, observed = (
            [*map(tube, places), tube(500)],
            ([(1, 2, 2)] * 2, [(0, 2), (1, 2)], [(1, 0.9, 1), (1, 0.5, 1)]),
        )
        segments.append(Segment.from_arrays(boxes, *observed, features=looks))
    return Observations(stack_segments(segments), OBJECTS, PREDICATES)


def followed(paths):
    return sorted([index for _, index in nodes] for nodes, _ in paths.tolist())


def looks_link(earlier, later, config):
    return config.params * cosines(earlier, later)


@pytest.mark.slow
def test_a_link_reads_features_and_parameters(tmp_path):
    write_segments(tmp_path / "segments.npz", {"park": crossing(), "empty": observations([])})
    videos = read_segments(tmp_path / "segments.npz")
    assert followed(find_paths(videos, MHAConfig(gate=0.7))["park"]) == [[0, 1, 0, 1], [1, 0, 1, 0]]
    assert followed(find_paths(videos, MHAConfig(link=looks_link, params=1.0))["park"]) == [[0] * 4, [1] * 4]
    compiled = associate_grid._cache_size()
    assert len(find_paths(videos, MHAConfig(link=looks_link, params=0.1))["park"].tolist()) == 8
    assert associate_grid._cache_size() == compiled


def test_whole_numbers_in_params_compile_nothing():
    assert split_numbers(MHAConfig(params={"power": 2}))[0] == split_numbers(MHAConfig(params={"power": 3}))[0]


@pytest.mark.slow
def test_a_function_may_close_over_what_is_differentiated():
    one = Segment.from_arrays([tube(0), tube(300)], [(0, 0, 1)], [(0, 1)], [(1, 1, 1)])

    def score(bonus):
        config = MHAConfig(leaves=1, depth=1, node_score=lambda nodes, config: nodes.links[:, 0] + bonus)
        return mha_paths(stack_segments([one, one]), config).score[0, 0]

    assert jax.grad(score)(0.0) == 0.5


def test_the_functions_are_told_of_gaps():
    one = Segment.from_arrays([tube(0), tube(300)], [(0, 0, 1)], [(0, 1)], [(1, 1, 1)])
    segments = stack_segments([one, Segment.empty(), Segment.empty(), one])
    config = MHAConfig(
        link=lambda earlier, later, config: earlier.age[:, None] - later.age,
        node_score=lambda nodes, config: 10 * nodes.misses + nodes.links[:, 0],
        root_score=lambda segment, config: segment.scores.sum(1),
    )
    assert mha_paths(segments, config).tolist() == [([(0, 0), (3, 0)], (3 + 23) / 2)]


@pytest.mark.slow
def test_functions_see_the_same_in_a_pack_of_videos_as_in_one_alone():
    def link(earlier, later, config):
        overlaps = viou_link(earlier, later) * (earlier.spans[:, 1:] > 0)
        return overlaps + 1 / (1 + overlaps.sum(0))

    config = MHAConfig(
        link=link,
        node_score=lambda nodes, config: mha_node_score(nodes, config) * config.params[nodes.triplets[:, 1]],
        root_score=lambda segment, config: config.params[segment.triplets[:, 1]],
        params=np.array([1, 0.5, 0.01], np.float32),
    )
    videos = {seed: observations(random_video(seed, length=7)) for seed in range(2)}
    for name, paths in find_paths(videos, config).items():
        assert_same_paths(paths, mha_paths(videos[name].segments, config).tolist())


def test_misuse_of_functions_is_named():
    segments = crossing().segments
    with pytest.raises(InputError, match=r"link must return \[earlier, later\], here \(80, 20\)"):
        mha_paths(segments, MHAConfig(link=lambda earlier, later, config: earlier.age))
    with pytest.raises(InputError, match="node_score must return"):
        mha_paths(segments, MHAConfig(node_score=lambda nodes, config: nodes.scores))
    with pytest.raises(InputError, match="must be a function"):
        MHAConfig(link="mine")
    with pytest.raises(InputError, match="only numbers"):
        MHAConfig(params={"kind": "soft"})
    with pytest.raises(InputError, match="as the method itself"):
        AssociationConfig("mha", mha=CUSTOM)
    with pytest.raises(InputError, match="the same number"):
        stack_segments([take(segments, 0), take(crossing(None).segments, 0)])


@pytest.mark.slow
def test_a_batch_of_paths_keeps_its_videos_apart():
    videos = [observations(random_video(seed, length=7)) for seed in range(2)]
    batch = jax.vmap(mha_paths, (0, None))(stack_segments([video.segments for video in videos]), MHAConfig())
    listed = batch.tolist()
    assert len(listed) == 2
    assert listed[0] != listed[1]
    assert listed[1] == batch[1].tolist()
    assert len(to_relations(videos[1], batch[1], top=0)) == len(listed[1])
    with pytest.raises(InputError, match=r"paths\[0\]"):
        to_relations(videos[0], batch)


def test_siamese_association_follows_appearance_where_greedy_follows_place():
    video = crossing()
    assert followed(find_paths({"": video}, GreedyConfig())[""]) == [[0, 1, 0, 1], [1, 0, 1, 0]]
    config = SiameseConfig(weight=0.6)
    assert followed(find_paths({"": video}, config)[""]) == [[0] * 4, [1] * 4]
    stream = AssociationStream(config, OBJECTS, PREDICATES)
    found = [relation for number in range(4) for relation in stream.push(take(video.segments, number))]
    found += stream.close()
    assert sorted(relation.score for relation in found) == pytest.approx([0.5, 0.9])
    with pytest.raises(InputError, match="needs each tracklet's features"):
        associate({"": crossing(None)}, config)
    assert not len(associate({"": Observations([Segment.empty()], OBJECTS, PREDICATES)}, config)[""])


def test_mhra_follows_a_pair_and_splits_it_by_predicate():
    def segment(**confidences):
        triplets = [(0, PREDICATES.index(name), 1) for name in confidences]
        scores = [(1, confidence, 1) for confidence in confidences.values()]
        return Segment.from_arrays([tube(0), tube(300)], triplets, [(0, 1)] * len(scores), scores)

    steps = [{"left": 0.8, "chase": 0.2}, {}, {"left": 0.4}, {"watch": 0.5, "chase": 0.3}, {"left": 0.1, "chase": 0.5}]
    video = Observations(stack_segments([segment(**confidences) for confidences in steps]), OBJECTS, PREDICATES)
    for relations in associate({"first": video, "second": video}, MHRAConfig()).values():
        assert [(found.predicate, found.begin, found.end, round(found.score, 3)) for found in relations] == [
            ("left", 0, 60, 0.6),
            ("watch", 45, 75, 0.5),
            ("chase", 45, 90, 0.4),
            ("chase", 0, 30, 0.2),
            ("left", 60, 90, 0.1),
        ]
    paths = find_paths({"first": video}, MHRAConfig())["first"].tolist()
    assert max(paths, key=lambda path: path[1]) == ([(0, 0), (2, 0)], pytest.approx(0.6))
