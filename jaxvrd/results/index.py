"""Queries of a results folder's index. They do not read the folder's JSON files."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

import orjson

from jaxvrd.results import indexing
from jaxvrd.results.database import Database, transaction
from jaxvrd.results.slots import STATE, Slot, stem_of
from jaxvrd.results.table import Row

_VERSION = 6  # an index of another version is made again
_ENTRIES = "SELECT file, key, source, content, settings, video FROM results"
# CROSS JOIN keeps SQLite to this order of tables.
_MATCHES = "triplets CROSS JOIN relations USING (subject, predicate, object)"
_AT_LEAST_SCORE = "ceiling >= ? AND score >= ?"
_ROWS = f"""
    SELECT source, key, subject_id, subjects.name, predicates.name, object_id, objects.name,
        {", ".join(Row._fields[Row._fields.index("score") :])}
    FROM {_MATCHES}
    CROSS JOIN results ON results.id = result
    CROSS JOIN labels AS subjects ON subjects.id = subject
    CROSS JOIN labels AS predicates ON predicates.id = predicate
    CROSS JOIN labels AS objects ON objects.id = object
"""


class Entry(NamedTuple):
    """One result. `key` to `settings` are those of its `Origin`."""

    stem: str
    key: str
    source: str
    content: str
    settings: str
    video: bool


class Label(NamedTuple):
    id: int
    name: str
    sense: str | None
    is_predicate: bool


class Pattern(NamedTuple):
    """The ids of the labels that each role may have. None allows any."""

    subject: Collection[int] | None = None
    predicate: Collection[int] | None = None
    object: Collection[int] | None = None

    @property
    def condition(self) -> str:
        """The pattern as SQL. The ids are written into the text, since SQLite limits the number of parameters."""
        # The plus sign stops SQLite from using an index on the objects, which would try every pair of classes.
        object_column = "triplets.object" if self.subject is None else "+triplets.object"
        columns = "triplets.subject", "triplets.predicate", object_column
        lists = {column: ids for column, ids in zip(columns, self, strict=True) if ids is not None}
        return " AND ".join(f"{column} IN ({', '.join(map(str, ids))})" for column, ids in lists.items()) or "1"


class Index:
    """A folder's index. It is updated from the JSON files on first use. Close it when done."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        schema = Path(__file__).with_suffix(".sql").read_text("utf-8")
        self._database = Database(folder / STATE / "index.sqlite", schema, _VERSION, partial(indexing.refresh, folder))

    def open(self) -> None:
        """Updates the index now, instead of on first use."""
        self._database.run(lambda connection: None)

    def close(self) -> None:
        self._database.close()

    def update(self, slot: Slot) -> None:
        """Updates the index after a result was written or removed."""
        self._database.run(partial(indexing.update, self._folder, [os.fsencode(slot.predictions.name)]))

    def count(self) -> int:
        """The number of results."""
        return self._select("SELECT count(*) FROM results")[0][0]

    def files(self) -> list[tuple[int, bytes, str]]:
        """The id, name and digest of every result's JSON file, in the order in which they were indexed."""
        return self._select("SELECT id, file, digest FROM results ORDER BY id")

    def looked_for(self) -> dict[str, dict[str, list[str]]]:
        """Each distinct `Origin.looked_for`, by its `names_digest`."""
        return {key: orjson.loads(names) for key, names in self._select("SELECT * FROM looked_for ORDER BY digest")}

    def files_that_looked_for(self, digests: Collection[str]) -> list[bytes]:
        """Lists the JSON files of the results whose `names_digest` is one of these, sorted by source."""
        results = self._select("SELECT file, looked_for FROM results ORDER BY source, file")
        return [file for file, key in results if key in digests]

    def entries(self) -> list[Entry]:
        return self._entries("ORDER BY file")

    def with_source(self, source: str) -> list[Entry]:
        return self._entries("WHERE source = ? ORDER BY file", source)

    def with_content(self, content: str) -> list[Entry]:
        return self._entries("WHERE content = ? ORDER BY file", content)

    def known_content(self, source: str, stamp: str) -> str | None:
        """An input's content, if `keep_stamps` was given this stamp for it."""
        query = "SELECT content FROM results JOIN input_stamps ON result = id WHERE source = ? AND stamp = ?"
        found = self._select(query, source, stamp)
        return found[0][0] if found else None

    def keep_stamps(self, stamps: Sequence[tuple[str, str, str]]) -> None:
        """Stores (stamp, source, content) for each of these inputs that has a result."""
        results = "SELECT id, ? FROM results WHERE source = ? AND content = ?"
        self._change(f"INSERT OR REPLACE INTO input_stamps {results}", stamps)

    def has_key(self, key: str) -> bool:
        return bool(self._select("SELECT 1 FROM results WHERE key = ?", key))

    def has_slot(self, slot: Slot) -> bool:
        """Whether a result has these file names, in any letter case."""
        return bool(self._select("SELECT 1 FROM results WHERE folded_file = ?", indexing.folded(slot.predictions.name)))

    def labels(self) -> list[Label]:
        """The relations' classes and predicates."""
        return list(map(Label._make, self._select("SELECT id, name, sense, is_predicate FROM labels")))

    def rows(self, pattern: Pattern, min_score: float, locate: Callable[[str], str] = str) -> list[Row]:
        """The matching relations, by source and then in their files' order. `locate` rewrites each source."""
        query = f"{_ROWS} WHERE {pattern.condition} AND {_AT_LEAST_SCORE} ORDER BY source, file, position"
        found = self._select(query, min_score, min_score)
        # A result of 0.1.0 has only its key.
        return [Row(locate(source) if source else key, *rest) for source, key, *rest in found]

    def count_rows(self, pattern: Pattern) -> int:
        """The number of matching relations, at any score."""
        return self._select(f"SELECT coalesce(sum(uses), 0) FROM triplets WHERE {pattern.condition}")[0][0]

    def best_score(self, pattern: Pattern) -> float | None:
        same = " AND ".join(f"{role} = triplets.{role}" for role in Pattern._fields)
        best_of_triplet = f"SELECT max(score) FROM relations WHERE {same}"
        return self._select(f"SELECT max(({best_of_triplet})) FROM triplets WHERE {pattern.condition}")[0][0]

    def score_counts(self, min_score: float) -> list[tuple[float, int]]:
        """Each score from the highest down to `min_score`, with the number of relations that have it."""
        query = f"SELECT score, count(*) FROM {_MATCHES} WHERE {_AT_LEAST_SCORE} GROUP BY score ORDER BY score DESC"
        return self._select(query, min_score, min_score)

    def likely_lines(self) -> list[tuple[int, bytes]]:
        """For each result by source, the number of its rows that reach `MIN_SCORE`, and those rows as CSV."""
        return self._select("SELECT count, lines FROM results JOIN likely_lines ON result = id ORDER BY source, file")

    def encoding(self, file: bytes, stamp: str) -> bytes | None:
        """Returns the report's stored encoding of a JSON file, if it was stored with this stamp."""
        query = "SELECT encoded FROM results JOIN encodings ON result = id WHERE file = ? AND stamp = ?"
        found = self._select(query, file, stamp)
        return found[0][0] if found else None

    def keep_encodings(self, encodings: Sequence[tuple[str, bytes, bytes]]) -> None:
        """Stores (stamp, encoding, JSON file's name) tuples. An encoding is dropped when its file changes."""
        self._change("INSERT OR REPLACE INTO encodings SELECT id, ?, ? FROM results WHERE file = ?", encodings)

    def _entries(self, clause: str, *values: Any) -> list[Entry]:
        rows = self._select(f"{_ENTRIES} {clause}", *values)
        return [Entry(stem_of(file), *rest) for file, *rest in rows]

    def _select(self, query: str, *values: Any) -> list[Any]:
        return self._database.run(lambda connection: connection.execute(query, values).fetchall())

    def _change(self, statement: str, values: Sequence[Sequence[Any]]) -> None:
        def change(connection: Connection) -> None:
            with transaction(connection):
                connection.executemany(statement, values)

        self._database.run(change)
