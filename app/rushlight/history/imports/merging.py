"""Puts what has arrived into the store, beside or into what is there. Nothing is ever taken away.

A chat is known by its `uid`, and a message by its place in the tree and its words.
"""

from collections import defaultdict
from collections.abc import Generator, Hashable, Sequence
from dataclasses import replace
from typing import Literal

import msgspec

from rushlight.chat.messages import Message
from rushlight.history.columns import encode
from rushlight.history.imports.arrivals import ArrivingChat, ArrivingFolder
from rushlight.history.imports.bodies import STAND_IN
from rushlight.history.inserting import NewChat, NewMessage, insert_chat
from rushlight.history.parts import files_in, to_parts
from rushlight.history.records import StoredMessage
from rushlight.history.search import SearchIndex
from rushlight.history.store import Store
from rushlight.history.titles import one_line

Change = Literal["added", "updated", "unchanged"]

_Body = Message | StoredMessage
_EXISTS = "SELECT 1 FROM messages WHERE id = ? AND chat_id = ?"


def merge_chat(store: Store, arrival: ArrivingChat) -> Generator[None, None, tuple[Change, int]]:
    """In short steps, each of which the caller runs in a transaction. Returns the chat's id."""
    chat = arrival.chat
    query = "SELECT id, imported FROM chats WHERE uid = ? AND NOT deleted ORDER BY id LIMIT 1"
    for chat_id, imported in store.database.rows(query, chat.uid):
        changed = imported != chat.imported and (yield from _grow(store, chat_id, chat))
        return "updated" if changed else "unchanged", chat_id
    if arrival.folder.strip():
        chat = replace(chat, folder_id=_folder_named(store, arrival.folder))
    steps = insert_chat(store, chat)
    while (new_id := next(steps)) is None:
        yield
    return "added", new_id


def merge_folder(store: Store, arrival: ArrivingFolder) -> bool:
    """False if the folder here has another system prompt, which stays."""
    folder = store.folders.get(_folder_named(store, arrival.name))
    assert folder is not None
    prompt = folder.settings.system_prompt or arrival.system_prompt
    present = {item.digest for item in folder.documents}
    documents = *folder.documents, *(e for e in arrival.documents if e.digest not in present)
    settings = msgspec.structs.replace(folder.settings, system_prompt=prompt)
    store.folders.save(msgspec.structs.replace(folder, settings=settings, documents=documents))
    return arrival.system_prompt in ("", prompt)


def _folder_named(store: Store, name: str) -> int:
    query = "SELECT id FROM folders WHERE name = ? AND NOT deleted ORDER BY id"
    found = store.database.rows(query, one_line(name))
    return int(found[0][0]) if found else store.folders.create(name)


def _grow(store: Store, chat_id: int, chat: NewChat) -> Generator[None, None, bool]:
    """Add what the stored chat lacks. Returns whether there was any."""
    stored, shown = store.messages(chat_id), store.branch(chat_id)
    [(updated_at,)] = store.database.rows("SELECT updated_at FROM chats WHERE id = ?", chat_id)
    pairs = _paired(chat.messages, list(stored.values()))
    # A chat that has gone on here stays on the user's branch.
    follows = not shown or shown[-1] in {each.id for each in pairs.values()}
    kept_on_show = {stored[key].parent_id: stored[key] for key in store.shown_ids(chat_id)}
    placed, changed = dict(pairs), False
    for new in chat.messages:
        if old := pairs.get(new.key):
            if not _is_fuller(new.body, old):
                continue
            _rewrite(store, old, new)
        else:
            parent_id = None if new.parent is None else placed[new.parent].id
            if parent_id and not store.database.rows(_EXISTS, parent_id, chat_id):
                return changed  # It has just been deleted in the window.
            placed[new.key] = added = _add(store, chat_id, parent_id, new)
            if new.shown and parent_id not in kept_on_show:
                kept_on_show[parent_id] = added
            elif parent_id in kept_on_show:
                store.choose_version(kept_on_show[parent_id])
        changed = True
        yield
    if changed and follows:
        for new in chat.messages:
            if new.shown and kept_on_show.get(placed[new.key].parent_id) is not placed[new.key]:
                store.choose_version(placed[new.key])
    # An old export of a chat may hold a draft that has since been sent.
    is_later = (chat.updated_at or 0) > updated_at
    if (changed or is_later) and chat.draft not in store.draft(chat_id):
        if store.draft(chat_id) in chat.draft:
            store.hold_draft(chat_id, "")
        store.add_to_draft(chat_id, chat.draft, chat.draft_attachments)
        changed = True
    times = (chat.updated_at, *(each.created_at for each in placed.values())) if changed else ()
    store.database.rows(
        "UPDATE chats SET imported = ?, updated_at = ? WHERE id = ?",
        chat.imported,
        max(filter(None, (updated_at, *times)), default=0),
        chat_id,
    )
    return changed


def _paired(new: Sequence[NewMessage], old: Sequence[StoredMessage]) -> dict[int, StoredMessage]:
    """The stored message that each new one is, by its key. Versions may have the same words."""
    new_under, old_under = defaultdict(list), defaultdict(list)
    for message in new:
        new_under[message.parent].append(message)
    for stored in old:
        old_under[stored.parent_id].append(stored)
    pairs: dict[int, StoredMessage] = {}
    parents: list[tuple[int | None, int | None]] = [(None, None)]
    while parents:
        key, stored_id = parents.pop()
        for message, stored in _pair_versions(new_under[key], old_under[stored_id]):
            pairs[message.key] = stored
            parents.append((message.key, stored.id))
    return pairs


def _pair_versions(
    new: list[NewMessage], old: list[StoredMessage]
) -> list[tuple[NewMessage, StoredMessage]]:
    """First by words and time, then by words, and last by time if one is the other's beginning."""
    pairs = []
    for by_words, by_time in ((True, True), (True, False), (False, True)):
        alike: dict[Hashable, list[StoredMessage]] = defaultdict(list)
        for stored in old:
            alike[by_words and _words(stored), by_time and stored.created_at].append(stored)
        unpaired = []
        for message in new:
            body = message.body
            choices = alike[by_words and _words(body), by_time and message.created_at]
            fitting = (e for e in choices if by_words or _begins(e, body) or _begins(body, e))
            if found := next(fitting, None):
                choices.remove(found)
                pairs.append((message, found))
            else:
                unpaired.append(message)
        new, old = unpaired, [stored for choices in alike.values() for stored in choices]
    return pairs


def _words(body: _Body) -> tuple[str, ...]:
    """In the order of writing. Files are no part of it: one export may lack what another holds."""
    words: list[str] = [body.role]
    for each in body.rounds:
        words += each.reasoning, each.content
        for use in each.uses:
            words += use.call.name, encode(use.call.arguments), use.result
    content = "" if body.content.startswith(STAND_IN) else body.content
    return *words, body.reasoning, content


def _begins(short: _Body, long: _Body) -> bool:
    return "".join(_words(long)).startswith("".join(_words(short)))


def _is_fuller(new: _Body, old: StoredMessage) -> bool:
    """It was still being written at the last export, or that export lacked its files."""
    new_files, old_files = ({item.digest for item in files_in(each)} for each in (new, old))
    is_longer = _words(new) != _words(old)
    return _begins(old, new) and new_files >= old_files and (is_longer or new_files > old_files)


def _add(store: Store, chat_id: int, parent_id: int | None, new: NewMessage) -> StoredMessage:
    body = new.body
    return store.add_message(
        chat_id,
        parent_id,
        body.role,
        body.content,
        body.reasoning,
        new.generation,
        new.created_at,
        rounds=body.rounds,
        attachments=body.attachments,
        sources=body.sources,
    )


def _rewrite(store: Store, old: StoredMessage, new: NewMessage) -> None:
    store.database.rows(
        "UPDATE messages SET files = ?, generation = ?, parts = ? WHERE id = ?",
        encode([record.digest for record in store.files.register(files_in(new.body))]),
        new.generation and encode(new.generation),
        encode(to_parts(new.body)),
        old.id,
    )
    SearchIndex(store.database).put(old.chat_id, old.id, store.message(old.id).searchable_text)
