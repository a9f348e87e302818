"""Finds the chats in a file, a folder or a zip, and tells whose they are by their content."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from rushlight.errors import Cancelled, RushlightError
from rushlight.history.exports.chat_file import MAX_JSON_BYTES, ExportedChat, ExportedFolder
from rushlight.history.imports import chatgpt, jan, llama_cpp, lm_studio, open_webui, own
from rushlight.history.imports.bodies import Attach
from rushlight.history.imports.bundles import Bundle, BundledFile
from rushlight.history.imports.fields import Fields
from rushlight.history.imports.foreign import ForeignChat
from rushlight.history.imports.json_records import DamagedLine, read_records
from rushlight.history.imports.trees import as_export

OURS = "Rushlight"

_OPENING_BYTES = 64
# A chat in the data folder of LM Studio or Jan.
_IN_DATA_FOLDER = re.compile(
    r"((?:.*/)?)(?:conversations/.*\.conversation\.json|threads/[^/]*/messages\.jsonl)"
)


@dataclass(frozen=True)
class FoundChat:
    name: str
    """What to call it if it turns out to be faulty."""
    source: str
    read: ExportedChat | ExportedFolder
    left_out: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Fault:
    """A chat, or the rest of a file, that cannot be had."""

    name: str
    cause: str


class ChatFinder:
    """`on_read` is told of the bytes as they are read, and may raise `Cancelled`."""

    def __init__(self, bundle: Bundle, attach: Attach, on_read: Callable[[int], None]) -> None:
        self._bundle, self._attach, self._on_read = bundle, attach, on_read
        self._uploads = chatgpt.Uploads(bundle)
        self.files = [each for each in _chat_files(bundle) if not self._uploads.holds(each)]

    def find(self) -> Iterator[FoundChat | Fault]:
        """In a folder or a zip, JSON that holds no chat is passed over."""
        for file in self.files:
            try:
                yield from self._in_file(file)
            except Cancelled:
                raise
            except RushlightError as error:
                yield Fault(str(file.path), str(error))

    @property
    def why_none(self) -> str:
        """A clause, for when nothing was found."""
        if inner := next((e for e in self._bundle.files if e.suffix.lower() == ".zip"), None):
            return (
                f"it has no chats but perhaps in its zips. Import one itself, such as {inner.name}"
            )
        return (
            "it holds no messages in a form that Rushlight knows. It reads the chats of ChatGPT, "
            "Open WebUI, llama.cpp, LM Studio, Jan and Rushlight, and lists of messages"
        )

    def _in_file(self, file: BundledFile) -> Iterator[FoundChat | Fault]:
        has_chats, strangers = False, []
        for number, record in enumerate(llama_cpp.gathered(self._records(file)), 1):
            fields = Fields(record)
            title = fields.text("title", "name") or fields["conv"].text("name")
            name = f"“{title[:60]}”" if title else f"chat {number:,}"
            is_alone = number == 1 and (own.is_export(fields) or own.is_message_list(fields))
            name = str(file.path) if is_alone else f"{name} in {file.path}"
            try:
                if isinstance(record, DamagedLine):
                    yield Fault(f"a line of {file.path}", str(record))
                elif found := self._read(name, fields, file.path):
                    has_chats = True
                    yield found
                elif record:
                    strangers.append(name if title else f"entry {number:,} of {file.path}")
            except Cancelled:
                raise
            except (RushlightError, RecursionError) as error:
                has_chats = True
                is_deep = isinstance(error, RecursionError)
                yield Fault(name, "it is nested too deep" if is_deep else str(error))
            self._on_read(0)
        if has_chats:
            yield from (Fault(name, "it is not in the form of a chat") for name in strangers)

    def _records(self, file: BundledFile) -> Iterator[Any]:
        """One for each chat, however the file lists them."""
        with file.opened(MAX_JSON_BYTES) as stream:
            is_ours = own.OPENING.match(stream.read(_OPENING_BYTES))
            stream.seek(0)
            if is_ours and (document := own.load_export(stream.read(file.size))):
                self._on_read(file.size)
                yield document
                return
            stream.seek(0)
            records = read_records(stream, self._on_read)
            for first in records:
                if "role" in Fields(first):
                    listed = [first, *records]
                    yield {"messages": [e for e in listed if not isinstance(e, DamagedLine)]}
                    yield from (each for each in listed if isinstance(each, DamagedLine))
                else:
                    yield from chain(Fields(first).values("conversations") or [first], records)

    def _read(self, name: str, record: Fields, path: PurePosixPath) -> FoundChat | None:
        if own.is_export(record):
            return FoundChat(name, OURS, own.read_export(record.raw, path, self._bundle))
        if foreign := self._foreign(record, path):
            source, chat = foreign
            return FoundChat(name, source, as_export(chat, source, self._attach), chat.left_out)
        if own.is_message_list(record):
            return FoundChat(name, "", own.read_message_list(record))
        return None

    def _foreign(self, record: Fields, path: PurePosixPath) -> tuple[str, ForeignChat] | None:
        """The program's name is part of each chat's stored `uid`, so it never changes."""
        if chatgpt.recognises(record):
            return "ChatGPT", chatgpt.read(record, self._uploads)
        if open_webui.recognises(record):
            return "Open WebUI", open_webui.read(record)
        if llama_cpp.recognises(record):
            return "llama.cpp", llama_cpp.read(record)
        if lm_studio.recognises(record):
            return "LM Studio", lm_studio.read(record, path, self._bundle)
        if jan.recognises(record):
            return "Jan", jan.read(record, path, self._bundle)
        return None


def _chat_files(bundle: Bundle) -> Iterator[BundledFile]:
    """Not the JSON in a data folder's other folders, which hold uploads, models and plugins."""
    found = (_IN_DATA_FOLDER.fullmatch(str(each.path)) for each in bundle.candidates)
    roots = {each[1] for each in found if each}
    chat_folders = tuple(root + name for root in roots for name in ("conversations/", "threads/"))
    for file in bundle.candidates:
        path = str(file.path)
        is_below = any(path.startswith(root) and "/" in path[len(root) :] for root in roots)
        is_unused_thread = file.path.name == "messages.jsonl" and not file.size
        if (not is_below or path.startswith(chat_folders)) and not is_unused_thread:
            yield file
