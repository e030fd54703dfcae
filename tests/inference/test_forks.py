"""A detector in a process that was forked after JAX had started."""

import multiprocessing

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector
from tests.helpers import MOUNT, RIDER

RIDING = Detections([RIDER, MOUNT], ["person", "horse"])
CLIP = np.zeros((2, 240, 320, 3), np.uint8)
INHERITED = {}


def use_inherited(media, objects):
    return INHERITED["detector"](media, objects)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_fails_at_once_and_names_spawn(monkeypatch):
    detector = RelationDetector()
    detector(None, RIDING)
    monkeypatch.setitem(INHERITED, "detector", detector)
    tasks = [
        (detector, (None, RIDING)),
        (detector.images, ([None], [RIDING])),
        (use_inherited, (None, RIDING)),
        (use_inherited, (CLIP, {0: RIDING})),
        (RelationDetector, ()),
    ]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for function, arguments in tasks:
            with pytest.raises(InputError, match="spawn"):
                pool.apply_async(function, arguments).get(timeout=120)  # so that a hang fails the test
    assert detector(None, RIDING)[0].object == "horse"
