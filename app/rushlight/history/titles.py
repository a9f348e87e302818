"""What a chat is called: by the user, or else by the model, or else by its opening words."""

from collections.abc import Callable

from rushlight.history.database import Database
from rushlight.history.records import StoredMessage
from rushlight.history.search import SearchIndex

_LENGTH = 60


class ChatTitles:
    """A model's title belongs to a version of the first message, and is shown with it."""

    def __init__(self, database: Database, message: Callable[[int], StoredMessage]) -> None:
        self._database, self._message = database, message

    def rename(self, chat_id: int, title: str) -> None:
        with self._database.transaction():
            self._database.rows("UPDATE chats SET renamed = 1 WHERE id = ?", chat_id)
            self._set(chat_id, one_line(title))

    def is_wanted(self, chat_id: int) -> bool:
        """Whether the chat still goes by its opening words."""
        query = """SELECT 1 FROM chats WHERE id = ? AND NOT renamed AND NOT deleted
            AND first_id IS NOT NULL AND first_id NOT IN (SELECT message_id FROM titles)"""
        return bool(self._database.rows(query, chat_id))

    def suggest(self, first_message_id: int, title: str) -> bool:
        """Take a model's title, unless the user has named the chat or the message has gone."""
        with self._database.transaction():
            found = self._database.rows(
                """SELECT chat_id FROM messages JOIN chats ON chats.id = chat_id
                WHERE messages.id = ? AND NOT renamed AND NOT deleted""",
                first_message_id,
            )
            if not (found and title.strip()):
                return False
            query = "INSERT OR REPLACE INTO titles VALUES (?, ?)"
            self._database.rows(query, first_message_id, one_line(title))
            self.follow_first_message(found[0][0])
        return True

    def follow_first_message(self, chat_id: int) -> None:
        for first_id, suggested in self._database.rows(
            """SELECT first_id, titles.title FROM chats LEFT JOIN titles ON message_id = first_id
            WHERE id = ? AND NOT renamed""",
            chat_id,
        ):
            title = suggested or (automatic_title(self._message(first_id)) if first_id else "")
            self._set(chat_id, title)

    def _set(self, chat_id: int, title: str) -> None:
        self._database.rows("UPDATE chats SET title = ? WHERE id = ?", title, chat_id)
        SearchIndex(self._database).put(chat_id, None, title)


def one_line(text: str) -> str:
    return " ".join(text.split())


def automatic_title(first: StoredMessage) -> str:
    """The opening words, without the Markdown that may lead them, or else the files' names."""
    text = first.content.lstrip() or ", ".join(item.name for item in first.attachments)
    opening = one_line(text[: 4 * _LENGTH])
    opening = opening.lstrip("#>`* ") or opening
    if len(opening) <= _LENGTH:
        return opening
    space = opening.rfind(" ", _LENGTH // 2, _LENGTH)
    return opening[: space if space > 0 else _LENGTH].rstrip(",;:.") + "…"
