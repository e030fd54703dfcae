import jax
import numpy as np
import pytest

from jaxvrd import GreedyConfig, find_paths
from jaxvrd.association.batched import map_settings
from tests.helpers import assert_same_paths, observations, random_video
from tests.oracles import association as oracle


@pytest.mark.parametrize("pool", ["mean", "max", "sum"])
def test_gives_the_oracles_paths(pool):
    plain = {seed: random_video(seed, exact=seed % 2) for seed in range(40)}
    plain |= {"one triplet": random_video(1, exact=True, length=3, crowd=200, triplets=1), "empty": []}
    for gate in (0.5, 0.7):
        found = find_paths({name: observations(video) for name, video in plain.items()}, GreedyConfig(gate, pool))
        for name, video in plain.items():
            assert_same_paths(found[name], oracle.greedy(video, getattr(np, pool), gate))


def test_the_batches_of_an_accelerator_equal_single_runs(monkeypatch):
    videos = {seed: observations(random_video(seed, exact=True)) for seed in range(60)}
    configs = [GreedyConfig(gate) for gate in (0, 0.5, 1)]
    wanted = [{name: paths.tolist() for name, paths in find_paths(videos, config).items()} for config in configs]
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert dict(map_settings(videos, configs, lambda _, paths: paths.tolist())) == dict(enumerate(wanted))
