"""`detect` in two processes on loopback."""

import os
import signal
import time

import pytest

from tests.helpers import MOUNT, RIDER, blank, clip, finish, start_two

# It notes each picture by its shade, and hangs at one while the file `stall` exists.
DETECTOR = f"""
import os, time
from pathlib import Path
from jaxvrd import Detections

def find(images):
    here = Path(__file__).parent
    for image in images:
        with (here / "seen").open("a") as seen:
            seen.write(f"{{image[0, 0, 0]}}\\n")
        while image[0, 0, 0] == 30 and (here / "stall").exists():
            (here / "stalled").write_text(str(os.getpid()))
            time.sleep(0.1)
    return [Detections([{RIDER}, {MOUNT}], ["person", "horse"]) for _ in images]
"""


def visible_content(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".jaxvrd" not in file.parts)
    return {file.relative_to(folder): file.read_bytes() for file in files}


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
def test_two_hosts_give_the_folder_that_one_gives_and_a_kill_costs_only_unfinished_inputs(cli, tmp_path):
    (tmp_path / "finder.py").write_text(DETECTOR)
    # Namesakes make the order matter. The first host gets the first, third and fifth input.
    pictures = [blank(tmp_path / f"in/{shade}/a.png", colour=(shade,) * 3) for shade in (10, 20, 30, 40)]
    (tmp_path / "in/broken.jpg").write_text("no picture")
    inputs = [*pictures, tmp_path / "in/broken.jpg", clip(tmp_path / "in/a.mp4", [0, 0.1, 0.2])]
    command = "detect", *inputs, "--detector", f"{tmp_path}/finder.py:find", "--set", "crops=0", "motion=false", "-o"
    cli(*command, tmp_path / "one/out", status=2)

    (tmp_path / "stall").touch()
    first, second = start_two(*command, tmp_path / "two/out")
    try:
        wait_for((tmp_path / "stalled").exists)
        os.kill(first.pid, signal.SIGKILL)
        ((printed, said),) = finish(second)
    finally:
        first.kill()
        second.kill()
        first.communicate()
    assert "person #0 ride horse #1" in printed
    assert "Running on 1 x cpu." in said

    (tmp_path / "stall").unlink()
    (tmp_path / "seen").unlink()
    first, second = start_two(*command, tmp_path / "two/out")
    finish(second)
    finish(first, status=2)
    assert (tmp_path / "seen").read_text().split() == ["30"]
    assert visible_content(tmp_path / "two/out") == visible_content(tmp_path / "one/out")
    assert not (tmp_path / "two/out/.jaxvrd/hosts").exists()
