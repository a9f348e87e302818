"""Finds out from its content what a file is, and refuses at once one that cannot be used.

Nothing here parses a document: `rushlight.documents.readers` does, and then comes here.
"""

import codecs
import os
from pathlib import Path
from typing import BinaryIO

from rushlight.errors import RushlightError
from rushlight.media.attachment import MAX_FILE_BYTES, MAX_TEXT_BYTES, Attachment, digest_of
from rushlight.media.document import stored_document

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# UTF-16 without its mark looks like any binary file, so only the name tells that it is text.
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".md", ".log")


class EncodingNeeded(RushlightError):
    """The file may be text, which can be read once the user has named its encoding."""

    def __init__(self, name: str, tried: str = "UTF-8") -> None:
        super().__init__(
            f"{name} is not {tried} text. Name its encoding, such as cp1252, or save it as UTF-8."
            if tried == "UTF-8"
            else f"{name} is not {tried} text. Name another encoding, or save it as UTF-8."
        )
        self.name = name
        self.without_naming = f"{name} is not {tried} text. Save it as UTF-8."
        """The message for a place where no encoding can be named."""


class NotText(RushlightError):
    """The file is binary."""


def read_file(path: Path) -> tuple[bytes, str]:
    """Its bytes, and the name that it is shown by."""
    # A name that is not valid Unicode could be neither stored nor put in a prompt.
    name = os.fsencode(path.name).decode(errors="replace")
    try:
        _require_size(name, path.stat().st_size, MAX_FILE_BYTES, "a file")
        with path.open("rb") as file:
            return read_stream(file, name), name
    except OSError as error:
        raise RushlightError(f"Cannot read {name or path}: {error.strerror}.") from error


def read_stream(stream: BinaryIO, name: str) -> bytes:
    """To its end, unless it passes the limit for a file."""
    try:
        data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise RushlightError(f"Cannot read {name}: {error.strerror}.") from error
    _require_size(name, len(data), MAX_FILE_BYTES, "a file")
    return data


def attach_bytes(data: bytes, name: str, encoding: str | None = None) -> Attachment:
    """Decodes all of `data`, which can take seconds, mostly without the GIL."""
    _require_size(name, len(data), MAX_FILE_BYTES, "a file")
    if not _is_binary(data):
        return attach_text(data, name, encoding)

    from rushlight.media.pictures import examine_picture

    if picture := examine_picture(data, name):
        width, height, note = picture
        return Attachment("image", name, digest_of(data), data, width, height, note=note)

    from rushlight.media.clips import count_samples

    if samples := count_samples(data, name):
        return Attachment("audio", name, digest_of(data), data, samples=samples)
    return attach_text(data, name, encoding)


def attach_text(data: bytes, name: str, encoding: str | None = None) -> Attachment:
    """Of plain text, or of a `Document`'s bytes."""
    if document := stored_document(data, name):
        _require_text(name, document.text().encode())
        note = " ".join(document.warnings)
        return Attachment("text", name, digest_of(data), data, note=note, pages=document.pages)
    if not _is_binary(data):
        _require_size(name, len(data), MAX_TEXT_BYTES, "text")
    data = as_utf8(data, name, encoding)
    _require_text(name, data)
    return Attachment("text", name, digest_of(data), data)


def as_utf8(data: bytes, name: str, encoding: str | None = None) -> bytes:
    """`encoding` is for text that neither is UTF-8 nor has UTF-16's mark."""
    marked = data.startswith(_UTF16_MARKS)
    if (
        not _is_binary(data)
        and (text := _recoded(data, "utf-16" if marked else "utf-8")) is not None
    ):
        return text
    if encoding and (text := _recoded(data, encoding)) is not None:
        return text
    if not _is_binary(data) or name.lower().endswith(TEXT_SUFFIXES):
        raise EncodingNeeded(name, encoding or ("UTF-16" if marked else "UTF-8"))
    raise NotText(
        f"{name} is not a picture, a sound clip, a document or UTF-8 text, or else it is damaged."
    )


def glance_at(data: bytes, name: str) -> Attachment:
    """What the file's header says it is, and how long, with nothing decoded or vouched for."""
    if _is_binary(data):
        from rushlight.media.pictures import is_picture

        if is_picture(data, name):
            return Attachment("image", name, "", data)

        from rushlight.media.clips import stated_samples

        if (samples := stated_samples(data)) is not None:
            return Attachment("audio", name, "", data, samples=samples)
    return attach_bytes(data, name)


def _is_binary(data: bytes) -> bool:
    return b"\0" in data and not data.startswith(_UTF16_MARKS)


def _require_text(name: str, text: bytes) -> None:
    _require_size(name, len(text), MAX_TEXT_BYTES, "text")
    if not text.decode("utf-8-sig").strip():
        raise RushlightError(f"{name} is empty.")


def _recoded(data: bytes, encoding: str) -> bytes | None:
    try:
        recoded = data.decode(encoding).encode()
    except UnicodeError:
        return None
    except (LookupError, ValueError):
        raise RushlightError(f"There is no text encoding called {encoding}.") from None
    return None if b"\0" in recoded else recoded


def _require_size(name: str, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise RushlightError(
            f"{name} is too large: the limit for {what} is {limit // 1_000_000} MB."
        )
