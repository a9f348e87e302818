"""A stretch of a reply that ended in calls: its reasoning, its words, and a card for each call."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from rushlight.chat.messages import Round
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.reasoning import ReasoningBlock
from rushlight.ui.transcript.state import ICON_INSET
from rushlight.ui.transcript.tool_card import ToolCard

_GAP = 10


class RoundView(QWidget):
    answered = Signal(bool)
    reshaped = Signal()

    def __init__(self, written: Round, parent: QWidget) -> None:
        super().__init__(parent)
        self._shown: object = None
        self.reasoning: ReasoningBlock | None = None
        self.body: TextView | None = None
        if written.reasoning:
            self.reasoning = ReasoningBlock(self)
            self.reasoning.show_text(written.reasoning, 0, live=False)
            self.reasoning.toggled.connect(self.reshaped)
        if written.content:
            self.body = TextView("Reply")
            self.body.setParent(self)
            self.body.show_text(written.content)
        self.cards = [ToolCard(self) for _ in (*written.uses, *written.malformed)]
        for card in self.cards:
            card.answered.connect(self.answered)
            card.reshaped.connect(self.reshaped)
        for card, text in zip(self.cards[len(written.uses) :], written.malformed, strict=True):
            card.show_malformed(text)

    def show_uses(self, written: Round, *, live: bool, asking: int | None) -> None:
        """`asking` is the index of the call that waits to be allowed."""
        if self._shown != (shown := (written.uses, live, asking)):
            self._shown = shown
            for index, use in enumerate(written.uses):
                self.cards[index].show_use(use, live=live, asking=index == asking)

    def fit(self, width: int) -> int:
        inner, top = width - 2 * ICON_INSET, 0
        if self.reasoning:
            top = self.reasoning.place(top, width)
        if self.body:
            self.body.move(ICON_INSET, top)
            top += self.body.fit(inner) + _GAP // 2
        for card in self.cards:
            card.setGeometry(ICON_INSET, top, inner, card.fit(inner))
            top += card.height() + _GAP
        return top
