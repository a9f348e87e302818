"""Indexing a very long message in short steps, for a caller that must not stand still."""

import re
from collections.abc import Callable, Iterator

from rushlight.history.database import Database
from rushlight.history.errors import StoreError
from rushlight.history.matching import WORD_CHARACTER
from rushlight.history.search import SearchIndex, indexed_words

_STEP = 50_000
_BETWEEN_WORDS = re.compile(rf"(?!{WORD_CHARACTER})[^\u0300-\u036f]|\Z")


class IndexBacklog:
    """A message stays marked as unindexed until its last step, so a kill loses nothing."""

    def __init__(self, database: Database, index: SearchIndex) -> None:
        self._database, self._index = database, index
        self._jobs: dict[int, Iterator[None]] = {}
        self.on_added: Callable[[], object] | None = None
        """Set by whoever will call `step`. Without it, every message is indexed at once."""

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def put(self, chat_id: int, message_id: int, text: str) -> None:
        self._jobs.pop(message_id, None)
        on_added = self.on_added if len(text) > 2 * _STEP else None
        query = "UPDATE messages SET indexed = ? WHERE id = ?"
        self._database.rows(query, on_added is None, message_id)
        if on_added is None:
            self._index.put(chat_id, message_id, text)
        else:
            self._jobs[message_id] = self._steps(chat_id, message_id, text)
            on_added()

    def step(self) -> None:
        for message_id, job in self._jobs.items():
            try:
                next(job)
            except (StopIteration, StoreError):  # After an error, the next start indexes it.
                del self._jobs[message_id]
            return

    def finish(self) -> None:
        while self:
            self.step()

    def _steps(self, chat_id: int, message_id: int, text: str) -> Iterator[None]:
        pieces, start = [], 0
        while start < len(text):
            gap = _BETWEEN_WORDS.search(text, start + _STEP)
            end = gap.start() if gap else len(text)
            pieces.append(indexed_words(text[start:end]))
            start = end
            yield
        with self._database.transaction(durable=False):
            # It may have been deleted meanwhile.
            query = "UPDATE messages SET indexed = 1 WHERE id = ? AND chat_id = ? RETURNING id"
            if self._database.rows(query, message_id, chat_id):
                self._index.put_words(chat_id, message_id, " ".join(pieces))
