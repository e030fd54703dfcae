"""Writes a results folder's report and table. Both are made from its index, so few JSON files are read."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.formats.files import digest, writing
from jaxvrd.formats.results import WATCHED, read_summary
from jaxvrd.formats.spreadsheets import MAX_ROWS, csv_lines
from jaxvrd.report.page import ENCODING_VERSION, SIGNATURE, Overview, encode_result, render_page, results_script
from jaxvrd.results.folder import ResultsFolder, file_names
from jaxvrd.results.index import Index, Pattern
from jaxvrd.results.search import has_results
from jaxvrd.results.slots import MARK, PREVIEWS, Slot, stem_of
from jaxvrd.results.table import MIN_SCORE, Row

REPORT, TABLE, EVENTS = "report.html", "relations.csv", "events.jsonl"
WHOLE_TABLE_ROWS = 50_000  # the table of a folder with more relations leaves out the unlikely ones
GROUP_SIZE = 250  # results in one of the report's script files, and the most that the page holds itself
_SCRIPT = re.compile(r"results-[0-9a-f]{24}\.js")
_RESULT_FILE = re.compile(rf".+{re.escape(MARK)}\.(json|jpg|mp4)")


class Table(NamedTuple):
    """relations.csv, as it was written."""

    path: Path
    rows: int
    left_out: int
    min_score: float


class _ResultFiles(NamedTuple):
    """A result's JSON file, and the media that the report has for it, as paths from the folder."""

    group: int
    file: bytes
    digest: str
    picture: str | None
    video: str | None

    @property
    def stamp(self) -> str:
        return f"{ENCODING_VERSION} {self.digest} {self.picture!a} {self.video!a}"


def write_table(folder: ResultsFolder) -> Table:
    """Writes relations.csv. A large folder's has only the likely relations, and no more than a spreadsheet opens."""
    total = folder.index.count_rows(Pattern())
    if total <= WHOLE_TABLE_ROWS:
        min_score = 0.0
        count, lines = _table_lines(folder.index, min_score)
    else:
        min_score = MIN_SCORE
        likely = folder.index.likely_lines()
        count = sum(count for count, _ in likely)
        lines = b"".join(lines for _, lines in likely)
    if count > MAX_ROWS:
        min_score = _min_score_that_fits(folder.index)
        count, lines = _table_lines(folder.index, min_score)
    # Without the byte-order mark, Excel takes the file for one in the system's encoding.
    content = codecs.BOM_UTF8 + csv_lines([Row._fields]).encode() + lines
    return Table(folder.written.replace(folder.path / TABLE, content), count, total - count, min_score)


def _table_lines(index: Index, min_score: float) -> tuple[int, bytes]:
    rows = index.rows(Pattern(), min_score)
    return len(rows), csv_lines(rows).encode()


def _min_score_that_fits(index: Index) -> float:
    """Returns the lowest `min_score`, in steps of 0.0001, at which the rows fit into a spreadsheet."""
    rows = 0
    for score, count in index.score_counts(MIN_SCORE):
        rows += count
        if rows > MAX_ROWS:
            return round(score + 0.0001, 4)
    return MIN_SCORE


def write_report(folder: ResultsFolder) -> Path:
    """Writes report.html. A large folder's results go into script files, and only the changed ones are written."""
    page, scripts = _page(folder, served=False)
    path = folder.written.replace(folder.path / REPORT, page, SIGNATURE)
    present = set(filter(_SCRIPT.fullmatch, file_names(folder.path / PREVIEWS)))
    for name in present - {file.name for file in scripts}:
        (folder.path / PREVIEWS / name).unlink()
    return path


def served_page(path: Path | None) -> bytes:
    """Renders the report for `jaxvrd serve`. It replaces no file, so it is safe while a run adds to the folder."""
    if path is None or not has_results(path):
        return render_page(Path(), Overview((), (), {}, (), MIN_SCORE), served=True)
    folder = ResultsFolder(path)
    with closing(folder.index):
        return _page(folder, served=True)[0]


def served_file(folder: Path, name: str) -> Path | None:
    """Returns the path of a file that jaxvrd wrote into a results folder, or None for any other name."""
    parent, _, file = name.rpartition("/")
    is_ours = file in (TABLE, EVENTS) or _SCRIPT.fullmatch(file) or _RESULT_FILE.fullmatch(file)
    path = folder / parent / file
    if parent in ("", PREVIEWS) and is_ours and os.path.isfile(path):  # noqa: PTH113
        return path if path.resolve().is_relative_to(folder.resolve()) else None
    return None


def _page(folder: ResultsFolder, served: bool) -> tuple[bytes, list[Path]]:
    """The page, and the script files that it needs."""
    labels = folder.index.labels()
    overview = Overview(
        classes=[(label.name, label.sense) for label in labels if not label.is_predicate],
        predicates=[label.name for label in labels if label.is_predicate],
        looked_for=folder.index.looked_for(),
        failures=folder.failures.messages(),
        min_score=MIN_SCORE,
    )
    shown = _with_media(folder, file_names(folder.path / PREVIEWS))
    if folder.index.count() <= GROUP_SIZE:
        return render_page(folder.path, overview, results=_cached_encodings(folder, shown), served=served), []
    scripts = [_write_script(folder, list(group)) for _, group in groupby(shown, lambda result: result.group)]
    return render_page(folder.path, overview, scripts=scripts, served=served), scripts


def _with_media(folder: ResultsFolder, previews: set[str]) -> Iterator[_ResultFiles]:
    """Finds each result's picture and video. It uses strings, since a `Path` for each of 20,000 results is slow."""
    drawings = file_names(folder.path)

    def find(name: str) -> str | None:
        """Prefers the file with nothing drawn. An older result may have only the drawn one."""
        if name in previews:
            return f"{PREVIEWS}/{name}"
        return name if name in drawings else None

    for number, file, file_digest in folder.index.files():
        name = stem_of(file) + MARK
        yield _ResultFiles(number // GROUP_SIZE, file, file_digest, find(f"{name}.jpg"), find(f"{name}.mp4"))


def _write_script(folder: ResultsFolder, group: Sequence[_ResultFiles]) -> Path:
    path = folder.path / PREVIEWS / f"results-{digest([result.stamp for result in group])}.js"
    if not path.exists():
        script = results_script(_cached_encodings(folder, group))
        with writing(path) as file:
            file.write(script)
    return path


def _cached_encodings(folder: ResultsFolder, results: Iterable[_ResultFiles]) -> list[bytes]:
    """Encodes results for the page. The index caches them, since a long video's JSON takes seconds to read."""
    encodings = []
    new = []
    for result in results:
        encoded = folder.index.encoding(result.file, result.stamp)
        if encoded is None:
            try:
                encoded = _encode(folder, result)
            except InputError as error:  # it was deleted or damaged during this run
                log.warning(f"Left out: {error}")
                continue
            new.append((result.stamp, encoded, result.file))
        encodings.append(encoded)
    folder.index.keep_encodings(new)
    return encodings


def _encode(folder: ResultsFolder, result: _ResultFiles) -> bytes:
    summary = read_summary(Slot(folder.path, stem_of(result.file)).predictions)
    source = summary.origin.source
    # Reports get shared, so they do not show the absolute source of an older result.
    name = source if source and not Path(source).is_absolute() else summary.origin.key
    if source.startswith(WATCHED):
        name = f"{source.removeprefix(WATCHED)}/{summary.origin.key}"
    picture, video = (folder.path / file if file else None for file in (result.picture, result.video))
    return encode_result(summary, name, folder.path, picture, video)
