"""One HTML page for a whole results folder. It holds every relation as data, and builds only what is on screen."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
from markupsafe import Markup

from jaxvrd.formats.files import to_json
from jaxvrd.formats.results import Object, Summary
from jaxvrd.knowledge.telling import tellingness
from jaxvrd.knowledge.words import class_words, predicate_words
from jaxvrd.report.highlights import PALETTE

SIGNATURE = b'<link rel="icon" href="data:,">\n<title>Relations</title>'  # in the pages of every release
_LARGEST_EMBEDDED = 5_000_000  # bytes; a folder with more media than this is linked to


class Entry(NamedTuple):
    """A result, and where its media would be."""

    summary: Summary
    preview: Path
    picture: Path
    video: Path

    @property
    def media(self) -> tuple[Path | None, Path | None]:
        """The picture to show and the video to play, where there are any."""
        picture = next((path for path in (self.preview, self.picture) if path.is_file()), None)
        return picture, self.video if self.video.is_file() else None


def render_page(folder: Path, entries: Sequence[Entry], errors: Sequence[str], min_score: float) -> bytes:
    media = [entry.media for entry in entries]
    embed = sum(path.stat().st_size for paths in media for path in paths if path) <= _LARGEST_EMBEDDED
    classes: dict[tuple[str, str | None], int] = {}
    predicates: dict[str, int] = {}
    files = [
        _file(entry.summary, classes, predicates)
        | {"media": [path and _address(path, folder, embed) for path in paths]}
        for entry, paths in zip(entries, media, strict=True)
    ]
    data = {
        "files": files,
        "classes": [{"name": label, "words": sorted(class_words(label, sense))} for label, sense in classes],
        "predicates": [
            {"name": name, "words": sorted(predicate_words(name)), "telling": tellingness(name)} for name in predicates
        ],
        "palette": PALETTE,
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader("jaxvrd.report"), autoescape=True)
    page = environment.get_template("report.html").render(
        data=Markup(to_json(data).decode().replace("<", "\\u003c")),
        layout=Markup((Path(__file__).parent / "templates/vendor/dagre.min.js").read_text("utf-8")),
        errors=errors,
        min_score=min_score,
    )
    return page.encode(errors="replace")


def _file(summary: Summary, classes: dict[Any, int], predicates: dict[str, int]) -> dict[str, Any]:
    """Lists of whole numbers, since thousands of files must fit. data.js names their columns."""
    origin = summary.origin
    by_time = sorted(summary.relations, key=lambda relation: relation.frames[0])  # objects are numbered in this order
    # One track may have several labels over time, so an object here is an id and a label.
    used = {end[:2]: end for relation in by_time for end in (relation.subject, relation.object)}
    rows = {key: row for row, key in enumerate(used)}

    def described(object_: Object) -> list[int]:
        label = classes.setdefault((object_.label, origin.senses.get(object_.label)), len(classes))
        if len(object_.frames) == 1:
            return [label, int(object_.frames[0]), *map(round, object_.boxes[0])]
        return [label, *np.column_stack([object_.frames, object_.boxes]).round().astype(int).ravel().tolist()]

    relations = [
        [
            rows[relation.subject[:2]],
            predicates.setdefault(relation.predicate, len(predicates)),
            rows[relation.object[:2]],
            round(1000 * relation.score),
        ]
        + ([*(round(second, 3) for second in relation.seconds), *relation.frames] if relation.seconds else [])
        for relation in summary.relations
    ]
    seconds = origin.seconds or max(
        (relation.seconds[1] for relation in summary.relations if relation.seconds), default=None
    )
    objects = list(map(described, used.values()))
    return {"name": origin.key, "size": origin.size, "seconds": seconds, "objects": objects, "relations": relations}


def _address(path: Path, folder: Path, embed: bool) -> str:
    if embed:
        return f"data:{mimetypes.types_map[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"
    return quote(path.relative_to(folder).as_posix(), errors="surrogateescape")
