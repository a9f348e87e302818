"""A stretch of a reply that ended in calls: its reasoning, its words, and a card for each call."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from rushlight.chat.messages import Round
from rushlight.chat.tools.tool import ToolProgress
from rushlight.ui.controls.widgets import discard
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.marks import Markable
from rushlight.ui.transcript.paged_strip import PagedStrip
from rushlight.ui.transcript.places import Place
from rushlight.ui.transcript.reasoning import ReasoningBlock
from rushlight.ui.transcript.state import ICON_INSET
from rushlight.ui.transcript.tool_card import ToolCard

_GAP = 10


def running_call(written: Round) -> int | None:
    """In a live round, the calls run in order."""
    return next((n for n, use in enumerate(written.uses) if use.outcome == "pending"), None)


class RoundView(QWidget):
    answered = Signal(str)
    reshaped = Signal()

    def __init__(
        self, index: int, folds: Folds, make_strip: Callable[..., PagedStrip], parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._index, self._folds, self._make_strip = index, folds, make_strip
        self.reasoning: ReasoningBlock | None = None
        self.body: TextView | None = None
        self.cards: dict[int, ToolCard] = {}

    def show_calls(
        self,
        written: Round,
        numbers: range,
        *,
        live: bool,
        asking: int | None,
        progress: ToolProgress | None,
    ) -> None:
        """Those with these numbers, of which `asking` waits to be allowed."""
        self._show_words(written if 0 in numbers else Round())
        uses, old = written.uses, self.cards
        numbers = range(numbers.start, min(numbers.stop, len(uses) + len(written.malformed)))
        self.cards = {
            number: old.pop(number) if number in old else self._make(number) for number in numbers
        }
        for gone in old.values():
            discard(gone)
        running = running_call(written) if live else None
        for number, card in self.cards.items():
            if number < len(uses):
                queued = number != running
                card.show_use(uses[number], live=live, asking=number == asking, queued=queued)
                card.show_progress(None if queued else progress)
            else:
                card.show_malformed(written.malformed[number - len(uses)])

    def texts(self) -> Iterator[tuple[Place, Markable]]:
        if self.reasoning:
            yield from self.reasoning.texts()
        if self.body:
            yield Place("content", self._index), self.body
        for card in self.cards.values():
            yield from card.texts()

    def fit(self, width: int) -> int:
        inner, top = width - 2 * ICON_INSET, 0
        if self.reasoning:
            top = self.reasoning.place(top, width)
        if self.body:
            self.body.move(ICON_INSET, top)
            top += self.body.fit(inner) + _GAP // 2
        for card in self.cards.values():
            card.setGeometry(ICON_INSET, top, inner, card.fit(inner))
            top += card.height() + _GAP
        return top

    def _show_words(self, written: Round) -> None:
        if written.reasoning:
            if self.reasoning is None:
                self.reasoning = ReasoningBlock(Place("reasoning", self._index), self._folds, self)
                self.reasoning.toggled.connect(self.reshaped)
                self.reasoning.show()
            self.reasoning.show_text(written.reasoning, 0, live=False)
        elif self.reasoning:
            discard(self.reasoning)
            self.reasoning = None
        if written.content and self.body is None:
            self.body = TextView("Reply")
            self.body.setParent(self)
            self.body.show_text(written.content)
            self.body.show()
        elif self.body and not written.content:
            discard(self.body)
            self.body = None

    def _make(self, number: int) -> ToolCard:
        card = ToolCard(Place("name", self._index, number), self._folds, self._make_strip, self)
        card.answered.connect(self.answered)
        card.reshaped.connect(self.reshaped)
        card.show()
        return card
