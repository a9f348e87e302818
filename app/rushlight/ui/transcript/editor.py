"""Editing a message where it stands."""

from dataclasses import dataclass

from msgspec.structs import replace
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QWidget

from rushlight.history.records import StoredMessage
from rushlight.media.attachment import Attachment
from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.controls.widgets import STRETCH, ElidedLabel, button, column, row, styled
from rushlight.ui.transcript.paged_strip import PagedStrip
from rushlight.ui.transcript.state import MessageRequests

_LEFT, _RIGHT = 16, 12


@dataclass
class OpenEdit:
    """What has been done in an editor, which outlasts it."""

    message: StoredMessage
    text: str
    attachments: tuple[Attachment, ...]


class MessageEditor(QFrame):
    reshaped = Signal()

    def __init__(
        self, edit: OpenEdit, strip: PagedStrip, requests: MessageRequests, parent: QWidget
    ) -> None:
        super().__init__(parent)
        styled(self, "composer")
        self._edit, self._message, self._requests = edit, edit.message, requests
        self.input = TextInput("Edit message", lines=(2, 16))
        self.input.set_text(edit.text)
        self.input.textChanged.connect(self._on_typed)
        self.input.submitted.connect(self._submit)
        self.input.refused.connect(requests.refused)
        self.input.height_changed.connect(self.reshaped)
        self._strip = strip
        strip.show_items(edit.attachments)
        strip.reshaped.connect(self.reshaped)
        strip.remove_requested.connect(self._remove)
        strip.exchange_requested.connect(self._exchange)
        hint = ElidedLabel("small", "muted")
        hint.setText("The earlier version is kept.")
        submit = button("Send" if edit.message.role == "user" else "Save", self._submit, "primary")
        controls = row(hint, STRETCH, button("Cancel", self._cancel), submit)
        self.setLayout(column(strip, self.input, controls, margins=(_LEFT, 14, _RIGHT, 12)))
        strip.setVisible(bool(edit.attachments))  # With no parent yet, it would be a window.
        self.setFocusProxy(self.input)

    def fit(self, width: int) -> int:
        self._strip.fit(width - _LEFT - _RIGHT)
        return self.sizeHint().height()

    def event(self, event: QEvent) -> bool:
        # Here Esc leaves the editor, and is not the window's Stop.
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self._cancel()
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.input.setFocus()

    def _submit(self) -> None:
        if self.input.text().strip() or self._strip.items:
            message = replace(self._message, attachments=self._strip.items)
            self._requests.edit_submitted.emit(message, self.input.text())

    def _on_typed(self) -> None:
        self._edit.text = self.input.text()
        self._requests.edit_changed.emit(self._message)

    def _remove(self, item: Attachment) -> None:
        self._attach([other for other in self._strip.items if other != item])

    def _exchange(self, old: Attachment, new: Attachment) -> None:
        self._attach([new if item == old else item for item in self._strip.items])

    def _attach(self, items: list[Attachment]) -> None:
        self._edit.attachments = tuple(items)
        self._requests.edit_changed.emit(self._message)
        self._strip.show_items(items)
        self.input.setFocus()
        self.reshaped.emit()

    def _cancel(self) -> None:
        self._requests.edit_ended.emit(self._message)
