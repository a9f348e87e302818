"""Editing a message where it stands."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QWidget

from rushlight.history.records import StoredMessage
from rushlight.ui.text_input import TextInput
from rushlight.ui.transcript.state import MessageRequests
from rushlight.ui.widgets import STRETCH, ElidedLabel, button, column, row, styled


class MessageEditor(QFrame):
    def __init__(
        self, message: StoredMessage, text: str, requests: MessageRequests, parent: QWidget
    ) -> None:
        super().__init__(parent)
        styled(self, "composer")
        self._message, self._requests = message, requests
        self.input = TextInput("Edit message", lines=(2, 16))
        self.input.set_text(text)
        self.input.submitted.connect(self._submit)
        self.input.refused.connect(requests.refused)
        hint = ElidedLabel("small", "muted")
        hint.setText("The earlier version is kept.")
        submit = button("Send" if message.role == "user" else "Save", self._submit, "primary")
        controls = row(hint, STRETCH, button("Cancel", self._cancel), submit)
        self.setLayout(column(self.input, controls, margins=(16, 14, 12, 12)))
        self.setFocusProxy(self.input)

    def event(self, event: QEvent) -> bool:
        # Here Esc leaves the editor, and is not the window's Stop.
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self._cancel()
            return True
        return super().event(event)

    def _submit(self) -> None:
        if self.input.text().strip():
            self._requests.edit_submitted.emit(self._message, self.input.text())

    def _cancel(self) -> None:
        self._requests.edit_ended.emit(self._message)
