"""Makes an attachment of any file that the user names."""

from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Self

from rushlight.documents.readers.formats import (
    DOCUMENT_SUFFIXES,
    container_of,
    declared_encoding,
)
from rushlight.documents.readers.messages import OnReading, Parsed, ParseRequest
from rushlight.documents.readers.parser_process import ParserProcess
from rushlight.errors import RushlightError
from rushlight.media.attach import (
    EncodingNeeded,
    NotText,
    as_utf8,
    attach_bytes,
    attach_text,
    read_file,
)
from rushlight.media.attachment import Attachment


class FileReader:
    """Parses all its documents in one child process. For one thread at a time."""

    def __init__(self) -> None:
        self._process: ParserProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._end_process()

    def attach(
        self,
        path: Path,
        *,
        encoding: str | None = None,
        cancel: Event | None = None,
        on_progress: OnReading | None = None,
    ) -> Attachment:
        return self.attach_data(*read_file(path), encoding, cancel, on_progress)

    def attach_data(
        self,
        data: bytes,
        name: str,
        encoding: str | None = None,
        cancel: Event | None = None,
        on_progress: OnReading | None = None,
    ) -> Attachment:
        return self._attach(data, name, attach_bytes, encoding, cancel, on_progress)

    def attach_text(
        self,
        path: Path,
        *,
        encoding: str | None = None,
        cancel: Event | None = None,
        on_progress: OnReading | None = None,
    ) -> Attachment:
        """Raises `NotText` for a picture or a clip too, and does not decode it."""
        return self._attach(*read_file(path), attach_text, encoding, cancel, on_progress)

    def _attach(
        self,
        data: bytes,
        name: str,
        attach_other: Callable[[bytes, str, str | None], Attachment],
        encoding: str | None,
        cancel: Event | None,
        on_progress: OnReading | None,
    ) -> Attachment:
        if not data or not (container := container_of(data, name)):
            try:
                return attach_other(data, name, encoding)
            except (NotText, EncodingNeeded):
                if name.lower().endswith(DOCUMENT_SUFFIXES):
                    raise RushlightError(f"{name} is damaged, and cannot be read.") from None
                raise
        if container == "html":
            try:
                data = as_utf8(data, name, declared_encoding(data) or encoding)
            except EncodingNeeded:
                if not encoding:
                    raise
                data = as_utf8(data, name, encoding)  # The page's declaration is wrong.
        self._process = self._process or ParserProcess()
        try:
            result = self._process.parse(
                ParseRequest(container, name),
                data,
                cancel or Event(),
                on_progress or (lambda done, total: None),
            )
        except BaseException:
            self._end_process()
            raise
        if isinstance(result, Parsed):
            return attach_text(result.document, name)
        raise (RushlightError if result.is_document else NotText)(result.message)

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
            self._process = None


def attach_path(
    path: Path,
    *,
    encoding: str | None = None,
    cancel: Event | None = None,
    on_progress: OnReading | None = None,
) -> Attachment:
    """The result holds all that it needs, so the file may then change or go."""
    with FileReader() as reader:
        return reader.attach(path, encoding=encoding, cancel=cancel, on_progress=on_progress)
