"""Fills a results folder's index from its JSON files. index.sql describes the tables."""

import os
import zlib
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from sqlite3 import Connection

from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.formats.files import file_digest, to_json
from jaxvrd.formats.results import Summary, read_summary
from jaxvrd.formats.spreadsheets import csv_lines
from jaxvrd.results.database import transaction
from jaxvrd.results.slots import PREDICTIONS
from jaxvrd.results.table import MIN_SCORE, rows_of

_FILES_PER_TRANSACTION = 2000
_MANY_FILES = 200  # indexing more is slow, so the user gets a message


def refresh(folder: Path, connection: Connection) -> None:
    """Reads the files that are new or changed, and forgets those that are gone."""
    stamps = _stamps(folder)
    # Usually nothing has changed. Comparing one sum is much faster than reading a row for each file.
    known_sum = connection.execute("SELECT count(*), coalesce(sum(file_stamp), 0) FROM results").fetchone()
    if known_sum == (len(stamps), sum(stamps.values())):
        return
    known = dict(connection.execute("SELECT file, file_stamp FROM results"))
    names = sorted({name for name, _ in stamps.items() ^ known.items()})
    if len(names) > _MANY_FILES:
        log.info(f"{folder}: indexing {len(names):,} results, once.")
    for batch in batched(names, _FILES_PER_TRANSACTION):
        update(folder, batch, connection)


def update(folder: Path, names: Iterable[bytes], connection: Connection) -> None:
    """Makes the index agree with these JSON files as they are now.

    A file that is damaged or may not be read is skipped with a warning. An error of the disk is raised.
    """
    with transaction(connection):
        for name in names:
            _update_one(folder / os.fsdecode(name), connection)


def folded(name: str) -> bytes:
    """Folds the letter case of a file's name. Windows and macOS ignore case."""
    return os.fsencode(name.casefold())


def _stamps(folder: Path) -> dict[bytes, int]:
    """The stamp of each result's JSON file, by its name. Every search runs this loop, so it avoids `Path`."""
    prefix = os.fsencode(folder) + b"/"
    suffix = PREDICTIONS.encode()
    stamps = {}
    for name in os.listdir(prefix):  # noqa: PTH208
        if name.endswith(suffix) and not name.startswith(b"."):
            try:
                stamps[name] = _stamp(name, os.stat(prefix + name))  # noqa: PTH116
            except (FileNotFoundError, PermissionError):  # a broken link, or a file that detect has just set aside
                continue
    return stamps


def _stamp(name: bytes, status: os.stat_result) -> int:
    return zlib.crc32(name, (status.st_mtime_ns + status.st_size) & 0xFFFFFFFF)


def _update_one(path: Path, connection: Connection) -> None:
    name = os.fsencode(path.name)
    known = connection.execute("SELECT id, digest FROM results WHERE file = ?", [name]).fetchone()
    known_id, known_digest = known or (None, None)
    summary = None
    try:
        stamp = _stamp(name, path.stat())
        digest = file_digest(path)
        if known_digest == digest:
            connection.execute("UPDATE results SET file_stamp = ? WHERE id = ?", [stamp, known_id])
            return
        summary = read_summary(path)
    except (InputError, FileNotFoundError, PermissionError) as error:
        if path.exists():
            log.warning(f"Left out: {error}")
    if known:
        _remove(known_id, connection)
    if summary:
        origin = summary.origin
        values = [name, stamp, digest, folded(path.name), origin.key, origin.source, origin.content, origin.settings]
        names_digest = origin.names_digest
        values += [origin.seconds is not None, names_digest]
        result = connection.execute("INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid
        connection.execute("INSERT OR IGNORE INTO looked_for VALUES (?, ?)", [names_digest, to_json(origin.looked_for)])
        _add_relations(result, summary, connection)


def _add_relations(result: int | None, summary: Summary, connection: Connection) -> None:
    senses = summary.origin.senses
    rows = list(rows_of(summary))
    label_id = cache(partial(_label_id, connection))
    triplets = [
        (
            label_id(row.subject, senses.get(row.subject), False),
            label_id(row.predicate, None, True),
            label_id(row.object, senses.get(row.object), False),
        )
        for row in rows
    ]
    connection.executemany(
        "INSERT INTO relations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (result, position, *triplet, row.subject_id, row.object_id, *row[6:])
            for position, (row, triplet) in enumerate(zip(rows, triplets, strict=True))
        ),
    )
    connection.executemany(
        "INSERT INTO triplets VALUES (?, ?, ?, 1, ?) ON CONFLICT (subject, predicate, object) "
        "DO UPDATE SET uses = uses + 1, ceiling = max(ceiling, excluded.ceiling)",
        ((*triplet, row.score) for row, triplet in zip(rows, triplets, strict=True)),
    )
    connection.executemany("UPDATE labels SET uses = uses + 1 WHERE id = ?", _distinct_labels(triplets))
    likely = [row for row in rows if row.score >= MIN_SCORE]
    connection.execute("INSERT INTO likely_lines VALUES (?, ?, ?)", [result, len(likely), csv_lines(likely).encode()])


def _label_id(connection: Connection, name: str, sense: str | None, is_predicate: bool) -> int | None:
    label = name, sense, is_predicate
    found = connection.execute("SELECT id FROM labels WHERE name = ? AND sense IS ? AND is_predicate = ?", label)
    if row := found.fetchone():
        return row[0]
    return connection.execute("INSERT INTO labels VALUES (NULL, ?, ?, ?, 0)", label).lastrowid


def _distinct_labels(triplets: Iterable[Iterable[int | None]]) -> set[tuple[int | None]]:
    """Returns the triplets' label ids, each in a tuple as `executemany` needs."""
    return {(label,) for triplet in triplets for label in triplet}


def _remove(result: int | None, connection: Connection) -> None:
    used = connection.execute("SELECT subject, predicate, object FROM relations WHERE result = ?", [result]).fetchall()
    this_triplet = "subject = ? AND predicate = ? AND object = ?"
    connection.executemany(f"UPDATE triplets SET uses = uses - 1 WHERE {this_triplet}", used)
    connection.executemany(f"DELETE FROM triplets WHERE {this_triplet} AND uses = 0", used)
    labels = _distinct_labels(used)
    connection.executemany("UPDATE labels SET uses = uses - 1 WHERE id = ?", labels)
    connection.executemany("DELETE FROM labels WHERE id = ? AND uses = 0", labels)
    for table in ("relations", "likely_lines", "input_stamps", "encodings"):
        connection.execute(f"DELETE FROM {table} WHERE result = ?", [result])
    connection.execute("DELETE FROM results WHERE id = ?", [result])
    connection.execute(
        "DELETE FROM looked_for WHERE NOT EXISTS (SELECT 1 FROM results WHERE looked_for = looked_for.digest)"
    )
