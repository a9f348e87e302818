"""Taking messages out of a chat's tree, and putting them back.

They wait in a chat of their own that counts as deleted, so no query of their chat sees them, and
they are erased as any deleted chat is.
"""

from dataclasses import dataclass

from rushlight.history.columns import encode
from rushlight.history.database import Database
from rushlight.history.errors import StoreError

_LISTED = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class MessageDeletion:
    chat_id: int
    parent_id: int | None
    message_ids: tuple[int, ...]
    """The message, and then any that went with it."""
    shown_instead: int | None
    went_alone: bool
    moved_up: tuple[int, ...]
    """Its children, if it went alone."""
    holder_id: int


def take_out(database: Database, message_id: int, holder_id: int) -> MessageDeletion:
    """Into the empty chat `holder_id`. The caller shows `shown_instead`, and mends the index."""
    rows = database.rows
    found = rows("SELECT chat_id, parent_id, next_id FROM messages WHERE id = ?", message_id)
    if not found:
        raise StoreError("That message is no longer in the chat history.")
    [(chat_id, parent_id, next_id)] = found
    moved_up: list[int] = []
    if others := [key for key in _children(database, chat_id, parent_id) if key != message_id]:
        taken = _with_descendants(database, chat_id, message_id)
        shown = _shown_child(database, chat_id, parent_id)
        if shown == message_id:
            shown = max((key for key in others if key < message_id), default=others[0])
    else:
        taken, moved_up, shown = [message_id], _children(database, chat_id, message_id), next_id
        rows(
            f"UPDATE messages SET parent_id = ? WHERE id IN {_LISTED}", parent_id, encode(moved_up)
        )
    rows("UPDATE chats SET deleted = 1 WHERE id = ?", holder_id)
    rows(f"UPDATE messages SET chat_id = ? WHERE id IN {_LISTED}", holder_id, encode(taken))
    rows("INSERT INTO deleted_messages SELECT value, ? FROM json_each(?)", chat_id, encode(taken))
    return MessageDeletion(
        chat_id,
        parent_id,
        tuple(taken),
        shown,
        not others,
        tuple(moved_up),
        holder_id,
    )


def put_back(database: Database, deletion: MessageDeletion) -> None:
    """The caller shows the message, and mends the index."""
    rows, chat_id, parent_id = database.rows, deletion.chat_id, deletion.parent_id
    message_id = deletion.message_ids[0]
    held = rows(
        "SELECT role FROM messages WHERE id = ? AND chat_id = ?", message_id, deletion.holder_id
    )
    has_place = parent_id is None or rows(
        "SELECT 1 FROM messages WHERE id = ? AND chat_id = ?", parent_id, chat_id
    )
    if not (held and has_place):
        raise StoreError("That message can no longer be brought back.")
    # What was written in its place since is a version of it, or in another role what follows it.
    followers = rows(
        f"""UPDATE messages SET parent_id = ? WHERE chat_id = ? AND parent_id IS ?
        AND (id IN {_LISTED} OR ? AND id > ? AND role != ?) RETURNING id""",
        *(message_id, chat_id, parent_id, encode(deletion.moved_up)),
        *(deletion.went_alone, message_id, held[0][0]),
    )
    if (shown := _shown_child(database, chat_id, parent_id),) in followers:
        rows("UPDATE messages SET next_id = ? WHERE id = ?", shown, message_id)
    elif followers:
        query = "UPDATE messages SET next_id = coalesce(next_id, ?) WHERE id = ?"
        rows(query, max(followers)[0], message_id)
    rows("UPDATE messages SET chat_id = ? WHERE chat_id = ?", chat_id, deletion.holder_id)
    rows("DELETE FROM chats WHERE id = ?", deletion.holder_id)
    rows(
        f"DELETE FROM deleted_messages WHERE message_id IN {_LISTED}", encode(deletion.message_ids)
    )


def _children(database: Database, chat_id: int, parent_id: int | None) -> list[int]:
    query = "SELECT id FROM messages WHERE chat_id = ? AND parent_id IS ? ORDER BY id"
    return [key for (key,) in database.rows(query, chat_id, parent_id)]


def _shown_child(database: Database, chat_id: int, parent_id: int | None) -> int | None:
    if parent_id is None:
        found = database.rows("SELECT first_id FROM chats WHERE id = ?", chat_id)
    else:
        found = database.rows("SELECT next_id FROM messages WHERE id = ?", parent_id)
    return int(found[0][0]) if found[0][0] else None


def _with_descendants(database: Database, chat_id: int, message_id: int) -> list[int]:
    rows = database.rows(
        """WITH RECURSIVE below (id) AS (
            SELECT ? UNION ALL
            SELECT messages.id FROM below CROSS JOIN messages
            ON chat_id = ? AND parent_id = below.id
        ) SELECT id FROM below ORDER BY id""",
        message_id,
        chat_id,
    )
    return [key for (key,) in rows]
