"""A chat, or a folder of chats, as JSON that holds every version and can be imported."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import msgspec

from rushlight.chat.messages import Role
from rushlight.errors import RushlightError
from rushlight.history.errors import StoreError
from rushlight.history.files import FileRecord
from rushlight.history.folders import Folder
from rushlight.history.parts import AttachmentPart, Part, ResultPart, files_in, to_parts
from rushlight.history.records import ChatSettings, ChatSummary, Generation, StoredMessage
from rushlight.history.store import Store
from rushlight.media.attachment import Attachment

FORMAT = "rushlight-chat"
FOLDER_FORMAT = "rushlight-folder"
VERSION = 3
LATEST_TIME = 32_503_680_000
"""The year 3000."""
MAX_JSON_BYTES = 1_000_000_000
LARGE_FILES = "attachments"
"""The folder beside the JSON for files that would make it too large to import."""

# A multiple of three, so that the pieces of Base64 join. Each holds up other threads briefly.
_PIECE_BYTES = 3 << 18

Time = Annotated[float, msgspec.Meta(ge=0, lt=LATEST_TIME)]


class ExportedMessage(msgspec.Struct):
    id: int
    parent: int | None
    role: Role
    parts: list[Part]
    shown: bool = True
    """Whether this is the chosen one among its versions."""
    created_at: Time | None = None
    generation: Generation | None = None


class ExportedChat(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    uid: str = ""
    """The same in every export of one chat, so that it is imported once."""
    title: str = ""
    pinned: bool = False
    updated_at: Time | None = None
    folder: str = ""
    settings: ChatSettings = ChatSettings()
    draft: str = ""
    draft_attachments: tuple[FileRecord, ...] = ()
    messages: list[ExportedMessage]
    files: dict[str, bytes] = {}
    """The attached files by their digests. A copy that has been lost is absent."""

    @property
    def is_empty(self) -> bool:
        return not (self.messages or self.draft or self.draft_attachments)

    def file_records(self) -> Iterator[FileRecord]:
        yield from self.draft_attachments
        for part in (part for message in self.messages for part in message.parts):
            if isinstance(part, AttachmentPart):
                yield part
            elif isinstance(part, ResultPart):
                yield from part.attachments


class ExportedFolder(msgspec.Struct, kw_only=True):
    """Its chats are in files of their own, which name it."""

    format: str = FOLDER_FORMAT
    version: int = VERSION
    name: str
    system_prompt: str = ""
    attachments: tuple[FileRecord, ...] = ()
    files: dict[str, bytes] = {}

    def file_records(self) -> Iterator[FileRecord]:
        yield from self.attachments


@dataclass(frozen=True)
class ChatSnapshot:
    """All that an export needs of the store, so that any thread may write it."""

    uid: str
    summary: ChatSummary
    folder: str
    settings: ChatSettings
    draft: str
    draft_attachments: tuple[Attachment, ...]
    messages: dict[int, StoredMessage]
    shown_ids: set[int]
    branch: list[int]

    @classmethod
    def take(cls, store: Store, chat_id: int) -> "ChatSnapshot":
        if (summary := store.chat(chat_id)) is None:
            raise StoreError("That chat is no longer in the chat history.")
        [(uid,)] = store.database.rows("SELECT uid FROM chats WHERE id = ?", chat_id)
        folder = store.folders.of_chat(chat_id)
        return cls(
            uid,
            summary,
            folder.name if folder else "",
            store.settings(chat_id).without_grant(),
            store.draft(chat_id),
            store.draft_attachments(chat_id),
            store.messages(chat_id),
            store.shown_ids(chat_id),
            store.branch(chat_id),
        )

    @property
    def attachments(self) -> Iterator[Attachment]:
        return chain(self.draft_attachments, *map(files_in, self.messages.values()))


def to_json(chat: ChatSnapshot, held: Iterable[Attachment] | None = None) -> Iterator[bytes]:
    """`held` is the files to write into it, if not all of the chat's."""
    numbers: dict[int | None, int] = {key: number for number, key in enumerate(chat.messages, 1)}
    exported = ExportedChat(
        uid=chat.uid,
        title=chat.summary.title,
        pinned=chat.summary.pinned,
        updated_at=chat.summary.updated_at,
        folder=chat.folder,
        settings=chat.settings,
        draft=chat.draft,
        draft_attachments=tuple(map(FileRecord.of, chat.draft_attachments)),
        messages=[
            ExportedMessage(
                numbers[message.id],
                numbers.get(message.parent_id),
                message.role,
                to_parts(message),
                message.id in chat.shown_ids,
                message.created_at,
                message.generation and message.generation.without_grant(),
            )
            for message in chat.messages.values()
        ],
    )
    yield from _with_files(exported, chat.attachments if held is None else held)


def folder_to_json(folder: Folder, held: Iterable[Attachment]) -> Iterator[bytes]:
    exported = ExportedFolder(
        name=folder.name,
        system_prompt=folder.settings.system_prompt,
        attachments=tuple(map(FileRecord.of, folder.documents)),
    )
    return _with_files(exported, held)


def _with_files(exported: msgspec.Struct, items: Iterable[Attachment]) -> Iterator[bytes]:
    # `files` is the last field and still empty, so its entries go before the two closing braces.
    yield msgspec.json.format(msgspec.json.encode(exported)).removesuffix(b"}\n}")
    yield from _file_entries({item.digest: item for item in items}.values())
    yield b"}\n}\n"


def _file_entries(items: Iterable[Attachment]) -> Iterator[bytes]:
    comma = ""
    for item in items:
        try:
            data = item.read()
        except RushlightError:
            continue  # A lost file must not keep the words from being saved.
        yield f'{comma}\n    "{item.digest}": "'.encode()
        for start in range(0, len(data), _PIECE_BYTES):
            yield base64.b64encode(data[start : start + _PIECE_BYTES])
        yield b'"'
        comma = ","
