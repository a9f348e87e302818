"""Full-text search over titles and messages.

FTS5 splits at spaces, which Chinese, Japanese and Thai do not use. So their characters are
indexed one by one and looked up as phrases. Punctuation is too, which makes `C++` findable.
"""

import re
import unicodedata
from collections.abc import Callable

from rushlight.history.database import Database
from rushlight.history.excerpts import excerpt
from rushlight.history.matching import TYPEWRITER_QUOTES, WORD_CHARACTER, search_pattern
from rushlight.history.records import ChatSummary, SearchHit

_PIECE = re.compile(rf"{WORD_CHARACTER}+|[^\s\x00-\x1f]")
_WORD_END = re.compile(rf"{WORD_CHARACTER}$")

# A row's id is its chat's above its message's, so hits group by chat with no join.
# A title takes the place of message 0.
_MESSAGE_BITS = 32
_MESSAGE_MASK = 2**_MESSAGE_BITS - 1


class SearchIndex:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, chat_id: int, message_id: int | None, text: str) -> None:
        """Index a message, or without one the chat's title."""
        self.put_words(chat_id, message_id, indexed_words(text))

    def put_words(self, chat_id: int, message_id: int | None, words: str) -> None:
        row = chat_id << _MESSAGE_BITS | (message_id or 0)
        self._database.rows("DELETE FROM search WHERE rowid = ?", row)
        if words:
            self._database.rows("INSERT INTO search (rowid, words) VALUES (?, ?)", row, words)

    def remove_chat(self, chat_id: int) -> None:
        first = chat_id << _MESSAGE_BITS
        self._database.rows(
            "DELETE FROM search WHERE rowid BETWEEN ? AND ?", first, first | _MESSAGE_MASK
        )

    def scrub(self) -> None:
        """Until its segments are merged, FTS5 keeps the words of removed rows."""
        self._database.rows("INSERT INTO search (search) VALUES ('optimize')")

    def find(self, query: str, limit: int, text_of: Callable[[int], str]) -> list[SearchHit]:
        """The latest chats in which one message holds every word, each with its last match."""
        phrases = [_phrase(words) for term in query.split() if (words := indexed_words(term))]
        pattern = search_pattern(query)
        if not phrases or not pattern:
            return []
        rows = self._database.rows(
            f"""SELECT chats.id, title, pinned, updated_at, hit & {_MESSAGE_MASK}
            FROM (
                SELECT max(rowid) AS hit FROM search WHERE search MATCH ?
                GROUP BY rowid >> {_MESSAGE_BITS}
            ) JOIN chats ON chats.id = hit >> {_MESSAGE_BITS}
            WHERE NOT deleted ORDER BY updated_at DESC LIMIT ?""",
            " ".join(phrases),
            limit,
        )
        return [
            SearchHit(
                ChatSummary(chat_id, title, bool(pinned), updated_at),
                message_id or None,
                excerpt(text_of(message_id), pattern) if message_id else "",
            )
            for chat_id, title, pinned, updated_at, message_id in rows
        ]


def indexed_words(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold().translate(TYPEWRITER_QUOTES)
    return " ".join(_PIECE.findall(folded))


def _phrase(words: str) -> str:
    quoted = '"' + words.replace('"', '""') + '"'
    return quoted + "*" if _WORD_END.search(words) else quoted
