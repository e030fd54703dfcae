"""Training with pixels holds each video against its annotation."""

import numpy as np
import pytest

from jaxvrd import Track
from jaxvrd.core.records import VideoAnnotation
from jaxvrd.formats.vidvrd import write_annotation
from tests.helpers import tube
from tests.media import encode, quarters

SETTINGS = "steps=2", "batch_size=2", "appearance=tests.outside.encoder:MeanColour"


@pytest.fixture
def train(cli, tmp_path):
    """The annotation has 38 frames of 64 x 32, and frame 37 is among those that are described."""
    tracks = (
        Track(0, "dog", 1, np.arange(38), np.tile(tube(0, side=30)[0], (38, 1))),
        Track(1, "ball", 1, np.arange(38), np.tile(tube(32, side=30)[0], (38, 1))),
    )
    video = VideoAnnotation("a", 38, tracks, ("chase",), np.array([[0, 1]]), np.array([[0, 38]]), (64, 32))
    write_annotation(tmp_path / "data/train/a.json", video)

    def run(frames, width, status):
        encode(tmp_path / "data/videos/a.mp4", [quarters(width, width // 2)] * frames)
        places = "--data", tmp_path / "data", "--workdir", tmp_path / "run"
        return cli("train", "--config", "vidvrd_linear", *places, "--set", *SETTINGS, "scored=false", status=status).err

    return run


def test_another_video_is_refused_and_one_a_frame_short_trains(train, tmp_path):
    assert "has 76 frames of 64 x 32 at 10 a second, but the annotation of a has 38 frames" in train(76, 64, status=2)
    assert "has 38 frames of 32 x 16 at 10 a second, but the annotation of a has 38" in train(38, 32, status=2)
    assert "Its last frame stands in" in train(37, 64, status=0)
    assert (tmp_path / "run/model.safetensors").exists()
