"""Keys and clicks on the chat's page that no control took."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.transcript.view import Transcript


class StrayInput(QObject):
    """Typing belongs to the message box, and paging to the transcript, wherever the focus is."""

    escaped = Signal()

    def __init__(self, page: QWidget, box: TextInput, transcript: Transcript) -> None:
        super().__init__(page)
        self._box, self._transcript = box, transcript
        page.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseButtonPress:
            # At once, and not at the first key: an input method composes only in a text box.
            self._box.setFocus(Qt.FocusReason.MouseFocusReason)
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() == Qt.Key.Key_Escape:
                self.escaped.emit()
            elif self._transcript.scroll_by_key(event.key()):
                event.accept()
                return True
            elif _writes(event) and not self._box.hasFocus():
                self._box.setFocus()
                QApplication.sendEvent(self._box, event.clone())
                event.accept()
                return True
        return False


def _writes(event: QKeyEvent) -> bool:
    held, control = event.modifiers(), Qt.KeyboardModifier.ControlModifier
    # Windows reports AltGr as Ctrl with Alt.
    is_command = held & control and not held & Qt.KeyboardModifier.AltModifier
    return bool(event.text()) and event.text().isprintable() and not is_command
