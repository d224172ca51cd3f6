import sqlite3
import threading
from contextlib import closing

import pytest

from become_human.store import sqlite


@pytest.fixture
def other_process(tmp_path):
    """It is making the file at this very moment."""
    with closing(sqlite3.connect(tmp_path / "new.sqlite3", check_same_thread=False)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def test_two_processes_may_make_one_database_at_once(tmp_path, other_process, monkeypatch):
    monkeypatch.setattr(sqlite, "_PATIENCE_SECONDS", 60)
    (finishing := threading.Timer(0.1, other_process.commit)).start()
    try:
        with sqlite.connected(tmp_path / "new.sqlite3") as db:
            assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    finally:
        finishing.join()


@pytest.mark.usefixtures("other_process")
def test_a_lock_that_stays_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_PATIENCE_SECONDS", 0.05)
    with pytest.raises(OSError, match="locked"), sqlite.connected(tmp_path / "new.sqlite3"):
        pass
