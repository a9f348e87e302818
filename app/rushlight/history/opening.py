"""The history as a command uses it, while a window may have it open too."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from rushlight.history.backups import read_only
from rushlight.history.database import Database
from rushlight.history.errors import StoreError
from rushlight.history.migrations import MIGRATIONS
from rushlight.history.store import FILE_NAME, Store
from rushlight.history.window_lock import has_window


@contextmanager
def store_to_read(home: Path) -> Iterator[Store]:
    """As it is at this moment. None is made, and an older one is migrated only in a copy."""
    path = home / FILE_NAME
    with ExitStack() as opened:
        if _is_older(path):
            copy = Path(opened.enter_context(tempfile.TemporaryDirectory()), FILE_NAME)
            try:
                with read_only(path) as source, closing(sqlite3.connect(copy)) as target:
                    source.backup(target)
            except sqlite3.Error as error:
                raise StoreError(f"Cannot read the chat history in {path}: {error}.") from error
            path = copy
        database = opened.enter_context(closing(Database(path if path.exists() else None)))
        database.rows("BEGIN")
        yield Store(database, home)


@contextmanager
def store_to_write(home: Path) -> Iterator[Store]:
    path = home / FILE_NAME
    if _is_older(path) and has_window(home):
        raise StoreError(
            "The window of an older Rushlight has the chat history open, and could no longer save "
            "if it were updated now. Close that window, and try again."
        )
    with closing(Database(path)) as database:
        yield Store(database, home)


def _is_older(path: Path) -> bool:
    """What else may be wrong with it is for `Database` to say."""
    with suppress(sqlite3.Error), read_only(path) as connection:
        return bool(0 < connection.execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS))
    return False
