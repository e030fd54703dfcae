"""`jaxvrd serve`, on loopback."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import requests
import uvicorn

import jaxvrd
from jaxvrd import InputError, RelationDetector
from jaxvrd.cli import main
from jaxvrd.serving import app
from jaxvrd.serving.access import Access
from tests.helpers import blank, clip, start
from tests.outside.detector import find_riders
from tests.results.pages import chromium

TOKEN = "a secret of some length"
FINDER = ["--detector", "tests.outside.detector:find_riders"]


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    media = blank(folder / "ride.png"), clip(folder / "ride.mp4", np.arange(20) / 10)
    assert not main(["detect", *map(str, media), *FINDER, "-o", str(folder)])
    return folder


@contextmanager
def serving(folder=None, finder=find_riders, access=None):
    guarded = (access or Access()).guard(app.make_app(RelationDetector(detector=finder), folder))
    server = uvicorn.Server(uvicorn.Config(guarded, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder) as url:
        yield url


def test_eight_clients_get_what_python_gives_for_their_own_names(url, folder):
    detector = RelationDetector(detector=find_riders)
    jobs = [(name, verb) for name in ("ride.png", "ride.mp4") for verb in ("ride", "on", "feed", "hold,near")]

    def ask(job):
        return requests.post(f"{url}detect", (folder / job[0]).read_bytes(), params={"predicates": job[1]}).json()

    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(ask, jobs))
    assert answers == [detector(folder / name, predicates=verbs.split(",")).to_dict() for name, verbs in jobs]
    assert answers[0]["relations"][0]["triplet"] == ["person", "ride", "horse"]


def test_it_reads_no_file_that_a_request_names(url, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for body in (b"ride.png", str(folder / "ride.png").encode(), b"ffconcat version 1.0\nfile ride.mp4\n", b""):
        assert requests.post(f"{url}detect", body).status_code == 400
    (folder / "names.txt").write_text("private")
    answer = requests.post(f"{url}detect?predicates=names.txt", (folder / "ride.png").read_bytes())
    assert "private" not in answer.text
    for name in ("names.txt", "ride.png", ".jaxvrd/index.sqlite", "report_files/%2e%2e/names.txt", "%00.relations.jpg"):
        assert requests.get(url + name).status_code == 404


def test_the_folder_is_searched_and_its_videos_seek(url, folder):
    rows = requests.get(f"{url}search?predicate=ride&min_score=0.1").json()
    wanted = jaxvrd.search(folder, predicate="ride", min_score=0.1, absolute=False)
    assert rows == [row._asdict() for row in wanted]
    assert {row["source"] for row in rows} == {"ride.png", "ride.mp4"}
    refusal = requests.get(f"{url}search?predicate=wear&object=helmet&absent=true")
    assert (refusal.status_code, str(folder) in refusal.text) == (400, False)
    (video,) = (folder / "report_files").glob("*.mp4")
    part = requests.get(f"{url}report_files/{video.name}", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, video.read_bytes()[10:20])
    assert "/detect" in requests.get(f"{url}openapi.json").json()["paths"]


def test_other_sites_are_refused(url):
    def status(**headers):
        return requests.get(
            f"{url}search", headers={key.replace("_", "-"): headers[key] for key in headers}
        ).status_code

    assert status() == status(Host="localhost:1") == status(Origin=url.rstrip("/")) == 200
    assert status(Host="evil.example") == status(Host="127.0.0.1.evil.example") == status(Host="[") == 400
    assert status(Origin="http://evil.example") == status(Origin="null") == status(Origin="http://127.0.0.1:1") == 403
    assert status(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="script") == 403


def test_any_other_address_needs_a_token():
    for arguments in (["0.0.0.0"], ["::"], ["192.0.2.1", "short"], ["127.0.0.1", "", ["proxy.example"]]):
        with pytest.raises(InputError, match="JAXVRD_TOKEN"):
            Access(*arguments)
    with serving(access=Access("0.0.0.0", TOKEN)) as url:  # it still listens on loopback
        assert requests.get(url).status_code == requests.get(url, {"token": "é"}).status_code == 401
        assert requests.get(f"{url}health").status_code == 200
        assert requests.get(url, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        page = requests.get(url, {"token": TOKEN})
        assert (page.status_code, page.url) == (200, url)


def test_past_its_limits_it_refuses_while_it_is_busy(folder, monkeypatch, tmp_path):
    monkeypatch.setattr(app, "MAX_REQUESTS", 1)
    busy, release = threading.Event(), threading.Event()
    picture = (folder / "ride.png").read_bytes()

    def slow(images):
        busy.set()
        release.wait()
        return find_riders(images)

    with serving(finder=slow) as url, ThreadPoolExecutor(1) as client:
        first = client.submit(requests.post, f"{url}detect", picture)
        busy.wait()
        statuses = [requests.post(f"{url}detect", picture).status_code, requests.get(f"{url}health").status_code]
        release.set()
        assert [first.result().status_code, *statuses] == [200, 503, 200]
        long = clip(tmp_path / "long.mp4", [0, 100, 200]).read_bytes()
        assert "seconds of video" in requests.post(f"{url}detect", long).text
        monkeypatch.setattr(app, "MAX_BYTES", 10)
        assert requests.post(f"{url}detect", b"x" * 11).status_code == 413
        assert requests.post(f"{url}detect", iter([b"x" * 11])).status_code == 413


def test_on_the_page_a_file_is_dropped_its_names_changed_and_a_relation_chosen(url, folder):
    drop = """(bytes) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(bytes)], "<b>new.png", { type: "image/png" }));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        page.wait_for_selector("#filters:not([inert])", state="attached")
        page.evaluate(drop, list((folder / "ride.png").read_bytes()))
        page.wait_for_selector("#viewer[open] .relation")
        assert page.inner_text("#title") == "<b>new.png"
        page.click("#close")
        page.fill("#try [name=predicates]", "feed, under")
        page.click("#try button")
        page.wait_for_selector("#viewer[open]")
        if page.is_enabled("#everything"):
            page.check("#everything")
        assert "ride" not in page.inner_text("#relations")
        page.click(".relation:has-text('feed') >> nth=0")
        assert "feed" in page.inner_text("#chosen")
        page.wait_for_selector("#stage rect")
        page.click("#close")
        page.set_input_files("#try [name=media]", folder / "ride.mp4")
        page.wait_for_selector("#viewer[open] video")
        assert page.locator(".card").count() == 3
        assert not errors


def test_the_command_starts_and_stops(folder):
    process = start("serve", folder, "--port", "0", *FINDER, "--set", "crops=0")
    try:
        url = process.stdout.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        assert requests.get(f"{url}health").json() == {"status": "ok"}
    finally:
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=60)[1]
