"""Deleting one message or one version from the transcript, and bringing it back."""

from functools import partial

from PySide6.QtCore import QObject

from rushlight.history.deleting import MessageDeletion
from rushlight.history.records import StoredMessage
from rushlight.ui.controls.widgets import counted
from rushlight.ui.transcript.conversation import Conversation
from rushlight.ui.workspace import Workspace


class MessageDeleter(QObject):
    def __init__(self, workspace: Workspace, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._store, self._turns, self._undo = workspace.store, workspace.turns, workspace.undo
        self._notices, self._conversation = workspace.notices, conversation
        conversation.requests.delete.connect(self._delete)

    def _delete(self, message: StoredMessage) -> None:
        with self._notices.reporting():
            self._require_no_reply_in(message.chat_id)
            deletion = self._store.delete_message(message.id)
            self._conversation.show_other_branch()
            self._undo.offer(_announcement(deletion), partial(self._restore, deletion))

    def _restore(self, deletion: MessageDeletion) -> None:
        conversation, key = self._conversation, deletion.message_ids[0]
        self._require_no_reply_in(deletion.chat_id)
        self._store.restore(deletion)
        if conversation.chat_id == deletion.chat_id and conversation.view.isVisible():
            conversation.show_other_branch()
        else:
            conversation.open_requested.emit(deletion.chat_id)
        if key in conversation.view.keys:
            conversation.view.bring_into_view(key)

    def _require_no_reply_in(self, chat_id: int) -> None:
        if self._turns.current and self._turns.current.chat_id == chat_id:
            self._turns.require_idle()


def _announcement(deletion: MessageDeletion) -> str:
    if deletion.went_alone:
        return "Deleted the message."
    if followers := len(deletion.message_ids) - 1:
        return f"Deleted the version, and {counted(followers, 'message')} that followed it."
    return "Deleted the version."
