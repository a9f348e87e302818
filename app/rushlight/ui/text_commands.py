"""What the Edit menu does to the text box that has the focus, and whether it can."""

from typing import Literal

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QLineEdit, QMenuBar, QPlainTextEdit, QTextEdit, QWidget

TextCommand = Literal["undo", "redo", "cut", "copy", "paste", "selectAll"]
TextBox = QLineEdit | QTextEdit | QPlainTextEdit


class TextCommands(QObject):
    def __init__(self, window: QWidget, message_box: QTextEdit) -> None:
        """What is pasted where nothing can be typed goes to `message_box`, if that is on show."""
        super().__init__(window)
        self._window, self._message_box = window, message_box
        self._before_menu_bar: QWidget | None = None
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)

    def can(self, command: TextCommand) -> bool:
        target = self._target(command)
        if not isinstance(target, TextBox):
            return hasattr(target, command)
        if isinstance(target, QLineEdit):
            selected, empty = target.hasSelectedText(), not target.text()
            undoes, redoes = target.isUndoAvailable(), target.isRedoAvailable()
            pastes = bool(QApplication.clipboard().text())
        else:
            document = target.document()
            selected, empty = target.textCursor().hasSelection(), document.isEmpty()
            undoes, redoes = document.isUndoAvailable(), document.isRedoAvailable()
            pastes = target.canPaste()
        if command in ("copy", "selectAll"):
            return selected if command == "copy" else not empty
        changes = {"undo": undoes, "redo": redoes, "cut": selected, "paste": pastes}
        return changes[command] and not target.isReadOnly()

    def run(self, command: TextCommand) -> None:
        if (target := self._target(command)) and hasattr(target, command):
            target.setFocus()
            getattr(target, command)()

    def _target(self, command: TextCommand) -> QWidget | None:
        focused = self._before_menu_bar or self._window.focusWidget()
        takes_text = isinstance(focused, TextBox) and not focused.isReadOnly()
        if command == "paste" and not takes_text and self._message_box.isVisible():
            return self._message_box
        return focused

    def _on_focus_changed(self, old: QWidget | None, new: QWidget | None) -> None:
        # Opened with the keyboard, the menu bar borrows the focus.
        if not isinstance(new, QMenuBar):
            self._before_menu_bar = None
        elif old is not None:
            self._before_menu_bar = old
