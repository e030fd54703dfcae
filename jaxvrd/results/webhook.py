"""Sends events to a URL. Nothing that the receiver does can hold up the sender."""

import queue
import threading
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.formats.files import to_json

TIMEOUT = 5.0  # seconds, for a connection and for an answer
RETRIES = 3
_PAUSE = 0.25  # seconds; the pause between tries doubles from it
_MAX_WAITING = 1000  # events; further ones are not sent
_LAST_WAIT = 5.0  # seconds that `close` gives the events that still wait


class Webhook:
    """POSTs each event as JSON, in order, from a thread. Messages name only the host: the rest is often a key."""

    def __init__(self, url: str) -> None:
        bad_url = "--webhook needs an address that starts with http:// or https://."
        try:
            parts = urlsplit(requests.Request("POST", url).prepare().url or "")
        except (requests.RequestException, ValueError):
            raise InputError(bad_url) from None
        require(parts.scheme in ("http", "https") and parts.hostname, bad_url)
        self._url = url
        self._host = parts.hostname
        self._waiting: queue.Queue[bytes | None] = queue.Queue()
        self._events = self._delivered = 0
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def send(self, event: dict[str, Any]) -> None:
        """Queues an event, and returns at once."""
        self._events += 1
        if self._waiting.qsize() < _MAX_WAITING:
            self._waiting.put(to_json(event))

    def close(self) -> None:
        """Waits a few seconds for the queued events, and says how many did not arrive."""
        self._waiting.put(None)
        self._thread.join(_LAST_WAIT)
        if lost := self._events - self._delivered:
            log.warning(f"{lost:,} of {self._events:,} events did not reach the webhook at {self._host}.")

    def _send_all(self) -> None:
        retry = Retry(
            RETRIES,
            backoff_factor=_PAUSE,
            allowed_methods=["POST"],
            status_forcelist=[429, *range(500, 600)],
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retry))
            while body := self._waiting.get():
                if fault := self._post(session, body):
                    log.warning(f"The webhook at {self._host} {fault}, so an event did not reach it.")
                else:
                    self._delivered += 1

    def _post(self, session: requests.Session, body: bytes) -> str:
        """POSTs an event. Returns what went wrong, or "". A redirect is not followed: it would become a GET."""
        headers = {"Content-Type": "application/json"}
        try:
            with session.post(
                self._url, body, headers=headers, timeout=TIMEOUT, stream=True, allow_redirects=False
            ) as answer:
                return "" if answer.status_code < 300 else f"answered {answer.status_code}"
        except requests.RequestException:
            return "did not answer"
