"""Messages that the user has sent, and that wait in their chats' drafts until they can go."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from rushlight.ui.chat.draft import DraftAttachments
from rushlight.ui.workspace import Workspace


class Outbox(QObject):
    """They go in the order of sending, whichever chat is open."""

    changed = Signal()
    open_requested = Signal(int)

    def __init__(
        self,
        workspace: Workspace,
        attached: DraftAttachments,
        send_open: Callable[[], None],
        parent: QObject,
    ) -> None:
        """`send_open` sends what is in the message box."""
        super().__init__(parent)
        self._store, self._turns = workspace.store, workspace.turns
        self._notices, self._autosave = workspace.notices, workspace.autosave
        self._attached, self._send_open = attached, send_open
        self._waiting: list[int] = []
        self._turns.ended.connect(self._send_next)
        self._turns.draft_changed.connect(self.discard)
        self._turns.stop_asked.connect(self._on_stop_asked)
        attached.changed.connect(self._send_next)
        attached.refused.connect(self.discard)

    def __contains__(self, chat_id: int) -> bool:
        return chat_id in self._waiting

    def add(self, chat_id: int) -> None:
        if chat_id not in self._waiting:
            self._waiting.append(chat_id)
            self.changed.emit()

    def discard(self, chat_id: int) -> None:
        if chat_id in self._waiting:
            self._waiting.remove(chat_id)
            self.changed.emit()

    def clear(self) -> None:
        self._waiting.clear()
        self.changed.emit()

    def _on_stop_asked(self, chat_id: int, others_go_on: bool) -> None:
        self.discard(chat_id)
        if not others_go_on:
            hidden = [each for each in self._waiting if each != self._attached.chat_id]
            self.clear()
            if hidden:
                self._say_not_sent(hidden[0], "The model was changed or unloaded.")

    def _send_next(self) -> None:
        for chat_id in list(self._waiting):
            if self._turns.current:
                return
            with self._notices.reporting():
                if chat_id in self._waiting and not self._attached.is_busy_in(chat_id):
                    self.discard(chat_id)
                    if chat_id == self._attached.chat_id:
                        self._send_open()
                    elif self._store.chat(chat_id):
                        self._send_draft(chat_id)

    def _send_draft(self, chat_id: int) -> None:
        text, items = self._store.draft(chat_id), self._store.draft_attachments(chat_id)
        if objection := self._attached.objection_to(items):
            self._say_not_sent(chat_id, str(objection))
        elif text.strip() or items:
            self._turns.send(chat_id, text, items)
            self._store.hold_draft(chat_id, "")
            self._store.hold_draft_attachments(chat_id, ())
            self._autosave.now()

    def _say_not_sent(self, chat_id: int, why: str) -> None:
        def go_there() -> None:
            self._notices.clear("outbox")
            with self._notices.reporting():
                if self._store.chat(chat_id):
                    self.open_requested.emit(chat_id)

        text = f"A message in another chat was not sent, and is still in its box. {why}"
        self._notices.post("outbox", text, ("Go there", go_there), error=False)
