"""The store's process-wide resources: its open SQLite connections and its background threads.

However many guilds there are, both stay bounded. A connection is lent to one thread at a time, and every
failure of the disk or the file leaves here as an `OSError`.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Two databases for each of 100 busy guilds, at three descriptors each, fit under a limit of 1,024.
KEPT_OPEN = 208
# Closing a database syncs it, so the event loop leaves that to the background until this many more are open.
_SLACK = 16
_PATIENCE_SECONDS = 1
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}

_idle: dict[Path, sqlite3.Connection] = {}  # Least recently used first.
_lock = threading.Lock()
# Not asyncio's own threads, where a slow disk would hold up name lookups.
_background = ThreadPoolExecutor(2, thread_name_prefix="store")
# Someone is waiting for a search, so it never queues behind a sync or a build.
_searching = ThreadPoolExecutor(4, thread_name_prefix="search")
_STEPS_BETWEEN_CHECKS = 50_000


class Damaged(OSError):
    """The file is not the database that it should be. Trying again would not help."""

    def __init__(self, cause: str, path: Path | None = None) -> None:
        super().__init__(cause)
        self.path = path


async def in_background(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_background, work)


async def in_time(work: Callable[[], T], deadline: float) -> T:
    """For a search. Raises `TimeoutError` once `time.monotonic` has passed the deadline."""
    async with asyncio.timeout(deadline - time.monotonic()):
        return await asyncio.get_running_loop().run_in_executor(_searching, work)


@contextmanager
def snapshot(path: Path, deadline: float) -> Iterator[sqlite3.Connection]:
    """Reads the file as it is now, until the deadline. Not pooled, since it may be replaced meanwhile."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0)) as db:
            db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
            db.execute("BEGIN")
            yield db
    except sqlite3.DatabaseError as error:
        raise _translated(path, error) from error


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that commits each statement. Another thread gets its own, so reading never waits."""
    with _lock:
        db = _idle.pop(path, None)
    try:
        db = db or _connect(path)
        yield db
    except sqlite3.DatabaseError as error:
        if db:
            db.close()
            db = None
        raise _translated(path, error) from error
    finally:
        if db:
            _put_back(path, db)


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with connected(path) as db, db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def empty_wal(path: Path) -> None:
    """Until then, the write-ahead log holds earlier states of the file's pages."""
    with connected(path) as db:
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise OSError(f"{path} is being read, so its write-ahead log could not be emptied")


def disconnect(path: Path) -> None:
    with _lock:
        db = _idle.pop(path, None)
    if db:
        db.close()


def _translated(path: Path, error: sqlite3.DatabaseError) -> OSError:
    is_damage = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE
    return Damaged(f"{path}: {error}", path) if is_damage else OSError(f"{path}: {error}")


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=24)
    try:
        _switch_to_wal(db)
        db.executescript("""
            PRAGMA synchronous = NORMAL;
            PRAGMA cache_size = 16;
            PRAGMA wal_autocheckpoint = 256;
            PRAGMA journal_size_limit = 1048576;
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON;
        """)
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """When two switch a new file at once, SQLite refuses one of them without waiting for the lock."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            # Only a new, empty file is changed, so this needs no sync.
            db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.002)


def _put_back(path: Path, db: sqlite3.Connection) -> None:
    limit = KEPT_OPEN + (_SLACK if threading.current_thread() is threading.main_thread() else 0)
    with _lock:
        surplus = [_idle.pop(path)] if path in _idle else []
        _idle[path] = db
        while len(_idle) > limit:
            surplus.append(_idle.pop(next(iter(_idle))))
    for other in surplus:
        other.close()
