"""Starts the server."""

import socket
from pathlib import Path

import numpy as np
import uvicorn

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.serving.access import Access
from jaxvrd.serving.app import make_app

_USUAL_PICTURE = (480, 640, 3)


def serve(detector: RelationDetector, folder: Path | None, access: Access, port: int) -> None:
    """Loads the networks, and answers requests until a signal comes."""
    require(folder is None or folder.is_dir(), f"{folder}: no such folder. Name one that detect or watch wrote.")
    with _listening(access.host, port) as listener:
        detector.perception.prepare()
        if detector.model.config.kind != "video":
            detector(np.zeros(_USUAL_PICTURE, np.uint8))  # compiles what most pictures need
        host = f"[{access.host}]" if listener.family == socket.AF_INET6 else access.host
        print(f"Listening on http://{host}:{listener.getsockname()[1]}/", flush=True)
        if access.token:
            log.info("In a browser, add ?token=TOKEN to that address once.")
        # The access log is off, since an address may hold the token.
        app = access.guard(make_app(detector, folder))
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none")).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Give another --host or --port.") from None
