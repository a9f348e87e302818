"""The history's own copies of attached files, named by their content."""

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from rushlight.history.columns import decode
from rushlight.history.database import Database
from rushlight.history.errors import StoreError
from rushlight.history.file_uses import DIGEST, files_in_backups, files_in_use
from rushlight.history.records import Count, Sha256
from rushlight.media.attachment import Attachment, ChosenWay, MediaKind, digest_of

FOLDER_NAME = "attachments"

_SCRATCH_PREFIX = "tmp"
_UNCLAIMED = ".unclaimed"


class FileRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: MediaKind
    name: str
    digest: Sha256
    width: Count = 0
    height: Count = 0
    samples: Count = 0
    note: str = ""
    pages: Count = 0
    way: ChosenWay = "auto"
    transcript: str | None = None

    @classmethod
    def of(cls, item: Attachment) -> Self:
        return cls(**{name: getattr(item, name) for name in cls.__struct_fields__})


class KeptFiles:
    """A new copy is marked as unclaimed, by its process, until a history on disk refers to it.

    So what a kill leaves behind can be told from the copies of another history.
    """

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def attachment(self, record: FileRecord) -> Attachment:
        return Attachment(source=self._folder / record.digest, **msgspec.structs.asdict(record))

    def attachments(self, column: str) -> tuple[Attachment, ...]:
        """Those of a column that lists their records."""
        return tuple(map(self.attachment, decode(column, list[FileRecord])))

    def keep(self, item: Attachment) -> Attachment:
        """The item with our copy as its source. Any thread may call this."""
        if not isinstance(item.source, bytes):
            return item
        copy, mark = self._folder / item.digest, self._mark(item.digest)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            prefix = f"{_SCRATCH_PREFIX}{os.getpid()}-"
            with tempfile.TemporaryDirectory(prefix=prefix, dir=self._folder) as scratch:
                unfinished = Path(scratch) / item.digest
                with unfinished.open("wb") as file:
                    file.write(item.source)
                    file.flush()
                    os.fsync(file.fileno())
                if mark.exists() or not copy.exists():
                    mark.write_bytes(b"%d" % os.getpid())
                unfinished.replace(copy)
        except OSError as error:
            raise StoreError(f"Cannot keep a copy of {item.name}: {error.strerror}.") from error
        return dataclasses.replace(item, source=copy)

    def register(self, items: Iterable[Attachment]) -> list[FileRecord]:
        """Keep the items, and note that their copies are this database's to erase."""
        records = [FileRecord.of(self.keep(item)) for item in items]
        for record in records:
            self._register(record.digest)
        return records

    def text_digests(self) -> set[str]:
        """Those of every file in use and of every transcript, which is what an index may hold."""
        transcripts = self._database.rows(
            """SELECT atom FROM (
                SELECT parts AS listed FROM messages
                WHERE files != '[]' AND instr(parts, '"transcript":') AND json_valid(parts)
                UNION ALL SELECT draft_attachments FROM chats WHERE json_valid(draft_attachments)
                UNION ALL SELECT attachments FROM edits WHERE json_valid(attachments)
            ), json_tree(listed) WHERE key = 'transcript' AND type = 'text' """
        )
        return files_in_use(self._database) | {digest_of(text.encode()) for (text,) in transcripts}

    def erase_unused(self) -> None:
        """Only registered and unclaimed ones, and none that a history in `backups` needs."""
        database = self._database
        with database.transaction():
            self._register_unclaimed()
            registered = {digest for (digest,) in database.rows("SELECT digest FROM files")}
            unused = registered - files_in_use(self._database)
            unused -= files_in_backups(self._folder.parent, database, unused)
            # The copies go first: after a kill they are still registered, and this is done again.
            for digest in unused:
                with suppress(OSError):
                    (self._folder / digest).unlink(missing_ok=True)
                    self._mark(digest).unlink(missing_ok=True)
                    database.rows("DELETE FROM files WHERE digest = ?", digest)
        for scratch in self._folder.glob(f"{_SCRATCH_PREFIX}*"):
            if not _is_another_process(scratch.name.removeprefix(_SCRATCH_PREFIX).split("-")[0]):
                shutil.rmtree(scratch, ignore_errors=True)

    def _register_unclaimed(self) -> None:
        if self._database.path is None:
            return  # The history that could not be opened may have been about to claim them.
        for mark in self._folder.glob(f"*{_UNCLAIMED}"):
            with suppress(OSError):
                if DIGEST.fullmatch(mark.stem) and not _is_another_process(
                    mark.read_text("latin-1")
                ):
                    self._register(mark.stem)

    def _register(self, digest: str) -> None:
        with self._database.transaction():
            self._database.rows("INSERT OR IGNORE INTO files VALUES (?)", digest)
            if self._database.path is not None:
                self._database.after_commit(partial(self._claim, digest))

    def _claim(self, digest: str) -> None:
        with suppress(OSError):
            self._mark(digest).unlink()

    def _mark(self, digest: str) -> Path:
        return self._folder / f"{digest}{_UNCLAIMED}"


def _is_another_process(pid: str) -> bool:
    import psutil  # Imported late: most starts find no mark.

    return pid.isdecimal() and int(pid) != os.getpid() and psutil.pid_exists(int(pid))
