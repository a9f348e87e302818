"""The chats as a list shows them, and the blank ones, which it leaves out."""

from typing import Any

from rushlight.history.database import Database
from rushlight.history.records import ChatSummary
from rushlight.history.titles import one_line

_SELECT = """SELECT id, iif(title = '', substr(draft, 1, 200), title), pinned, updated_at,
    (SELECT id FROM folders WHERE id = folder_id AND NOT deleted), first_id IS NULL
    FROM chats WHERE NOT deleted"""
_IS_BLANK = "first_id IS NULL AND draft = '' AND draft_attachments = '[]' AND NOT renamed"


class ChatListing:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._last: dict[Any, ChatSummary] = {}
        """By row. Of thousands of chats, hardly any changes between two listings."""

    def all(self) -> list[ChatSummary]:
        order = "pinned DESC, updated_at DESC, id DESC"
        rows = self._database.rows(f"{_SELECT} AND NOT ({_IS_BLANK}) ORDER BY {order}")
        known = self._last.get
        self._last = {row: known(row) or _summary(row) for row in rows}
        return list(self._last.values())

    def one(self, chat_id: int) -> ChatSummary | None:
        rows = self._database.rows(f"{_SELECT} AND id = ?", chat_id)
        return _summary(rows[0]) if rows else None

    def blank(self) -> dict[int, int | None]:
        """Each one's folder. One whose messages were all deleted is left for an undo to fill."""
        query = f"""SELECT id, folder_id FROM chats WHERE {_IS_BLANK} AND NOT deleted
            AND imported = '' AND id NOT IN (SELECT chat_id FROM deleted_messages)"""
        return dict(self._database.rows(query))


def _summary(row: Any) -> ChatSummary:
    chat_id, title, pinned, updated_at, folder_id, is_draft = row
    title = one_line(title) or "New chat"
    return ChatSummary(chat_id, title, bool(pinned), updated_at, folder_id, bool(is_draft))
