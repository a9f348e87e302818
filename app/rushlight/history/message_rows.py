"""Messages to and from the rows of their table."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from rushlight.history.columns import decode, encode
from rushlight.history.database import Database
from rushlight.history.errors import StoreError, UnreadableEntry
from rushlight.history.files import KeptFiles
from rushlight.history.parts import Part, files_in, from_parts, to_parts
from rushlight.history.records import Generation, StoredMessage

_COLUMNS = "id, chat_id, parent_id, role, created_at, generation, parts"
_PARTS = msgspec.json.Decoder(list[Part])


class MessageRows:
    def __init__(
        self, database: Database, files: KeptFiles, held: Mapping[int, StoredMessage]
    ) -> None:
        """A reply in `held` is newer than its row, and is read in its place."""
        self._rows, self._files, self._held = database.rows, files, held

    def of_chat(self, chat_id: int) -> dict[int, StoredMessage]:
        query = f"SELECT {_COLUMNS} FROM messages WHERE chat_id = ? ORDER BY id"
        return {row[0]: self._message(row) for row in self._rows(query, chat_id)}

    def by_id(self, message_ids: Sequence[int]) -> list[StoredMessage]:
        query = f"SELECT {_COLUMNS} FROM messages WHERE id IN (SELECT value FROM json_each(?))"
        found = {row[0]: row for row in self._rows(query, encode(message_ids))}
        if not found.keys() >= set(message_ids):
            raise StoreError("That message is no longer in the chat history.")
        return [self._message(found[message_id]) for message_id in message_ids]

    def insert(self, message: StoredMessage) -> StoredMessage:
        """The same message, with the id that it was given."""
        [(message_id,)] = self._rows(
            f"""INSERT INTO messages ({_COLUMNS}, files)
            VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            *(message.chat_id, message.parent_id, message.role, message.created_at),
            message.generation and encode(message.generation),
            encode(to_parts(message)),
            encode([record.digest for record in self._files.register(files_in(message))]),
        )
        return msgspec.structs.replace(message, id=message_id)

    def rewrite(self, reply: StoredMessage) -> None:
        self._rows(
            "UPDATE messages SET generation = ?, parts = ?, indexed = 0 WHERE id = ?",
            encode(reply.generation),
            encode(to_parts(reply)),
            reply.id,
        )
        if items := list(files_in(reply)):
            # A reply is saved many times as it streams, and each of its files is copied once.
            query = "SELECT value FROM messages, json_each(files) WHERE messages.id = ?"
            kept = {digest for (digest,) in self._rows(query, reply.id)}
            self._files.register(item for item in items if item.digest not in kept)
            digests = encode([item.digest for item in items])
            self._rows("UPDATE messages SET files = ? WHERE id = ?", digests, reply.id)

    def _message(self, row: Any) -> StoredMessage:
        if held := self._held.get(row[0]):
            return held
        key, chat_id, parent_id, role, created_at, generation, parts = row
        try:
            body = from_parts(role, _PARTS.decode(parts), self._files.attachment)
        except ValueError as error:
            raise UnreadableEntry(error) from error
        return StoredMessage(
            *(key, chat_id, parent_id, role, created_at),
            content=body.content,
            reasoning=body.reasoning,
            generation=generation and decode(generation, Generation),
            rounds=body.rounds,
            attachments=body.attachments,
            sources=body.sources,
        )
