"""The files of whatever the user named: one file, a folder or a zip.

A file is reached only through this listing. A name that an export mentions is looked up in it, and
is never used as a path.
"""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from rushlight.errors import RushlightError

MAX_TOTAL_BYTES = 10_000_000_000
"""Of all the JSON in a folder or a zip."""
MAX_FILES = 200_000
MAX_PACKING = 200
"""How many times its size in the zip a large file may be. Chats pack to about a tenth."""

_LARGE_BYTES = 50_000_000
_SUFFIXES = (".json", ".jsonl")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)
_ZIP_TAIL_BYTES = 66_000
# The record with its count of entries, its locator, and the zip's last end record.
_ZIP64_END = re.compile(
    rb"PK\x06\x06.{28}(.{8}).{16}PK\x06\x07.{16}PK\x05\x06(?!.*PK\x05\x06)", re.DOTALL
)
_PART = re.compile(r"(.*-part-)\d+\.zip")


@dataclass(frozen=True)
class BundledFile:
    path: PurePosixPath
    size: int
    opener: Callable[[], IO[bytes]]
    obstacle: str = ""
    """Why it cannot be opened, as a clause."""

    @contextmanager
    def opened(self, limit: int) -> Iterator[IO[bytes]]:
        """A zip gives no more than the size that it states, so that is what is checked."""
        if self.size > limit:
            raise RushlightError(f"it is too large: the limit is {limit // 10**6:,} MB")
        if self.obstacle:
            raise RushlightError(self.obstacle)
        try:
            with self.opener() as stream:
                yield stream
        except _ZIP_FAULTS as error:
            raise RushlightError("the zip is damaged there") from error
        except OSError as error:
            raise RushlightError(error.strerror or "the zip is damaged there") from error

    def read(self, limit: int) -> bytes:
        with self.opened(limit) as stream:
            return stream.read(self.size)


@dataclass(frozen=True)
class Bundle:
    files: dict[PurePosixPath, BundledFile]
    candidates: list[BundledFile]
    """Those that may hold chats."""


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """An error's text is a clause, to follow a colon."""
    with ExitStack() as zips:
        try:
            bundle = _listed(path, zips)
        except OSError as error:
            raise RushlightError(error.strerror or "it cannot be read") from error
        yield bundle


def shown_name(path: Path) -> str:
    return os.fsencode(path.name or path).decode(errors="replace")


def _listed(path: Path, zips: ExitStack) -> Bundle:
    if path.is_dir():
        return _bundle(_in_folder(path))
    named = _on_disk(path, PurePosixPath(shown_name(path)))
    if not path.is_file():
        raise RushlightError("it is not a file or a folder")
    with path.open("rb") as file:
        is_zip = file.read(4) in (b"PK\3\4", b"PK\5\6")
    if is_zip:
        return _bundle(each for part in _parts(path) for each in _in_zip(part, zips))
    # Jan keeps a chat in two files, and either stands for both.
    pair = ("thread.json", "messages.jsonl")
    beside = (path.with_name(name) for name in pair if path.name in pair)
    files = [_on_disk(each, PurePosixPath(each.name)) for each in beside if _is_plain_file(each)]
    if len(files) == len(pair):
        named = files[-1]
    return Bundle({each.path: each for each in files}, [named])


def _bundle(listing: Iterator[BundledFile]) -> Bundle:
    files = list(islice(listing, MAX_FILES + 1))
    _require_few(len(files))
    files = [each for each in files if not each.path.name.startswith("._")]  # macOS adds these.
    candidates = [each for each in files if each.path.suffix.lower() in _SUFFIXES]
    if sum(each.size for each in candidates) > MAX_TOTAL_BYTES:
        raise RushlightError(f"it holds more than {MAX_TOTAL_BYTES // 10**9} GB of JSON")
    return Bundle({each.path: each for each in files}, sorted(candidates, key=lambda e: e.path))


def _require_few(files: int) -> None:
    if files > MAX_FILES:
        raise RushlightError(f"it has more than {MAX_FILES:,} files")


def _stated_entries(path: Path) -> int:
    """From the Zip64 record that a zip of over 65,535 entries ends with, or else 0."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _ZIP_TAIL_BYTES))
        record = _ZIP64_END.search(file.read())
    return int.from_bytes(record[1], "little") if record else 0


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _on_disk(path: Path, name: PurePosixPath) -> BundledFile:
    return BundledFile(name, path.stat().st_size, lambda: path.open("rb"))


def _in_folder(root: Path) -> Iterator[BundledFile]:
    """Links and hidden folders are passed over."""
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in filter(_is_plain_file, (Path(folder, name) for name in names)):
            parts = (shown_name(Path(part)) for part in path.relative_to(root).parts)
            yield _on_disk(path, PurePosixPath(*parts))


def _parts(path: Path) -> list[Path]:
    """ChatGPT sends a large export as numbered zips, with the pictures in the later ones."""
    if not (named := _PART.fullmatch(path.name)):
        return [path]
    others = (each for each in path.parent.iterdir() if each != path and _is_plain_file(each))
    return sorted(
        [path, *(each for each in others if (m := _PART.fullmatch(each.name)) and m[1] == named[1])]
    )


def _in_zip(path: Path, zips: ExitStack) -> Iterator[BundledFile]:
    _require_few(_stated_entries(path))  # `ZipFile` would first read them all.
    try:
        archive = zips.enter_context(zipfile.ZipFile(path))
    except (*_ZIP_FAULTS, ValueError) as error:
        raise RushlightError(
            f"the zip {shown_name(path)} is cut short or damaged. Download it again"
        ) from error
    for entry in archive.infolist():
        obstacle = ""
        if entry.flag_bits & 1:
            obstacle = "the zip has a password. Unpack it, and import the folder"
        elif entry.file_size > max(_LARGE_BYTES, MAX_PACKING * entry.compress_size):
            obstacle = f"it unpacks to more than {MAX_PACKING} times its size"
        if not entry.is_dir():
            name = PurePosixPath(entry.filename.replace("\\", "/"))
            yield BundledFile(name, entry.file_size, partial(archive.open, entry), obstacle)
