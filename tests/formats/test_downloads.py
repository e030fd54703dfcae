"""Downloads that fail, from a server on loopback."""

import http.server
import os
import socket
import threading
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants

from jaxvrd import InputError
from jaxvrd.core.cache import cache_folder
from jaxvrd.formats.downloads import Remote, download
from jaxvrd.formats.weights import Published, fetch

REVISION = "a" * 40
NETWORK = Published("Tiny", "tests/tiny", REVISION, 1)
CONTENT = bytes(1000)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Answers every request with `status`, and with `length` of the content's bytes. It stands in for the Hub too."""
    state = SimpleNamespace(status=200, length=len(CONTENT))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(state.status)
            for name, value in {"Content-Length": len(CONTENT), "ETag": "b" * 40, "X-Repo-Commit": REVISION}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(CONTENT[: state.length])

        def log_message(self, *_):
            pass

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": state.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": state.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        # No request may leave this machine, even if a later client finds its address in another way.
        assert huggingface_hub.hf_hub_url(NETWORK.repository, "a").startswith(state.url)
        huggingface_hub.close_session()  # it keeps the proxies that it started with
        yield state
        huggingface_hub.close_session()
        server.shutdown()


def get_network(site):
    fetch([NETWORK])


def get_dataset(site):
    download("tiny", Remote(f"{site.url}/", {"a.json": None}), "demo")


def contents(tmp_path):
    """Of the cache's files that hold a part of the download."""
    files = [file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file() and not file.is_symlink()]
    return [content for content in files if content.startswith(b"\0")]


either = pytest.mark.parametrize("get", [get_network, get_dataset])


@either
@pytest.mark.parametrize(
    ("status", "message"),
    [(403, "403 Forbidden. Your network may block"), (429, "429 Too Many Requests. Wait"), (503, "503 Service")],
)
def test_the_servers_answer_is_named(get, status, message, site):
    site.status = status
    with pytest.raises(InputError, match=message):
        get(site)


def test_offline_mode_is_named(site, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"offline mode is on. Unset HF_HUB_OFFLINE"):
        get_network(site)


@either
def test_a_proxy_that_is_down_is_named_without_its_password(get, site, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match=r"Connection refused.*the proxy that HTTP_PROXY names") as refusal:
            get(site)
    assert "secret" not in str(refusal.value)


@either
def test_a_socks_proxy_is_named(get, site, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match="the proxy that ALL_PROXY names"):
            get(site)


@either
def test_a_download_that_breaks_off_leaves_nothing(get, site, tmp_path):
    site.length = 100
    with pytest.raises(InputError, match="Could not download"):
        get(site)
    assert contents(tmp_path) == []


@pytest.mark.parametrize(
    ("get", "left"),
    [
        (get_network, "models/models--tests--tiny/blobs/bbbb.1234abcd.incomplete"),
        (get_dataset, "downloads/tiny/tmpx8k2j1"),
        (get_dataset, "downloads/tiny/.archive.partial/a.json"),
    ],
)
def test_what_a_killed_download_left_is_removed(get, left, site, tmp_path):
    folder, name = left.rsplit("/", 1)
    (cache_folder(folder) / name).write_bytes(CONTENT[:100])
    get(site)
    assert contents(tmp_path) == [CONTENT]
