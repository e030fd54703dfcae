"""`jaxvrd watch` on cameras, pipes and webhooks that the tests start on loopback."""

import csv
import http.server
import json
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from jaxvrd import RelationDetector
from jaxvrd.formats.cameras import connections
from jaxvrd.formats.urls import without_secrets
from jaxvrd.results import webhook
from tests.helpers import ROOT, clip
from tests.outside.detector import find_riders
from tests.results.pages import chromium

FINDER = ["--detector", "tests.watching.test_watch:sure_riders", "--set", "crops=0"]
RULES = """
[[rule]]
name = "rider"
predicate = "ride"
object = "horse"
"""


def sure_riders(images):
    return [type(found)(found.boxes, found.labels) for found in find_riders(images)]


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "site.toml").write_text(RULES)
    return tmp_path / "site.toml"


@contextmanager
def camera(port, speed=1):
    script = Path(__file__).with_name("camera.py")
    with subprocess.Popen([sys.executable, script, str(port), str(speed)], stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        # A trial connection would use the server up. It stops listening once a client has come.
        is_up = re.compile(rf"(?m)^ *\d+: \w+:{port:04X} \S+ (0A|01) ")
        while not is_up.search(Path("/proc/net/tcp").read_text()):
            assert server.poll() is None
            time.sleep(0.02)
        try:
            yield
        finally:
            server.kill()


def watch(*arguments, **streams):
    command = [sys.executable, "-m", "jaxvrd", "watch", *map(str, arguments), *FINDER]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(command, cwd=ROOT, text=True, **streams)


def kinds(text):
    return [json.loads(line)["event"] for line in text.splitlines()]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_camera_that_is_killed_and_started_again_is_followed_and_its_password_is_kept(tmp_path, port, rules):
    out, lines, said = tmp_path / "out", tmp_path / "lines", tmp_path / "said"

    def wait_for(file, text, count=1):
        deadline = time.monotonic() + 200
        while file.read_text().count(text) < count:
            assert process.poll() is None and time.monotonic() < deadline, said.read_text()
            time.sleep(0.05)

    url = f"http://admin:s3cret@127.0.0.1:{port}/1?key=s3cret"
    with ExitStack() as stack:
        streams = {"stdout": stack.enter_context(lines.open("w")), "stderr": stack.enter_context(said.open("w"))}
        with camera(port, 4):
            process = watch(url, "--rules", rules, "-o", out, **streams)
            stack.callback(process.kill)
            wait_for(lines, '"begin"')
        wait_for(said, "Reconnecting")
        before = kinds(lines.read_text())
        with camera(port, 4):
            wait_for(lines, '"begin"', before.count("begin") + 1)
            process.send_signal(signal.SIGTERM)
            process.wait(120)
    # Frames that are dropped on a busy machine can split an episode, so their number is not fixed.
    events, messages = [json.loads(line) for line in lines.read_text().splitlines()], said.read_text()
    begun, ended = (sorted(e["subject_id"] for e in events if e["event"] == kind) for kind in ("begin", "end"))
    assert before.count("begin") == before.count("end")
    assert begun == ended
    earlier, later = events[: len(before)], events[len(before)]
    assert later["subject_id"] > max(event["subject_id"] for event in earlier)
    assert later["seconds"][0] >= earlier[-1]["seconds"][1] - 0.1
    assert process.returncode == 128 + signal.SIGTERM
    assert "Reconnecting" in messages
    assert "connected again" in messages
    files = [file for file in out.rglob("*") if file.is_file()]
    assert "s3cret" not in messages
    assert [file for file in files if b"s3cret" in file.read_bytes()] == []
    assert kinds((out / "events.jsonl").read_text()) == kinds(lines.read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_slow_reader_skips_to_the_newest_frame_and_is_told(port, monkeypatch):
    monkeypatch.setattr("jaxvrd.formats.cameras._MAX_WAITING", 4)
    said = []
    monkeypatch.setattr("jaxvrd.formats.cameras.log.warning", said.append)
    stop, seconds = threading.Event(), []
    with camera(port, 8):
        for connection in connections(f"http://127.0.0.1:{port}/1", stop):
            for frame in connection.frames():
                seconds.append(frame.second)
                time.sleep(0.2)
                if len(seconds) == 6:
                    stop.set()
    assert seconds[-1] > 0.5  # six frames in a row would span a quarter of a second
    assert re.search(r"\d+ of \d+ frames were dropped", said[-1])


@pytest.mark.slow
def test_a_recording_behind_a_url_or_on_standard_input_is_read_whole_and_ends(server, rules):
    video = clip(server.folder / "ride.mp4", np.arange(120) / 10)
    detector = RelationDetector(detector=sure_riders, predicates=["ride"])
    ends = [event.relation for event in detector.stream(f"{server.url}ride.mp4") if event.kind == "end"]
    assert {(relation.begin, relation.end) for relation in ends} == {(0, 120)}
    with video.open("rb") as file:
        lines, _ = watch("-", "--rules", rules, stdin=file).communicate(timeout=120)
    assert json.loads(lines.splitlines()[1])["seconds"] == [0, 12]


def test_a_source_that_cannot_be_read_is_named_without_its_password(cli, port, tmp_path):
    url = f"rtsp://admin:s3cret@127.0.0.1:{port}/1?token={'a' * 5000}"
    for arguments in (["watch", url, *FINDER], ["detect", url, "-o", tmp_path / "out", *FINDER]):
        message = cli(*arguments, status=2).err
        assert f"rtsp://127.0.0.1:{port}/1" in message
        assert "s3cret" not in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://admin:p@ss/w#rd?@cam:554/live/1", "rtsp://cam:554/live/1"),
        ("http://cam/video.cgi?user=admin&pwd=secret", "http://cam/video.cgi"),
        ("rtsp://cam/user=admin_password=secret_channel=1.sdp", "rtsp://cam/"),
        ("http://cam/video?pwd=top@secret", "http://…"),
    ],
)
def test_a_password_is_left_out_wherever_it_stands(url, name):
    assert without_secrets(url) == name


@contextmanager
def receiver(answers):
    """It gives these statuses in turn, and then 200. None never answers."""
    received, done = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status = answers.pop(0) if answers else 200
            if status is None:
                done.wait()
                return
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/s3cret", received
        done.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("answers", "tries", "lost"), [([], 2, 0), ([500, 503], 4, 0), ([500] * 8, 8, 2), ([404], 2, 1), ([None], 1, 2)]
)
def test_no_webhook_costs_a_line_of_output(cli, tmp_path, rules, monkeypatch, answers, tries, lost):
    monkeypatch.setattr(webhook, "_PAUSE", 0)
    monkeypatch.setattr(webhook, "_LAST_WAIT", 1 if None in answers else 60)
    monkeypatch.setattr(webhook, "TIMEOUT", 60)
    video = clip(tmp_path / "ride.mp4", np.arange(20) / 10)
    with receiver(list(answers)) as (url, received):
        said = cli("watch", video, "--rules", rules, "--webhook", url, *FINDER)
        assert len(received) == tries
    assert kinds(said.out) == ["begin", "end"]
    assert received[0] == json.loads(said.out.splitlines()[0])
    assert (f"{lost} of 2 events did not reach" in said.err) == bool(lost)
    assert "s3cret" not in said.err


def test_if_standard_output_fails_the_webhook_still_gets_every_end(cli, tmp_path, rules, monkeypatch):
    def fail(alert):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("jaxvrd.cli.watch._print", fail)
    with receiver([]) as (url, received):
        video = clip(tmp_path / "ride.mp4", np.arange(90) / 10)
        assert "No space" in cli("watch", video, "--rules", rules, "--webhook", url, *FINDER, status=2).err
    assert [event["event"] for event in received] == ["begin", "end"]


def test_a_stream_that_is_stopped_before_its_first_frame_just_ends():
    stop = threading.Event()
    stop.set()
    assert list(RelationDetector(detector=sure_riders).stream(np.zeros((9, 4, 4, 3), np.uint8), stop=stop)) == []


def test_a_webhook_that_refuses_or_is_no_address(cli, tmp_path, rules, port, monkeypatch):
    monkeypatch.setattr(webhook, "_PAUSE", 0)
    watching = "watch", clip(tmp_path / "ride.mp4", np.arange(20) / 10), "--rules", rules, *FINDER
    assert kinds(cli(*watching, "--webhook", f"http://127.0.0.1:{port}/").out) == ["begin", "end"]
    assert "http://" in cli(*watching, "--webhook", "file:///alerts", status=2).err


def test_the_walk_through_runs(cli, tmp_path, monkeypatch, server):
    """Its camera is a recording on loopback, and a stand-in finds one person, who has no helmet."""
    page = (ROOT / "docs/watch.md").read_text().partition("\n## Rules")[0]
    clip(server.folder / "1.mp4", np.arange(50) / 10)
    monkeypatch.chdir(tmp_path)
    Path("site.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    outputs = []
    with receiver([]) as (url, received):
        for line in re.findall(r"(?m)^\$ jaxvrd ([^|\n]*)", page):
            line = re.sub(r"rtsp://\S+", f"{server.url}1.mp4", re.sub(r"https://\S+", url, line))
            outputs.append(cli(*shlex.split(line), *FINDER * line.startswith("watch")).out)
    watched, summary = outputs
    assert kinds(watched) == [event["event"] for event in received] == ["begin", "end"]
    (total,) = csv.DictReader(summary.splitlines())
    assert total["source"].startswith(f"watch:{server.url}1.mp4 from 2")
    assert (total["subjects"], total["seconds"]) == ("1", "5.0")
    with chromium() as browser:
        report = browser.new_page()
        report.goto(f"{(tmp_path / 'alerts/report.html').as_uri()}#predicate=wearing&object=helmet&absent=1&summary=1")
        assert report.inner_text("#summary tr >> nth=1").split("\t")[1:] == ["person not wearing helmet", "1", "5.0"]
    assert (
        tmp_path / "alerts" / json.loads(Path("alerts/events.jsonl").read_text().splitlines()[0])["snapshot"]
    ).exists()
