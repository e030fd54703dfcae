"""The server's routes. It takes a file's bytes, and never a path or an address to read."""

import asyncio
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response

from jaxvrd import __version__
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.limits import Limit
from jaxvrd.formats.files import split_names, to_json
from jaxvrd.formats.images import read_header
from jaxvrd.formats.media import open_media
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.results.overview import served_file, served_page
from jaxvrd.results.search import has_results, search, search_summary
from jaxvrd.results.table import MIN_SCORE

MAX_BYTES = 100_000_000
MAX_REQUESTS = 16  # that are being received, waiting or being worked on
UPLOAD_SECONDS = 60
_PIXEL_LIMIT = Limit(50_000_000, "pixels in a picture", "Scale it down.")
_DURATION_LIMIT = Limit(120, "seconds of video", "Use jaxvrd detect for long videos.")
_NAME_LIMIT = Limit(200, "names", "Ask for fewer, or start the server with them.")
_BINARY_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_NO_FRAMING = {"Content-Security-Policy": "frame-ancestors 'none'"}


def make_app(detector: RelationDetector, folder: Path | None) -> FastAPI:
    """Makes the routes for a detector, and for a results folder if there is one."""
    app = FastAPI(title="jaxvrd", version=__version__, docs_url=None, redoc_url=None)
    # One request already uses every core, so they take turns.
    worker = ThreadPoolExecutor(1)
    places = threading.Semaphore(MAX_REQUESTS)

    @app.exception_handler(InputError)
    def refuse(request: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error).replace(f"{folder}: ", "The folder ")}, 400)

    @app.post("/detect", openapi_extra={"requestBody": {"required": True, "content": _BINARY_BODY}})
    async def detect(request: Request, classes: str = "", predicates: str = "") -> Response:
        """The `objects` and `relations` of the picture or clip in the body. Names are separated by commas."""
        names = split_names(classes), split_names(predicates)
        _NAME_LIMIT.check(sum(map(len, names)))
        if not places.acquire(blocking=False):
            raise HTTPException(503, f"{MAX_REQUESTS} requests are waiting already.", {"Retry-After": "5"})
        try:
            body = await _read_body(request)
            found = await asyncio.wrap_future(worker.submit(_detect, detector, body, *names))
        finally:
            places.release()
        return Response(found, media_type="application/json")

    @app.get("/search")
    def search_folder(
        subject: str = "",
        predicate: str = "",
        object: str = "",
        min_score: Annotated[float, Query(ge=0)] = MIN_SCORE,
        absent: bool = False,
        summary: bool = False,
    ) -> list[dict[str, Any]]:
        """The rows of `jaxvrd search`. A `source` is the input's path from the folder."""
        require(folder and has_results(folder), "There are no results to search. Start the server with their folder.")
        find = search_summary if summary else search
        rows = find(Path(str(folder)), subject, predicate, object, min_score, absent=absent, absolute=False)
        return [row._asdict() for row in rows]

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, also while the networks are busy."""
        return {"status": "ok"}

    @app.get("/", response_class=HTMLResponse)
    def page() -> Response:
        """The folder's report, where a file can be dropped to try it."""
        return HTMLResponse(served_page(folder), headers=_NO_FRAMING)

    @app.get("/{name:path}", include_in_schema=False)
    def file(name: str) -> Response:
        path = served_file(folder, name) if folder else None
        if path is None:
            raise HTTPException(404)
        return FileResponse(path, headers={"X-Content-Type-Options": "nosniff"})

    return app


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A file may have {MAX_BYTES // 10**6} MB at most.", {"Connection": "close"})
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The file did not arrive within {UPLOAD_SECONDS} seconds.") from None
    is_form = request.headers.get("content-type", "").startswith("multipart/")
    require(body and not is_form, "Send the file's bytes as the body, as curl --data-binary @FILE does.")
    return bytes(body)


def _detect(detector: RelationDetector, body: bytes, classes: list[str], predicates: list[str]) -> bytes:
    source = open_media(body, detector.config.fps)
    if isinstance(source, VideoSource):
        source.longest = _DURATION_LIMIT
        _PIXEL_LIMIT.check(math.prod(source.sizes[0]))
    else:
        _PIXEL_LIMIT.check(math.prod(read_header(body).size))
    return to_json(detector(source, classes=classes or None, predicates=predicates or None).to_dict())
