"""Adding a whole chat at once, as an import or a duplicate does."""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rushlight.chat.messages import Message
from rushlight.history.columns import encode
from rushlight.history.errors import StoreError
from rushlight.history.parts import files_in, to_parts
from rushlight.history.records import ChatSettings, Generation, StoredMessage
from rushlight.history.search import SearchIndex
from rushlight.history.store import Store
from rushlight.media.attachment import Attachment

_STEP_MESSAGES, _STEP_CHARACTERS = 200, 100_000


@dataclass(frozen=True)
class NewMessage:
    key: int
    """Any number that no other message of its chat has."""
    parent: int | None
    body: Message | StoredMessage
    created_at: float | None = None
    generation: Generation | None = None
    shown: bool = True
    """Among versions, the last that says so is shown, or else the last."""


@dataclass(frozen=True)
class NewChat:
    messages: Sequence[NewMessage]
    """Parents come before their children."""
    title: str = ""
    """It counts as the user's."""
    settings: ChatSettings = field(default_factory=ChatSettings)
    draft: str = ""
    draft_attachments: tuple[Attachment, ...] = ()
    pinned: bool = False
    folder_id: int | None = None
    updated_at: float | None = None
    """By default, the time of its latest message."""
    uid: str = ""
    imported: str = ""


def insert_chat(store: Store, chat: NewChat) -> Iterator[int | None]:
    """In short steps, of which the last gives its id.

    Until then the chat counts as deleted, so one that is not finished is never seen, and is erased.
    """
    database, now = store.database, time.time()
    first, *others = _batches(chat.messages)
    times = (now if each.created_at is None else each.created_at for each in chat.messages)
    updated_at = max(times, default=now) if chat.updated_at is None else chat.updated_at
    with database.transaction(durable=not others):
        tree = _Tree(store, chat.messages, now)
        [(chat_id,)] = database.rows(
            """INSERT INTO chats (deleted, first_id, pinned, updated_at, settings, draft,
                draft_attachments, uid, imported)
            VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            *(tree.shown.get(None), chat.pinned, updated_at, encode(chat.settings), chat.draft),
            encode(store.files.register(chat.draft_attachments)),
            *(chat.uid or secrets.token_hex(16), chat.imported),
        )
        tree.write(chat_id, first)
        if not others:
            _finish(store, chat_id, chat)
    for batch in others:
        yield None
        with database.transaction(durable=batch is others[-1]):
            if not database.rows("SELECT 1 FROM chats WHERE id = ?", chat_id):
                raise StoreError("Another Rushlight erased the unfinished chat. Try again.")
            tree.write(chat_id, batch)
            if batch is others[-1]:
                _finish(store, chat_id, chat)
    yield chat_id


def copy_of(store: Store, chat_id: int) -> NewChat:
    """All of a chat but its permissions, as a new one that is not pinned."""
    if (chat := store.chat(chat_id)) is None:
        raise StoreError("That chat is no longer in the chat history.")
    # A draft is listed by its opening words, which must not become a name.
    [(title,)] = store.database.rows("SELECT title FROM chats WHERE id = ?", chat_id)
    shown = store.shown_ids(chat_id)
    messages = [
        NewMessage(key, each.parent_id, each, each.created_at, each.generation, key in shown)
        for key, each in store.messages(chat_id).items()
    ]
    return NewChat(
        messages,
        title and f"{title} (copy)",
        store.settings(chat_id),
        store.draft(chat_id),
        store.draft_attachments(chat_id),
        folder_id=chat.folder_id,
        updated_at=time.time(),
    )


class _Tree:
    """The messages' ids are set aside first, so that each row is written once, with its links."""

    def __init__(self, store: Store, messages: Sequence[NewMessage], now: float) -> None:
        self._store, self._now = store, now
        rows = store.database.rows
        query = "DELETE FROM sqlite_sequence WHERE name = 'messages' RETURNING seq"
        last = max((seq for (seq,) in rows(query)), default=0)
        rows("INSERT INTO sqlite_sequence VALUES ('messages', ?)", last + len(messages))
        self._ids = {each.key: number for number, each in enumerate(messages, last + 1)}
        by_choice = sorted(messages, key=lambda each: each.shown)
        self.shown = {each.parent: self._ids[each.key] for each in by_choice}

    def write(self, chat_id: int, batch: list[NewMessage]) -> None:
        store, stored = self._store, [self._stored(chat_id, each) for each in batch]
        rows = [
            (
                *(message.id, chat_id, message.parent_id, self.shown.get(each.key)),
                *(message.role, message.created_at),
                encode([record.digest for record in store.files.register(files_in(message))]),
                message.generation and encode(message.generation),
                encode(to_parts(message)),
            )
            for each, message in zip(batch, stored, strict=True)
        ]
        store.database.write_many(
            """INSERT INTO messages
            (indexed, id, chat_id, parent_id, next_id, role, created_at, files, generation, parts)
            VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            rows,
        )
        index = SearchIndex(store.database)
        for message in stored:
            index.put(chat_id, message.id, message.searchable_text)

    def _stored(self, chat_id: int, new: NewMessage) -> StoredMessage:
        body, parent_id = new.body, None if new.parent is None else self._ids[new.parent]
        return StoredMessage(
            *(self._ids[new.key], chat_id, parent_id, body.role),
            self._now if new.created_at is None else new.created_at,
            *(body.content, body.reasoning, new.generation),
            *(body.rounds, body.attachments, body.sources),
        )


def _finish(store: Store, chat_id: int, chat: NewChat) -> None:
    if chat.title.strip():
        store.rename(chat_id, chat.title)
    else:
        store.titles.follow_first_message(chat_id)
    if chat.folder_id is not None:
        store.folders.move([chat_id], chat.folder_id)
    store.set_deleted(chat_id, False)


def _batches(messages: Sequence[NewMessage]) -> Iterator[list[NewMessage]]:
    """At least one."""
    batch: list[NewMessage] = []
    size = 0
    for message in messages:
        if len(batch) == _STEP_MESSAGES or size >= _STEP_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += len(message.body.content) + len(message.body.reasoning)
    yield batch
