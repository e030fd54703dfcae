"""One self-contained HTML page for a run of `jaxvrd detect`."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2

from jaxvrd.formats.files import writing
from jaxvrd.report.highlights import Edge

_LARGEST_EMBEDDED = 200 * 2**20  # bytes; browsers refuse much longer strings, so a larger video is linked


class Section(NamedTuple):
    title: str
    error: str = ""
    media: Path | None = None  # the drawn image or video
    relations: Sequence[dict[str, Any]] = ()
    seconds: float | None = None  # a video's length


def relation_rows(edges: Sequence[Edge], drawn: Sequence[Edge]) -> list[dict[str, Any]]:
    chosen = set(map(id, drawn))
    return [
        {
            "subject": edge.subject._asdict(),
            "predicate": edge.predicate,
            "object": edge.object._asdict(),
            "score": edge.score,
            "seconds": edge.seconds,
            "boxes": [tube[0].round(1).tolist() for tube in edge.boxes],
            "drawn": id(edge) in chosen,
        }
        for edge in edges
    ]


def write_page(path: Path, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("jaxvrd.report"), autoescape=True)
    parts = environment.get_template("report.html").generate(sections=sections, encoded=_encoded, link=_link)
    with writing(path) as file:
        file.writelines(part.encode(errors="replace") for part in parts)


def _link(media: Path) -> str:
    return quote(media.name, errors="replace") if media.stat().st_size > _LARGEST_EMBEDDED else ""


def _encoded(media: Path) -> Iterator[str]:
    with media.open("rb") as file:
        while chunk := file.read(3 * 2**18):
            yield base64.b64encode(chunk).decode()
