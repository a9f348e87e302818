"""The box that messages and prompts are typed into."""

import math
import re
import unicodedata

from PySide6.QtCore import QMimeData, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent, QResizeEvent, QTextCursor, QTextOption
from PySide6.QtWidgets import QTextEdit

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS
from rushlight.ui.controls.theme import TextSize, font
from rushlight.ui.controls.widgets import styled

SEND_KEY = "sendKey"
"""The property in which a window holds that preference, for every box inside it."""

# More than this fills the box at any width, so there is no need to lay it all out to know.
_SURELY_FULL_CHARACTERS = 4000
# Qt lays text out in steps, unless the cursor is taken to its end.
_LAID_OUT_AT_ONCE_CHARACTERS = 100_000
# Qt measures all the rest of a word again for each line that it is broken over.
_VERY_LONG_WORD = re.compile(r"(?<!\S)\S{5000}")


def gap_between(first: str, second: str) -> str:
    """A space, unless there is one, or the script or the punctuation wants none."""
    if not (first and second):
        return ""
    left, right = first[-1], second[0]
    unspaced = all(unicodedata.east_asian_width(each) in "WF" for each in (left, right))
    joins = left.isspace() or right.isspace() or left in "([{“" or right in ".,;:!?)]}”"
    return "" if unspaced or joins else " "


class TextInput(QTextEdit):
    """Plain text that grows to a limit. Enter submits if `submits`, and Shift+Enter breaks."""

    submitted = Signal()
    refused = Signal(str)
    recall_requested = Signal()
    """Up was pressed in the empty box."""
    height_changed = Signal()

    def __init__(
        self,
        name: str,
        *,
        lines: tuple[int, int] = (1, 8),
        size: TextSize = "reading",
        submits: bool = True,
    ) -> None:
        super().__init__()
        styled(self, "bare")
        self._lines, self._submits = lines, submits
        self._composing = False
        self.setAccessibleName(name)
        self.setFont(font(size))
        self.setAcceptRichText(False)
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(2)
        self.textChanged.connect(self._fit)
        self._fit()

    def text(self) -> str:
        # `toPlainText` would turn non-breaking spaces into ordinary ones.
        return self.document().toRawText().replace("\u2028", "\n").replace("\u2029", "\n")

    def set_text(self, text: str) -> None:
        if text != self.text():
            modes, is_odd = QTextOption.WrapMode, _VERY_LONG_WORD.search(text)
            if is_odd:
                self.setWordWrapMode(modes.WrapAnywhere)
            self.setPlainText(text)
            if not is_odd:
                self.setWordWrapMode(modes.WrapAtWordBoundaryOrAnywhere)
            if len(text) <= _LAID_OUT_AT_ONCE_CHARACTERS:
                self.moveCursor(QTextCursor.MoveOperation.End)

    def fill(self, text: str) -> None:
        """Show a stored text, without the signal that would store it again.

        Undo starts afresh even if the text is the same, since it may be another chat's.
        """
        with QSignalBlocker(self):
            self.set_text(text)
        self.document().clearUndoRedoStacks()
        self._fit()

    def insert_words(self, words: str) -> None:
        """At the cursor, spaced from their neighbours. A selection is not replaced."""
        cursor, document = self.textCursor(), self.document()
        cursor.setPosition(cursor.selectionEnd())
        before = "" if cursor.atBlockStart() else document.characterAt(cursor.position() - 1)
        after = "" if cursor.atBlockEnd() else document.characterAt(cursor.position())
        cursor.insertText(gap_between(before, words) + words + gap_between(words, after))
        self.setTextCursor(cursor)
        self.ensureCursorVisible()

    def insertFromMimeData(self, source: QMimeData) -> None:
        pasted, selection = source.text(), self.textCursor()
        kept = self.document().characterCount() - 1 - abs(selection.position() - selection.anchor())
        if kept + len(pasted) > MAX_MESSAGE_CHARACTERS:
            self.refused.emit(
                f"That text was not pasted: it would make {kept + len(pasted):,} characters, "
                f"and a message can hold {MAX_MESSAGE_CHARACTERS:,}."
            )
        else:
            self.insertPlainText(pasted)
            self.ensureCursorVisible()

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self._composing:
                return  # That Enter belongs to the input method.
            if self._submits and self._asks_to_send(event.modifiers()):
                self.submitted.emit()
            else:
                self.insertPlainText("\n")
                self.ensureCursorVisible()
        elif event.key() == Qt.Key.Key_Up and self.document().isEmpty() and not self._composing:
            self.recall_requested.emit()
        elif self._has_nowhere_to_go(event):
            event.ignore()  # Whatever holds the box scrolls instead.
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _has_nowhere_to_go(self, event: QKeyEvent) -> bool:
        if self._composing or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return False
        bar = self.verticalScrollBar()
        match event.key():
            case Qt.Key.Key_PageUp:
                return bar.value() == bar.minimum()
            case Qt.Key.Key_PageDown:
                return bar.value() == bar.maximum()
            case Qt.Key.Key_Home | Qt.Key.Key_End:
                return self.document().isEmpty()
        return False

    def _asks_to_send(self, held: Qt.KeyboardModifier) -> bool:
        if self.window().property(SEND_KEY) == "ctrl+enter":
            return bool(held & Qt.KeyboardModifier.ControlModifier)
        return not held & Qt.KeyboardModifier.ShiftModifier

    def _fit(self) -> None:
        document, line = self.document(), self.fontMetrics().lineSpacing() + 1
        least, most = (count * line + 4 for count in self._lines)
        full = document.characterCount() > _SURELY_FULL_CHARACTERS
        height = most if full else min(most, max(least, math.ceil(document.size().height())))
        if height != self.maximumHeight():
            self.setFixedHeight(height)
            self.height_changed.emit()
