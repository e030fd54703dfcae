"""Videos with a crowded segment among many small ones."""

import tracemalloc

import numpy as np
import pytest

from jaxvrd import EntityConfig, InputError, MHAConfig, Observations, Segment, associate, read_segments, write_segments
from jaxvrd.association import packing
from tests.helpers import OBJECTS, PREDICATES, assert_same_relations, observations, random_video, tube


def test_one_crowded_segment_pads_no_other(tmp_path):
    small = Segment.from_arrays([tube(0), tube(300)], [(0, 0, 1)], [(0, 1)], [(1, 1, 1)])
    crowded = Segment.from_arrays([tube(0)] * 640, [(0, 0, 1)] * 3200, [(0, 1)] * 3200, np.ones((3200, 3)))
    tracemalloc.start()
    try:
        write_segments(tmp_path / "a.npz", {"v": Observations([small] * 999 + [crowded], OBJECTS, PREDICATES)})
        videos = read_segments(tmp_path / "a.npz")
        (pack,) = packing.pack_videos(videos, True)
        last = pack.segments(pack.table(videos), 999, pack.window)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert last.mask.sum() == 3200
    assert peak < 100e6  # padded alike, the segments take 420 MB


def test_a_split_is_named_for_each_video(tmp_path):
    write_segments(tmp_path / "a.npz", dict.fromkeys("ab", observations(random_video(0))))
    np.savez(tmp_path / "b.npz", **dict(np.load(tmp_path / "a.npz")) | {"splits": ["test"]})
    with pytest.raises(InputError, match="one split for each"):
        read_segments(tmp_path / "b.npz", "test")


@pytest.mark.slow
@pytest.mark.parametrize("config", [MHAConfig(), EntityConfig()], ids=["mha", "entity"])
def test_a_video_taken_in_windows_gives_the_same_relations(config, monkeypatch):
    videos = {seed: observations(random_video(seed, length=21)) for seed in range(2)}
    whole = associate(videos, config, top=0)
    monkeypatch.setattr(packing, "_BYTES_AT_A_TIME", 150_000)
    monkeypatch.setattr("jaxvrd.association.batched.associate_grid", None)
    for name, relations in associate(videos, config, top=0).items():
        assert_same_relations(relations, whole[name])
