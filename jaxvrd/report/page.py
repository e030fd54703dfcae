"""The HTML page of a results folder.

Each result is encoded alone, so a folder can keep the bytes and never read that result again. A small folder's page
holds its results. A large folder's page loads them from script files, which a browser also reads from a disk.
"""

import base64
import mimetypes
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import jinja2
import numpy as np
import orjson
from markupsafe import Markup

from jaxvrd.formats.files import to_json
from jaxvrd.formats.frame_times import read_frame_times
from jaxvrd.formats.results import WATCHED, Object, Summary
from jaxvrd.knowledge import absence
from jaxvrd.knowledge.names import class_spellings, read_class, usual_class
from jaxvrd.knowledge.plurals import plurals
from jaxvrd.knowledge.telling import informativeness
from jaxvrd.knowledge.wordnet import wordnet
from jaxvrd.knowledge.words import class_words, exchanged_words, predicate_words, search_key
from jaxvrd.report.highlights import PALETTE, score_units
from jaxvrd.report.visibility import Span, likely_objects, visible_spans

SIGNATURE = b'<link rel="icon" href="data:,">\n<title>Relations</title>'  # in the pages of every release
ENCODING_VERSION = 2  # raise it when `encode_result` changes, so that folders encode their results again
_LARGEST_EMBEDDED = 5_000_000  # bytes; a folder with more media than this is linked to
_MAX_ASKED_NAMES = 60  # a longer list of names is the default one, whose words would make every page large and slow
_LAST_CASED_CHARACTER = 0x1E943


class Overview(NamedTuple):
    """What the page says about the folder as a whole."""

    classes: Iterable[tuple[str, str | None]]  # each distinct label of an object, with its sense in `Origin.senses`
    predicates: Iterable[str]
    looked_for: Mapping[str, Mapping[str, Sequence[str]]]  # each distinct one of an `Origin`, by its digest
    failures: Sequence[str]  # one message for each input that failed
    min_score: float  # where the slider starts


def encode_result(summary: Summary, name: str, folder: Path, picture: Path | None, video: Path | None) -> bytes:
    """One result as JSON for the page. templates/data.js describes its fields.

    Args:
        summary: the result.
        name: the input's path relative to the folder, with forward slashes. It is shown and searched.
        folder: the folder of the page.
        picture: the picture to show, or a video's first frame, inside the folder.
        video: the video to play, inside the folder. Its frames' times are read.
    """
    origin = summary.origin
    objects = {_key(item): item for relation in summary.relations for item in (relation.subject, relation.object)}
    likely = likely_objects(summary) if origin.looked_for else []
    objects |= {_key(subject): subject for subject in likely}
    object_rows = _number_distinct(objects)
    class_rows = _number_distinct(label for _, label in objects)
    predicate_rows = _number_distinct(relation.predicate for relation in summary.relations)
    relations: list[int] = []
    spans = []
    for relation in summary.relations:
        relations.append(object_rows[_key(relation.subject)])
        relations.append(predicate_rows[relation.predicate])
        relations.append(object_rows[_key(relation.object)])
        relations.append(score_units(relation.score))
        seconds = [round(second, 3) for second in relation.seconds or ()]
        spans.append([*relation.frames, *seconds])
    result: dict[str, Any] = {
        "name": name,
        "size": origin.size,
        "picture": _url(picture.relative_to(folder)) if picture else None,
        "classes": [(label, origin.senses.get(label)) for label in class_rows],
        "predicates": list(predicate_rows),
        "objects": [[item.id, class_rows[item.label], *_flat_boxes(item)] for item in objects.values()],
        "relations": relations,
        "lookedFor": origin.names_digest,
        "subjects": [
            [object_rows[_key(subject)], score_units(subject.score), *_visible(subject, likely, origin.size)]
            for subject in likely
        ],
    }
    if origin.source.startswith(WATCHED):
        result["run"] = origin.source.removeprefix(WATCHED)
    if video:
        result["video"] = _url(video.relative_to(folder))
        result["clock"] = [round(second, 4) for second in read_frame_times(video)]
    if video or origin.seconds is not None:
        result |= {"firstSecond": origin.first_second, "seconds": origin.seconds, "frames": origin.frames}
        result["spans"] = spans
    return to_json(result)


def results_script(results: Iterable[bytes]) -> bytes:
    """A script file that adds some encoded results to the page. Their order does not matter."""
    # A browser reads JSON in a string faster than the same values as code, and in less memory.
    text = (b"[" + b",".join(results) + b"]").decode()
    return b"addResults(JSON.parse(" + to_json(text) + b"));\n"


def render_page(
    folder: Path, overview: Overview, results: Sequence[bytes] = (), scripts: Sequence[Path] = (), served: bool = False
) -> bytes:
    """The page of a folder.

    Args:
        folder: where the page will lie.
        overview: the names and failures of all its results.
        results: encoded results that go into the page. If their media are small, those go in too.
        scripts: files inside the folder that `results_script` made, with the other results.
        served: whether `jaxvrd serve` sends it. It then has a place to try files, and holds no media.
    """
    asked = sorted({name for names in overview.looked_for.values() for name in names.get("classes", ())})
    data = {
        "classes": [
            {"name": label, "sense": sense, "words": sorted(class_words(label, sense))}
            for label, sense in sorted(overview.classes, key=lambda pair: (pair[0], repr(pair[1])))
        ],
        "predicates": [
            {
                "name": name,
                "words": sorted(predicate_words(name)),
                "exchangedWords": sorted(exchanged_words(name) - predicate_words(name)),
                "telling": informativeness(name),
            }
            for name in sorted(overview.predicates)
        ],
        "lookedFor": overview.looked_for,
        "askedWords": _asked_words(overview.looked_for.values()),
        "synonyms": [(name, _synonyms(name, use_wordnet=len(asked) <= _MAX_ASKED_NAMES)) for name in asked],
        "wornLow": list(filter(absence.is_worn_low, asked)),
        "absence": {
            "slope": absence.SLOPE,
            "offset": absence.OFFSET,
            "leastScore": absence.MIN_RELATION_SCORE,
            "leastSeconds": absence.MIN_SECONDS,
        },
        "caseFolds": _case_folds(),
        "palette": PALETTE,
        "minScore": overview.min_score,
        "media": {} if served else _embedded_media(folder, results),
        "results": [orjson.Fragment(result) for result in results],
        "scripts": [_url(script.relative_to(folder)) for script in scripts],
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader("jaxvrd.report"), autoescape=True)
    page = environment.get_template("report.html").render(
        data=Markup(to_json(data).decode().replace("<", "\\u003c")),
        layout=Markup((Path(__file__).parent / "templates/vendor/dagre.min.js").read_text("utf-8")),
        failures=overview.failures,
        served=served,
    )
    return page.encode(errors="replace")


def _key(object_: Object) -> tuple[int, str]:
    """One track may have several labels over time, so the page tells objects apart by id and label."""
    return object_.id, object_.label


def _number_distinct(values: Iterable[Any]) -> dict[Any, int]:
    """Numbers the distinct values in order of first sight."""
    return {value: row for row, value in enumerate(dict.fromkeys(values))}


def _asked_words(runs: Iterable[Mapping[str, Sequence[str]]]) -> list[tuple[str, list[str]]]:
    """The words that find each name that a user asked for. It may be in no relation."""
    words: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for kind, words_for in (("classes", class_words), ("predicates", predicate_words)):
            names = run.get(kind, ())
            if len(names) <= _MAX_ASKED_NAMES:
                for name in names:
                    words[name] |= words_for(name)
    return [(name, sorted(words[name])) for name in sorted(words)]


def _synonyms(name: str, use_wordnet: bool) -> list[str]:
    """The words for this very class, and not for a broader one. An absent object must be named by one of them."""
    meaning = read_class(name)
    words = {name, *class_spellings(name)}
    if use_wordnet and meaning.exact:
        words.update(word for word in wordnet().words(meaning.sense) if usual_class(word) == meaning.usual)
    return sorted(set(map(search_key, words.union(*map(plurals, words)))))


def _visible(subject: Object, others: Sequence[Object], size: tuple[int, int]) -> list[list[Span]]:
    return [visible_spans(subject, others, size, needs_feet) for needs_feet in (False, True)]


def _flat_boxes(object_: Object) -> list[int]:
    """The frame, x1, y1, x2 and y2 of each of an object's boxes."""
    if len(object_.frames) == 1:  # NumPy is slow for a photograph's single box
        return [int(object_.frames[0]), *map(round, object_.boxes[0])]
    return np.column_stack([object_.frames, object_.boxes]).round().astype(int).ravel().tolist()


def _url(relative: Path) -> str:
    return quote(relative.as_posix(), errors="surrogateescape")


def _embedded_media(folder: Path, results: Sequence[bytes]) -> dict[str, str]:
    """Each address's content as a data URL, or nothing if the media are too large."""
    addresses = [result.get(kind) for result in map(orjson.loads, results) for kind in ("picture", "video")]
    paths = {address: folder / unquote(address, errors="surrogateescape") for address in addresses if address}
    present = {address: path for address, path in paths.items() if path.is_file()}
    if sum(path.stat().st_size for path in present.values()) > _LARGEST_EMBEDDED:
        return {}
    return {
        address: f"data:{mimetypes.types_map[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"
        for address, path in present.items()
    }


@cache
def _case_folds() -> dict[str, str]:
    """The characters that `label_key` folds to something other than their lower case. JavaScript has no casefold."""
    characters = map(chr, range(_LAST_CASED_CHARACTER + 1))
    return {character: character.casefold() for character in characters if character.casefold() != character.lower()}
