"""A chat that has been read, checked through and made ready for the store."""

import hashlib
from dataclasses import dataclass, replace

import msgspec

from rushlight.errors import RushlightError
from rushlight.history.exports.chat_file import ExportedChat, ExportedFolder
from rushlight.history.files import KeptFiles
from rushlight.history.imports.checks import checked_bodies
from rushlight.history.inserting import NewChat, NewMessage
from rushlight.media.attachment import Attachment


@dataclass(frozen=True)
class ArrivingChat:
    chat: NewChat
    folder: str


@dataclass(frozen=True)
class ArrivingFolder:
    name: str
    system_prompt: str
    documents: tuple[Attachment, ...]


def make_ready(
    read: ExportedChat | ExportedFolder, kept: KeptFiles
) -> ArrivingChat | ArrivingFolder:
    """Its files move to `kept`. Slow, and any thread may call it."""
    files, read.files = read.files, {}
    try:
        digest = _digest(read)
    except UnicodeError as error:  # Half a surrogate pair, which JSON allows and SQLite not.
        raise RushlightError("it is not Unicode text") from error
    ready: ArrivingChat | ArrivingFolder
    if isinstance(read, ExportedFolder):
        documents = tuple(map(kept.attachment, read.attachments))
        ready = ArrivingFolder(read.name, read.system_prompt, documents)
    else:
        ready = ArrivingChat(_new_chat(read, kept, _digest([digest, sorted(files)])), read.folder)
    for record in read.file_records():
        if (data := files.pop(record.digest, None)) is not None:
            copy = kept.attachment(record)
            try:
                copy.read()  # Quicker than writing it again, for an export that is imported twice.
            except RushlightError:
                kept.keep(replace(copy, source=data))
    return ready


def _new_chat(chat: ExportedChat, kept: KeptFiles, digest: str) -> NewChat:
    messages = [
        NewMessage(
            each.id,
            each.parent,
            body,
            each.created_at,
            each.generation and each.generation.without_grant(),
            each.shown,
        )
        for each, body in zip(chat.messages, checked_bodies(chat, kept), strict=True)
    ]
    return NewChat(
        messages,
        chat.title,
        chat.settings.without_grant(),
        chat.draft,
        tuple(map(kept.attachment, chat.draft_attachments)),
        chat.pinned,
        updated_at=chat.updated_at,
        uid=chat.uid or _uid_by_content(chat),
        imported=digest,
    )


def _uid_by_content(chat: ExportedChat) -> str:
    """A chat with no id of its own is known by its title and dated start, or else by all of it."""
    about = chat.title, chat.settings.system_prompt
    if chat.messages and (first := chat.messages[0]).created_at:
        return f"start:{_digest([about, first.created_at, first.parts])}"
    tree = [(each.parent, each.role, each.parts) for each in chat.messages]
    return f"content:{_digest([about, tree, chat.draft, chat.draft_attachments])}"


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:32]
