"""One message: a bubble for the user's, bare text for a reply. Its parts stack top to bottom."""

import math

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QColor, QEnterEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QPushButton

from rushlight.ui.markdown.view import TextView
from rushlight.ui.theme import colors
from rushlight.ui.transcript.editor import MessageEditor
from rushlight.ui.transcript.footer import Footer
from rushlight.ui.transcript.reasoning import ReasoningBlock
from rushlight.ui.transcript.state import MessageRequests, RowState
from rushlight.ui.transcript.view import Row
from rushlight.ui.turns import THINKING
from rushlight.ui.widgets import button, label

_BUBBLE_SHARE, _BUBBLE_SIDE, _BUBBLE_TOP = 0.8, 16, 10
_FOLDED_CHARACTERS, _FOLDED_LINES = 1500, 16
_ICON_INSET = 6
"""Rows of icons hang out by this much, so that the icons line up with the text."""


class MessageRow(Row):
    def __init__(self, state: RowState, requests: MessageRequests) -> None:
        super().__init__()
        self.state, self._requests = state, requests
        self._is_question = state.message.role == "user"
        self._bubble = QRect()
        self._fitted: tuple[int, int] | None = None
        self.mark = self._line("The context was full, so the model saw nothing above this line")
        self.mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._author = self._line("")
        self.reasoning: ReasoningBlock | None = None
        name = "Your message" if self._is_question else "Reply"
        self.body = TextView(name, markdown=not self._is_question)
        self.body.setParent(self)
        self.error = label(tone="danger", wrap=True)
        self.error.setParent(self)
        self.editor: MessageEditor | None = None
        self._unfold: QPushButton | None = None
        if self._is_question and _opening(state.message.content) != state.message.content:
            count = len(state.message.content)
            self._unfold = button(f"Show all {count:,} characters", self._show_all, "quiet")
            self._unfold.setParent(self)
        self.footer = Footer(state, requests)
        self.footer.setParent(self)
        self.setFocusProxy(self.body)
        self._refresh()

    @property
    def is_in_use(self) -> bool:
        return super().is_in_use or self.editor is not None or self.body.textCursor().hasSelection()

    def show_state(self, state: RowState) -> None:
        if state != self.state:
            self.state = state
            self._refresh()

    def open_editor(self, text: str) -> MessageEditor:
        if self.editor is None:
            self.editor = MessageEditor(self.state.message, text, self._requests, self)
            self.editor.input.height_changed.connect(self._reshape)
            self.editor.show()
            self._refresh()
        return self.editor

    def close_editor(self) -> None:
        if self.editor:
            self.editor.hide()
            self.editor.deleteLater()
            self.editor = None
            self._refresh()

    def fit(self, width: int) -> int:
        if self._fitted is None or self._fitted[0] != width:
            self._fitted = width, self._stack(width)
        return self._fitted[1]

    def enterEvent(self, event: QEnterEvent) -> None:
        self.footer.reveal(True)

    def leaveEvent(self, event: QEvent) -> None:
        self.footer.reveal(self.state.is_last)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.state.context_starts_here:
                painter.fillRect(0, self.mark.y() - 6, self.width(), 1, QColor(colors().accent))
            if self._is_question and not self.editor:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colors().surface))
                painter.drawRoundedRect(self._bubble, 18, 18)

    def _line(self, text: str) -> QLabel:
        line = label(text, "small", "muted", wrap=True)
        line.setParent(self)
        return line

    def _refresh(self) -> None:
        state, message, generation = self.state, self.state.message, self.state.message.generation
        self._fitted = None
        self.mark.setVisible(state.context_starts_here)
        author = generation and (generation.model_label or generation.model)
        self._author.setText(author or message.role.capitalize())
        self._author.setVisible(not self._is_question)
        if message.reasoning:
            if self.reasoning is None:
                self.reasoning = ReasoningBlock(self)
                self.reasoning.toggled.connect(self._reshape)
                self.reasoning.show()
            seconds = generation.timings.reasoning_s if generation else 0.0
            live = bool(state.phase) and not message.content
            self.reasoning.show_text(message.reasoning, seconds, live=live)
        shown = _opening(message.content) if self._unfold else message.content
        self.body.show_text(shown, finished=not state.phase)
        self.body.setVisible(bool(shown) and not self.editor)
        if self._unfold:
            self._unfold.setVisible(not self.editor)
        self.error.setText(generation.error if generation and not state.phase else "")
        self.error.setVisible(bool(self.error.text()))
        self.footer.show_state(state)
        self.footer.reveal(state.is_last or self.underMouse())
        # The reasoning's own header already says so.
        self.footer.setVisible(not self.editor and state.phase != THINKING)

    def _stack(self, width: int) -> int:
        left, inner, top = _ICON_INSET, width - 2 * _ICON_INSET, 12

        def place(line: QLabel, above: int, below: int) -> int:
            if line.isHidden():
                return top
            line.setGeometry(left, top + above, inner, line.heightForWidth(inner))
            return line.geometry().bottom() + below

        top = place(self.mark, 8, 20)
        top = place(self._author, 0, 7)
        if self.reasoning:
            height = self.reasoning.fit(inner + left)
            self.reasoning.setGeometry(-2, top, inner + left, height)
            top += height + 6
        if self.editor:
            self.editor.setGeometry(0, top, width, self.editor.sizeHint().height())
            return top + self.editor.height() + 12
        if self._is_question:
            top = self._place_bubble(top, width - left)
        elif not self.body.isHidden():
            self.body.move(left, top)
            top += self.body.fit(inner)
        top = place(self.error, 6, 2)
        indent = left if self.state.phase else 0
        self.footer.setGeometry(indent, top + 4, width - indent - left, self.footer.height())
        return top + 4 + self.footer.height()

    def _place_bubble(self, top: int, right: int) -> int:
        self.body.fit(round(right * _BUBBLE_SHARE) - 2 * _BUBBLE_SIDE)
        needed = math.ceil(self.body.document().idealWidth()) + 1
        height = self.body.fit(max(needed, 180 if self._unfold else 4)) + 2 * _BUBBLE_TOP
        width = self.body.width() + 2 * _BUBBLE_SIDE
        self.body.move(
            right - width + _BUBBLE_SIDE, top + _BUBBLE_TOP + 2
        )  # Lines trail their spacing.
        if self._unfold:
            self._unfold.adjustSize()
            self._unfold.move(self.body.x() - 9, top + height - 6)
            height += self._unfold.height()
        self.update(self._bubble)
        self._bubble = QRect(right - width, top, width, height)
        self.update(self._bubble)
        return top + height

    def _show_all(self) -> None:
        if self._unfold:
            self._unfold.deleteLater()
            self._unfold = None
            self._refresh()
            self._reshape()

    def _reshape(self) -> None:
        self._fitted = None
        self.reshaped.emit()


def _opening(text: str) -> str:
    """A long question is shown by its start, until the user asks for the rest."""
    start = "\n".join(text[:_FOLDED_CHARACTERS].split("\n")[:_FOLDED_LINES])
    return text if len(text) < len(start) * 1.2 else start + "…"
