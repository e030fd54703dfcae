import numpy as np
import pytest

from jaxvrd import GreedyConfig, find_paths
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
