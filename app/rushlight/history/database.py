"""The SQLite file: opening it without harm, migrating it, and its failures in plain words."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rushlight.errors import RushlightError
from rushlight.history.migrations import MIGRATIONS, Migration

APPLICATION_ID = int.from_bytes(b"Rush")

# Checking reads the whole file. Damage in a larger one is found when it is reached.
_LARGEST_CHECKED_BYTES = 32 * 2**20


class StoreError(RushlightError):
    """The history could not be read or written."""


class DamagedStore(StoreError):
    def __init__(self, path: Path | None, detail: object) -> None:
        super().__init__(f"The chat history in {path} is damaged ({detail}). It is left as it is.")


class Database:
    """One connection, for one thread. Without a path it lives in memory."""

    def __init__(self, path: Path | None, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        self.path = path
        self._damage: DamagedStore | None = None
        with self._plain_errors():
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.exists():
                    _refuse_unless_ours(path, newest=len(migrations))
            self._connection = _connect(path)
            try:
                self._migrate(migrations)
            except BaseException:
                self._connection.close()
                raise

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._plain_errors():
            return self._connection.execute(query, values).fetchall()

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
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    def replace_damaged(self, path: Path) -> Path:
        """Move the file at `path` aside and carry on there. Returns where the old file went."""
        with self._plain_errors():
            aside = _new_folder(path, "damaged")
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

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        if _pragma(self._connection, "user_version") == len(migrations):
            return
        with self.transaction():
            # Read again under the lock: another process may have done the work meanwhile.
            version = _pragma(self._connection, "user_version")
            if self.path is not None and 0 < version < len(migrations):
                _back_up(self.path, version)
            for migration in migrations[version:]:
                for statement in migration:
                    self.rows(statement)
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.rows(f"PRAGMA user_version = {len(migrations)}")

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
            raise StoreError(f"Cannot use the chat history in {self.path}: {error}.") from error


def _connect(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=3)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain sync stops at the disk's cache.
    return connection


def _read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))


def _pragma(connection: sqlite3.Connection, name: str) -> Any:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _refuse_unless_ours(path: Path, newest: int) -> None:
    with _read_only(path) as connection:
        has_tables = connection.execute("SELECT 1 FROM sqlite_schema").fetchone()
        if has_tables and _pragma(connection, "application_id") != APPLICATION_ID:
            raise DamagedStore(path, "it is another program's database")
        if (version := _pragma(connection, "user_version")) > newest:
            raise StoreError(
                f"The chat history in {path} is from a newer Rushlight (format {version}; this "
                f"one reads up to {newest}). It is left as it is: update Rushlight to open it."
            )
        small = path.stat().st_size <= _LARGEST_CHECKED_BYTES
        if small and _pragma(connection, "quick_check(1)") != "ok":
            raise DamagedStore(path, "it fails SQLite's integrity check")


def _back_up(path: Path, version: int) -> None:
    copy = _new_folder(path, f"format-{version}") / path.name
    with _read_only(path) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _new_folder(path: Path, reason: str) -> Path:
    backups = path.parent / "backups"
    backups.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{time.strftime('%Y-%m-%d')}-{reason}-", dir=backups))
