"""A database that keeps what cannot be derived, shared by families of tables that each migrate themselves.

A file written by any release opens in every later one: a family's migrations are only ever added to.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from become_human.store.files import make_folder
from become_human.store.sqlite import connected, disconnect, empty_wal, transaction


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._migrated: set[str] = set()

    def migrate(self, family: str, migrations: Sequence[str]) -> None:
        if family in self._migrated:
            return
        make_folder(self.path.parent)
        with connected(self.path) as db:
            current = _version(db, family) >= len(migrations)
        if not current:  # Asked without a lock first, so that a full disk can still be read.
            with transaction(self.path) as db:
                _migrate(db, family, migrations)
        self._migrated.add(family)

    def copy_to(self, path: Path) -> None:
        """As it is at one moment, whoever is writing to it."""
        with connected(self.path) as db:
            db.execute("VACUUM INTO ?", (str(path),))

    def scrub(self) -> None:
        """Leaves no trace of deleted rows. `secure_delete` misses the copies that moving a row leaves."""
        with connected(self.path) as db:
            db.execute("VACUUM")
        empty_wal(self.path)

    def close(self) -> None:
        self._migrated.clear()
        disconnect(self.path)


class Tables:
    """One family. A feature subclasses this in its own file, and its tables are made on first use."""

    FAMILY: ClassVar[str]
    MIGRATIONS: ClassVar[Sequence[str]]  # One statement each.

    def __init__(self, database: Database) -> None:
        self._database = database

    def _read(self, query: str, *values: object) -> list[Any]:
        if not self._database.path.exists():  # A guild where nothing has happened costs no file.
            return []
        self._database.migrate(self.FAMILY, self.MIGRATIONS)
        with connected(self._database.path) as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which has reached the operating system when the block ends."""
        self._database.migrate(self.FAMILY, self.MIGRATIONS)
        with transaction(self._database.path) as db:
            yield db


def _has_families(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0])


def _version(db: sqlite3.Connection, family: str) -> int:
    if not _has_families(db):
        return 0
    row = db.execute("SELECT version FROM families WHERE name = ?", (family,)).fetchone()
    return int(row[0]) if row else 0


def _migrate(db: sqlite3.Connection, family: str, migrations: Sequence[str]) -> None:
    if not _has_families(db):
        db.execute("CREATE TABLE families (name TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID")
        db.execute("PRAGMA user_version = 1")
    for version in range(_version(db, family), len(migrations)):
        db.execute(migrations[version])
        db.execute("REPLACE INTO families VALUES (?, ?)", (family, version + 1))
