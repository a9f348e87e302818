"""What has been typed into a message's editor, and neither sent nor cancelled."""

from dataclasses import dataclass

from rushlight.history.columns import encode
from rushlight.history.database import Database
from rushlight.history.files import KeptFiles
from rushlight.media.attachment import Attachment


@dataclass(frozen=True)
class UnsentEdit:
    text: str
    attachments: tuple[Attachment, ...] = ()


class UnsentEdits:
    """Like drafts, they are held until the store's `flush` succeeds."""

    def __init__(self, database: Database, files: KeptFiles) -> None:
        self._database, self._files = database, files
        self.held: dict[int, UnsentEdit | None] = {}

    def hold(self, message_id: int, edit: UnsentEdit) -> None:
        self.held[message_id] = edit

    def drop(self, message_id: int) -> None:
        self.held[message_id] = None

    def of(self, chat_id: int) -> dict[int, UnsentEdit]:
        """By message, in any branch."""
        rows = self._database.rows(
            """SELECT id, text, attachments FROM messages LEFT JOIN edits ON message_id = id
            WHERE id IN (SELECT message_id FROM edits UNION SELECT value FROM json_each(?))
            AND +chat_id = ?""",
            encode(list(self.held)),
            chat_id,
        )
        found = {
            key: self.held[key]
            if key in self.held
            else UnsentEdit(text, self._files.attachments(listed))
            for key, text, listed in rows
        }
        return {key: edit for key, edit in found.items() if edit}

    def write_held(self) -> None:
        for message_id, edit in self.held.items():
            self._database.write("DELETE FROM edits WHERE message_id = ?", message_id)
            if edit:
                self._database.write(
                    "INSERT INTO edits SELECT id, ?, ? FROM messages WHERE id = ?",
                    encode(self._files.register(edit.attachments)),
                    edit.text,
                    message_id,
                )
