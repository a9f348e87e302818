"""The edits that are neither sent nor cancelled. They are saved as they are typed, like drafts."""

from contextlib import suppress

from rushlight.history.edits import UnsentEdit
from rushlight.history.errors import StoreError
from rushlight.history.records import StoredMessage
from rushlight.ui.transcript.editor import OpenEdit
from rushlight.ui.workspace import Workspace


class OpenEdits:
    def __init__(self, workspace: Workspace) -> None:
        self._store, self._autosave = workspace.store, workspace.autosave
        self.by_message: dict[int, OpenEdit] = {}

    def recover(self, chat_id: int) -> list[int]:
        """Open again those that a kill left behind, and return their messages' ids."""
        saved = self._store.edits.of(chat_id)
        left = [key for key in saved if key not in self.by_message]
        for message in self._store.messages_by_id(left):
            edit = saved[message.id]
            self.by_message[message.id] = OpenEdit(message, edit.text, edit.attachments)
        return left

    def begin(self, message: StoredMessage) -> OpenEdit:
        fresh = OpenEdit(message, message.content, message.attachments)
        return self.by_message.setdefault(message.id, fresh)

    def save(self, message: StoredMessage) -> None:
        if edit := self.by_message.get(message.id):
            self._store.edits.hold(message.id, UnsentEdit(edit.text, edit.attachments))
            self._autosave.soon()

    def add_to_draft(self, message: StoredMessage) -> None:
        text = self.by_message[message.id].text
        if text != message.content and not self._is_deleted(message):
            parts = self._store.draft(message.chat_id), text
            self._store.hold_draft(message.chat_id, "\n\n".join(filter(None, parts)))

    def end(self, message: StoredMessage) -> None:
        if self.by_message.pop(message.id, None):
            self._store.edits.drop(message.id)
            self._autosave.now()

    def _is_deleted(self, message: StoredMessage) -> bool:
        """Then its words are to be erased, and so is an edit of them."""
        with suppress(StoreError):
            return self._store.message(message.id).chat_id != message.chat_id
        return False
