"""A model file that another program may truncate, overwrite, replace or delete at any time."""

import os
import weakref
import zlib
from pathlib import Path
from threading import Lock

from rushlight.engine.pte.records import ByteRange
from rushlight.errors import RushlightError

_SAMPLES, _SAMPLE_BYTES = 64, 4096


class FileChanged(RushlightError):
    """The loaded model is of no further use, and must be loaded again."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.name} changed on disk while it was in use. Load the model again.")


class OpenFile:
    """Keeps to the file that it opened, even if its path is deleted or given to another."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = path.open("rb", buffering=0)
        except OSError as error:
            raise self._unreadable(error) from error
        weakref.finalize(self, self._file.close)
        self.descriptor = self._file.fileno()
        self.version = self._current_version()
        """The size and the modification time when it was opened."""
        self._lock = Lock()
        self._sampled: int | None = None
        self._has_changed = False

    def read(self, offset: int, size: int) -> bytes:
        data = self._read(offset, size)
        self._has_changed |= len(data) < size or self._current_version() != self.version
        if self._has_changed:
            raise FileChanged(self.path)
        return data

    def require_unchanged(self) -> None:
        """Also compares samples with the first call's, since a copy may keep size and time."""
        size, checksum = self.version[0], 0
        for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            checksum = zlib.crc32(self.read(offset, min(_SAMPLE_BYTES, size - offset)), checksum)
        if self._sampled not in (None, checksum):
            self._has_changed = True
            raise FileChanged(self.path)
        self._sampled = checksum

    def _read(self, offset: int, size: int) -> bytes:
        data = b""
        try:
            with self._lock:
                self._file.seek(offset)
                while len(data) < size and (more := self._file.read(size - len(data))):
                    data += more
        except OSError as error:
            raise self._unreadable(error) from error
        return data

    def _current_version(self) -> tuple[int, int]:
        try:
            status = os.fstat(self.descriptor)
        except OSError as error:
            raise self._unreadable(error) from error
        return status.st_size, status.st_mtime_ns

    def _unreadable(self, error: OSError) -> RushlightError:
        return RushlightError(f"Cannot read {self.path}: {error.strerror}.")


class StoredFile:
    """One version of a file. It is open only while it is being read, or `open`'s result is kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file = OpenFile(path)
        self.version, self._opened = file.version, [weakref.ref(file)]
        """In a list, so that copies of this object share the open file."""
        self.size = self.version[0]

    def open(self) -> OpenFile:
        file = self._opened[0]() or OpenFile(self.path)
        if file.version != self.version:
            raise FileChanged(self.path)
        self._opened[0] = weakref.ref(file)
        return file

    def read(self, part: ByteRange) -> bytes:
        self.require_size(sum(part))
        return self.open().read(*part)

    def read_head(self, size: int) -> bytes:
        """Up to `size` bytes. Raises if the file only stands in for another."""
        head = self.read(ByteRange(0, min(size, self.size)))
        if not head:
            raise RushlightError(f"{self.path.name} is empty.")
        if head.startswith(b"version https://git-lfs"):
            raise RushlightError(
                f"{self.path.name} is a Git LFS pointer, not the model itself. "
                "Fetch it with `git lfs pull`."
            )
        return head

    def require_size(self, needed: int) -> None:
        if self.size < needed:
            raise RushlightError(
                f"{self.path.name} is truncated: it has {self.size:,} bytes "
                f"and needs at least {needed:,}."
            )
