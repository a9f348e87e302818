"""The SQLite file: opening it without harm, migrating it, and its failures in plain words."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from rushlight.history.backups import BACKUPS_NAME, backed_up, new_folder, read_only
from rushlight.history.errors import DamagedStore, NewerStore, StoreError
from rushlight.history.migrations import MIGRATIONS, Migration

APPLICATION_ID = int.from_bytes(b"Rush")

# Checking reads the whole file. Damage in a larger one is found when it is reached.
_LARGEST_CHECKED_BYTES = 32 * 2**20


class Database:
    """One connection, for one thread. Without a path it lives in memory."""

    def __init__(self, path: Path | None, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        self.path = path
        self._migrations = migrations
        self._damage: DamagedStore | None = None
        self._after_commit: list[Callable[[], None]] = []
        with self._plain_errors():
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.exists():
                    _refuse_unless_ours(path, newest=len(migrations))
            self._connection = _connect(path)
            try:
                self._migrate()
            except BaseException:
                self._connection.close()
                raise

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._plain_errors():
            return self._connection.execute(query, values).fetchall()

    def write(self, query: str, *values: object) -> list[Any]:
        """`rows`, in a transaction."""
        with self.transaction():
            return self.rows(query, *values)

    def write_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction(), self._plain_errors():
            self._connection.executemany(query, rows)

    def after_commit(self, action: Callable[[], None]) -> None:
        """Of the transaction that is open. If that fails, the action is dropped."""
        self._after_commit.append(action)

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """All or nothing. One that is not `durable` survives a kill, but not a power cut."""
        if self._damage:
            raise self._damage
        if self._connection.in_transaction:
            yield
            return
        self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.rows("BEGIN IMMEDIATE")
        try:
            # A newer release may have migrated the file since it was opened.
            [(version,)] = self.rows("PRAGMA user_version")
            if version > len(self._migrations):
                raise NewerStore(self.path, version, len(self._migrations))
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()
            actions, self._after_commit = self._after_commit, []
        for action in actions:
            action()

    def replace_damaged(self, path: Path) -> Path:
        """Move the file at `path` aside and carry on there. Returns where the old file went."""
        with self._plain_errors():
            aside = new_folder(path, "damaged")
            for ending in ("", "-wal", "-shm"):
                part = path.with_name(path.name + ending)
                if part.exists():
                    part.rename(aside / part.name)
            on_disk = _connect(path)
            self._connection.backup(on_disk)
        self._connection.close()
        self._connection, self.path = on_disk, path
        return aside

    def close(self) -> None:
        self._connection.close()

    def backups(self) -> list[tuple[Path, Sequence[Migration]]]:
        """This history's backups, each with the migrations that open it in its own format.

        Those of any other history that was here are left out: their ids stand for other chats.
        """
        if (path := self.path) is None:
            return []
        listed = (
            (path.parent / BACKUPS_NAME / folder / path.name, self._migrations[:version])
            for folder, version in self.rows("SELECT folder, format FROM backups")
        )
        return [(copy, migrations) for copy, migrations in listed if copy.exists()]

    def _migrate(self) -> None:
        newest = len(self._migrations)
        if _pragma(self._connection, "user_version") == newest:
            return
        with ExitStack() as until_committed, self.transaction():
            # Read again under the lock: another process may have done the work meanwhile.
            version, backup = _pragma(self._connection, "user_version"), None
            if self.path is not None and 0 < version < newest:
                backup = until_committed.enter_context(backed_up(self.path, version))
            for step in chain.from_iterable(self._migrations[version:]):
                if isinstance(step, str):
                    self.rows(step)
                else:
                    step(self._connection)
            if backup:
                self.rows("INSERT INTO backups VALUES (?, ?)", backup.name, version)
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.rows(f"PRAGMA user_version = {newest}")

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot use {self.path}: {error.strerror}.") from error
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise  # Our own mistakes, not the machine's.
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._damage = DamagedStore(self.path, error)
                raise self._damage from error
            if code == sqlite3.SQLITE_FULL:
                raise StoreError(
                    "The disk is full, so the chat history cannot be saved."
                ) from error
            if code == sqlite3.SQLITE_BUSY:
                raise StoreError(
                    f"The chat history in {self.path} is locked by another program."
                ) from error
            raise StoreError(f"Cannot use the chat history in {self.path}: {error}.") from error


def _connect(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=3)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # So that free pages keep no erased words.
    connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain sync stops at the disk's cache.
    return connection


def _pragma(connection: sqlite3.Connection, name: str) -> Any:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _refuse_unless_ours(path: Path, newest: int) -> None:
    with read_only(path) as connection:
        has_tables = connection.execute("SELECT 1 FROM sqlite_schema").fetchone()
        if has_tables and _pragma(connection, "application_id") != APPLICATION_ID:
            raise DamagedStore(path, "it is another program's database")
        if (version := _pragma(connection, "user_version")) > newest:
            raise NewerStore(path, version, newest)
        small = path.stat().st_size <= _LARGEST_CHECKED_BYTES
        if small and _pragma(connection, "quick_check(1)") != "ok":
            raise DamagedStore(path, "it fails SQLite's integrity check")
