from dataclasses import replace

import chex
import jax
import numpy as np
import pytest

from jaxvrd import (
    InputError,
    MHAConfig,
    Observations,
    Segment,
    associate,
    find_paths,
    mha_init,
    mha_paths,
    mha_step,
    stack_segments,
)
from jaxvrd.association.compiled import associate_grid
from jaxvrd.core.arrays import take
from jaxvrd.core.settings import flatten
from tests.helpers import OBJECTS, PREDICATES, assert_same_paths, observations, random_video, tube
from tests.oracles import association as oracle

EXACT = {"alpha": 0.5, "beta": 0.5, "gamma": 2}
SHAPES = [(5, 2, 3), (2, 1, 1), (3, 3, 3), (4, 4, 0)]


def check(plain, config):
    found = find_paths({name: observations(video) for name, video in plain.items()}, config)
    for name, video in plain.items():
        assert_same_paths(found[name], oracle.mha(video, **flatten(config)))
        nodes = [node for path, _ in found[name].tolist() for node in path]
        assert len(set(nodes)) == len(nodes) or config.depth > config.misses + 2
    return found


def filled(videos):
    """Past 16 segments every input has one shape, which saves compilations."""
    return videos | {"filler": random_video(0, length=17, exact=True)}


@pytest.mark.slow
@pytest.mark.parametrize(("leaves", "depth", "misses"), SHAPES)
def test_random_settings_give_the_oracles_paths(leaves, depth, misses):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        config = MHAConfig(*rng.uniform(0.2, 0.8, 4), seed % 2, leaves, depth, misses)
        check({number: random_video(100 * seed + number) for number in range(15)}, config)


@pytest.mark.parametrize(("leaves", "depth", "misses"), SHAPES)
def test_ties_break_as_defined(leaves, depth, misses):
    videos = {seed: random_video(seed, exact=True) for seed in range(40)}
    videos["one triplet"] = random_video(1, exact=True, length=3, crowd=200, triplets=1)
    for gate in (0.25, 0.5):
        check(videos, MHAConfig(**EXACT, gate=gate, leaves=leaves, depth=depth, misses=misses))


def test_triplets_that_share_a_hash_stay_apart():
    names = [str(number) for number in range(4097)]
    for seed in range(5):
        video = random_video(seed, length=17)
        segments = observations(video).segments
        colliding = Observations(replace(segments, triplets=segments.triplets * np.int32([1, 4096, 1])), OBJECTS, names)
        assert_same_paths(find_paths({"": colliding}, MHAConfig())[""], oracle.mha(video))


@pytest.mark.slow
def test_vmap_gives_each_videos_paths_and_gradients():
    plain = [random_video(seed, length=length) for seed, length in enumerate((14, 2, 7))]
    batch = stack_segments([observations(video).segments for video in plain])

    def total(gamma):
        paths = jax.vmap(mha_paths, (0, None))(batch, MHAConfig(gamma=gamma))
        return paths.score.sum(where=paths.mask)

    paths = jax.vmap(mha_paths, (0, None))(batch, MHAConfig())
    for number, video in enumerate(plain):
        assert_same_paths(paths[number], oracle.mha(video))
    ends = [sum(score for video in plain for _, score in oracle.mha(video, gamma=0.6 + move)) for move in (1e-6, -1e-6)]
    assert jax.grad(total)(0.6) == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-3)


def steady(present):
    one = [(0, 0, 1)], [(0, 1)], [(1.0, 0.75, 1.0)]
    return [
        (15 * number, np.array([tube(0), tube(300)]), *(one if there else ([], [], [])))
        for number, there in enumerate(present)
    ]


def test_gaps_and_empty_input():
    cases = {"three": [1, 0, 0, 0, 1], "four": [1, 0, 0, 0, 0, 1], "single": [1], "silent": [0, 0], "empty": []}
    found = check(filled({name: steady(present) for name, present in cases.items()}), MHAConfig(**EXACT))
    assert [len(found[name].tolist()) for name in cases] == [1, 2, 1, 0, 0]


def test_relations_equal_the_oracles():
    plain = {seed: random_video(seed) for seed in range(10)}
    for name, relations in associate(
        {name: observations(video) for name, video in plain.items()}, MHAConfig(), top=5
    ).items():
        wanted = oracle.best_relations(plain[name], oracle.mha(plain[name]), OBJECTS, PREDICATES, top=5)
        assert [(*found[:3], found.begin, found.end) for found in relations] == [
            (*row["triplet"], *row["duration"]) for row in wanted
        ]
        for found, row in zip(relations, wanted, strict=True):
            np.testing.assert_allclose([found.subject_boxes, found.object_boxes], [row["sub_traj"], row["obj_traj"]])


def test_partial_tracklets_trim_the_relation():
    def video(*spans):
        segments = [Segment.from_arrays(*steady([1])[0][1:], spans=pair) for pair in spans]
        return Observations(stack_segments(segments), OBJECTS, PREDICATES)

    videos = {
        "trimmed": video([(2, 30), (7, 30)], [(0, 20), (0, 25)]),
        "apart": video([(0, 15), (15, 30)]),
        "filler": observations(steady([0] * 17)),
    }
    relations = associate(videos, MHAConfig())
    assert [(found.begin, found.end, len(found.object_boxes)) for found in relations["trimmed"]] == [(7, 35, 28)]
    assert not len(relations["apart"])


@pytest.mark.slow
def test_padding_and_batching_change_nothing():
    videos = {seed: observations(random_video(seed, length=17)) for seed in range(5)}
    together = find_paths(videos, MHAConfig())
    for name, video in videos.items():
        padded = Observations(video.segments.padded(40, 400, leading=[25]), video.objects, video.predicates)
        for alone in (video, padded):
            assert_same_paths(find_paths({name: alone}, MHAConfig())[name], together[name].tolist())


def test_real_valued_settings_compile_nothing():
    videos = {"": observations(random_video(0, length=17))}
    first = find_paths(videos, MHAConfig())[""].tolist()
    compiled = associate_grid._cache_size()
    assert (
        find_paths(videos, MHAConfig(alpha=0, beta=np.float32(1), gamma=2, gate=np.float64(0.9), scale=1))[""].tolist()
        != first
    )
    assert associate_grid._cache_size() == compiled


def test_the_state_keeps_its_shape_whatever_the_length():
    short, long = (observations(random_video(0, length=length)).segments for length in (2, 50))
    state = mha_init(MHAConfig(), short)
    chex.assert_trees_all_equal_shapes_and_dtypes(state, mha_init(MHAConfig(), long))
    chex.assert_trees_all_equal_shapes_and_dtypes(state, jax.eval_shape(mha_step, state, take(long, 0), MHAConfig())[0])
    with jax.enable_x64():
        chex.assert_trees_all_equal_shapes_and_dtypes(
            state, jax.eval_shape(mha_step, state, take(long, 0), MHAConfig())[0]
        )


def test_misuse_is_named():
    segments = observations(random_video(0)).segments
    with pytest.raises(InputError, match="one segment"):
        mha_step(mha_init(MHAConfig(), segments), segments, MHAConfig())
    with pytest.raises(InputError, match="given to mha_init"):
        mha_step(mha_init(MHAConfig(), segments), take(segments, 0), MHAConfig(depth=3))
    for bad in ({"depth": 0}, {"leaves": 2.5}, {"alpha": float("nan")}, {"misses": -1}):
        with pytest.raises(InputError, match=next(iter(bad))):
            MHAConfig(**bad)
