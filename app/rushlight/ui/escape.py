"""On any page but the chat, Esc goes back, and the reply that is out of sight goes on."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from rushlight.ui.chat.page import ChatPage


class BackOnEscape(QObject):
    """Keys reach the window last, so a control that has a use for Esc gets it first."""

    def __init__(self, window: QWidget, chat: ChatPage, go_back: Callable[[], None]) -> None:
        super().__init__(window)
        self._chat, self._go_back = chat, go_back
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.key() != Qt.Key.Key_Escape:
            return False
        elsewhere = not self._chat.isVisible()
        # A held key would go back, and then stop the reply that has come into view.
        if event.type() == QEvent.Type.ShortcutOverride and (elsewhere or event.isAutoRepeat()):
            event.accept()
            return True
        if event.type() == QEvent.Type.KeyPress and elsewhere and not event.isAutoRepeat():
            self._go_back()
            return True
        return False
