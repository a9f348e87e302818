"""Which of the copies in `attachments` a history refers to: this one, or one in `backups`."""

import mmap
import re
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rushlight.history.backups import BACKUPS_NAME, read_only
from rushlight.history.database import Database

DIGEST = re.compile("[0-9a-f]{64}")

_DRAFTS = "SELECT draft_attachments FROM chats"
_FORMAT_2 = (
    _DRAFTS,
    "SELECT files FROM messages WHERE files != '[]'",
    "SELECT attachments FROM folders",
)
_QUERIES_BY_FORMAT = {
    1: (_DRAFTS, "SELECT attachments FROM messages WHERE attachments != '[]'"),
    2: _FORMAT_2,
    3: (*_FORMAT_2, "SELECT attachments FROM edits"),
}


def files_in_use(database: Database) -> set[str]:
    return _listed(database.rows)


def files_in_backups(home: Path, database: Database, digests: set[str]) -> set[str]:
    """Those of these that a backup, or a history that was set aside, may need."""
    if not digests:
        return set()
    needed: set[str] = set()
    understood = set()
    for path, _ in database.backups():
        try:
            with read_only(path) as backup:
                needed |= _listed(backup.execute)
        except (sqlite3.DatabaseError, KeyError):
            continue
        understood.add(path.parent)
    for path in home.glob(f"{BACKUPS_NAME}/*/*.sqlite3*"):
        if path.parent not in understood:
            needed |= _mentioned(path, digests - needed)
    return needed & digests


def _listed(rows: Callable[[str], Iterable[Any]]) -> set[str]:
    [(version,)] = rows("PRAGMA user_version")
    # By pattern and not as JSON, so that an entry which cannot be read still keeps its files.
    columns = (column for query in _QUERIES_BY_FORMAT[version] for (column,) in rows(query))
    return {digest for column in columns for digest in DIGEST.findall(str(column))}


def _mentioned(path: Path, digests: set[str]) -> set[str]:
    """A damaged file cannot be queried. The end of a page may cut a digest, but only one half."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return {
                digest
                for digest in digests
                if any(data.find(half.encode()) >= 0 for half in (digest[:32], digest[32:]))
            }
    except ValueError:  # It is empty.
        return set()
    except OSError:
        return digests
