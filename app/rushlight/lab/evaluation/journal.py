"""The finished pieces of runs that have not ended, so that the same run goes on from them."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rushlight.errors import RushlightError

FILE_NAME = "unfinished-evaluations.sqlite"
_KEPT_S = 30 * 24 * 3600
# A piece that a power cut loses is only measured again.
_SETUP = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS pieces (key BLOB PRIMARY KEY, made REAL NOT NULL, value BLOB NOT NULL);
"""


class Journal:
    """A piece is found by all that it depends on, so a stale one is never taken."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._used: set[bytes] = set()
        self.resumed = 0
        """How many pieces came from an earlier run."""

    def piece(self, depends_on: object, measure: Callable[[], bytes]) -> bytes:
        key = hashlib.sha256(repr(depends_on).encode()).digest()
        found = self._database.execute("SELECT value FROM pieces WHERE key = ?", (key,)).fetchone()
        self.resumed += bool(found) and key not in self._used
        self._used.add(key)
        if found:
            return bytes(found[0])
        value = measure()
        with self._database:
            self._database.execute(
                "REPLACE INTO pieces VALUES (?, ?, ?)", (key, time.time(), value)
            )
        return value

    def finish(self) -> None:
        with self._database:
            self._database.executemany("DELETE FROM pieces WHERE key = ?", zip(self._used))
            self._database.execute("DELETE FROM pieces WHERE made < ?", (time.time() - _KEPT_S,))


@contextmanager
def open_journal(home: Path) -> Iterator[Journal]:
    """Its pieces are kept if the block raises, and else dropped."""
    path = home / FILE_NAME
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            database.executescript(_SETUP)
            yield (journal := Journal(database))
            journal.finish()
    except sqlite3.Error as error:
        raise RushlightError(
            f"Cannot keep the run's progress in {path}: {error}. That file is safe to delete."
        ) from error
