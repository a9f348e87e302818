"""Rushlight's own exports, of every version, and lists of messages in OpenAI's style.

Their formats are specified, so a chat that departs from them is refused with the cause.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath
from typing import Any, TypeVar

import msgspec

from rushlight.chat.openai_messages import read_messages
from rushlight.errors import RushlightError
from rushlight.history.exports.chat_file import (
    FOLDER_FORMAT,
    FORMAT,
    LARGE_FILES,
    VERSION,
    ExportedChat,
    ExportedFolder,
    ExportedMessage,
)
from rushlight.history.files import FileRecord
from rushlight.history.format1 import upgrade_export
from rushlight.history.imports.bundles import Bundle
from rushlight.history.imports.fields import Fields
from rushlight.history.parts import AttachmentPart, Part, ResultPart, files_in, to_parts
from rushlight.history.records import ChatSettings
from rushlight.media.attach import attach_bytes
from rushlight.media.attachment import MAX_FILE_BYTES

OPENING = re.compile(rb'\s*\{\s*"format"\s*:\s*"rushlight-')
"""How an export begins as we write it."""

_FAULT = re.compile(r"(.*?)(?: - at `\$(.*)`)?", re.DOTALL)
_PLACE = re.compile(r"(?:\.messages)?\[(\d+)\]")

_Record = TypeVar("_Record", bound=FileRecord)


def is_export(record: Fields) -> bool:
    return record.get("format") in (FORMAT, FOLDER_FORMAT)


def is_message_list(record: Fields) -> bool:
    return any("role" in each for each in record.each("messages")[:1])


def load_export(data: bytes) -> Any:
    """None if that takes a more lenient parser.

    No other thread runs while JSON is parsed. So the files, which are most of a large export, are
    passed over at first and then taken one by one.
    """
    with suppress(KeyError, ValueError, RecursionError):
        fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        encoded = msgspec.json.decode(fields.pop("files"), type=dict[str, msgspec.Raw])
        files = {digest: msgspec.json.decode(each, type=bytes) for digest, each in encoded.items()}
        return {name: json.loads(bytes(each)) for name, each in fields.items()} | {"files": files}
    return None


def read_export(
    document: dict[str, Any], path: PurePosixPath, bundle: Bundle
) -> ExportedChat | ExportedFolder:
    version = document.get("version", 1)
    if isinstance(version, int) and version > VERSION:
        raise RushlightError(
            f"it is from a newer Rushlight (format {version}; this one reads up to {VERSION})"
        )
    read: ExportedChat | ExportedFolder
    try:
        if document["format"] == FOLDER_FORMAT:
            read = msgspec.convert(document, ExportedFolder)
        else:
            is_first = isinstance(version, int) and version < 2
            read = msgspec.convert(upgrade_export(document) if is_first else document, ExportedChat)
    except msgspec.ValidationError as error:
        raise _in_plain_words(error) from error
    for digest in {record.digest for record in read.file_records()} - read.files.keys():
        if large := bundle.files.get(path.parent / LARGE_FILES / digest):
            read.files[digest] = large.read(MAX_FILE_BYTES)
    _examine_files(read)
    return read


def read_message_list(record: Fields) -> ExportedChat:
    try:
        messages = read_messages(record.values("messages"))
    except RushlightError as error:
        if isinstance(error.__cause__, msgspec.ValidationError):
            raise _in_plain_words(error.__cause__) from error
        raise
    system_prompt = messages.pop(0).content if messages and messages[0].role == "system" else ""
    exported = [
        ExportedMessage(number, number - 1 or None, message.role, to_parts(message))
        for number, message in enumerate(messages, 1)
    ]
    files = {item.digest: item.read() for message in messages for item in files_in(message)}
    return ExportedChat(
        title=record.text("title"),
        settings=ChatSettings(system_prompt),
        messages=exported,
        files=files,
    )


def _in_plain_words(error: msgspec.ValidationError) -> RushlightError:
    found = _FAULT.fullmatch(str(error))
    fault, path = (found[1], found[2] or "") if found else (str(error), "")
    place = _PLACE.match(path)
    holder = f"message {int(place[1]) + 1}" if place else "it"
    name = "".join(re.findall(r"\.(\w+)", path[place.end() if place else 0 :])[-1:])
    if missing := re.search("missing required field (`.*`)", fault):
        return RushlightError(f"{holder} lacks {missing[1]}")
    if unknown := re.search("Invalid (?:enum )?value (.{1,60})", fault):
        return RushlightError(f"{holder} has the unknown `{name}` {unknown[1]}")
    if name:
        return RushlightError(f"{holder} has the wrong kind of value for `{name}`")
    return RushlightError(f"{holder} is not in the form of a message")


def _examine_files(read: ExportedChat | ExportedFolder) -> None:
    """What a file is comes from its content, and not from what the export says of it."""

    @cache
    def examined(record: _Record) -> _Record:
        if record.digest not in read.files:
            return record
        item = attach_bytes(read.files[record.digest], record.name)
        if item.digest != record.digest:
            raise RushlightError(f"its copy of {record.name} is damaged")
        transcript = record.transcript if item.kind == "audio" else None
        return record.of(replace(item, way=record.way, transcript=transcript))

    def examined_part(part: Part) -> Part:
        if isinstance(part, ResultPart):
            return ResultPart(part.outcome, part.text, tuple(map(examined, part.attachments)))
        return examined(part) if isinstance(part, AttachmentPart) else part

    if isinstance(read, ExportedFolder):
        read.attachments = tuple(map(examined, read.attachments))
        return
    read.draft_attachments = tuple(map(examined, read.draft_attachments))
    for message in read.messages:
        message.parts = list(map(examined_part, message.parts))
