"""A reply's reasoning: its newest lines while it is written, then one line that unfolds."""

from collections.abc import Iterator

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QTextCursor
from PySide6.QtWidgets import QWidget

from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import IconButton
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.places import Place
from rushlight.ui.transcript.state import ICON_INSET

_LIVE_HEIGHT, _INDENT = 168, 28


class ReasoningBlock(QWidget):
    toggled = Signal()

    def __init__(self, place: Place, folds: Folds, parent: QWidget) -> None:
        super().__init__(parent)
        self._place, self._folds = place, folds
        self._text, self._live, self._seconds = "", False, 0.0
        self.header = IconButton("chevron-right", "Reasoning", self._toggle)
        self.header.setParent(self)
        self._window = QWidget(self)
        self.view: TextView | None = None
        """Made when it is first unfolded."""

    @property
    def is_open(self) -> bool:
        """Until the user chooses, it is open exactly while it is live."""
        chosen = self._folds.is_open(self._place)
        return self._live if chosen is None else chosen

    def texts(self) -> Iterator[tuple[Place, TextView]]:
        if self.view:
            yield self._place, self.view

    def show_text(self, text: str, seconds: float, *, live: bool) -> None:
        self._text, self._seconds, self._live = text, seconds, live
        self._refresh()

    def place(self, top: int, row_width: int) -> int:
        """Lay it out in a row of that width, and return where the next part begins."""
        width = row_width - ICON_INSET
        self.setGeometry(-2, top, width, self._fit(width))
        return top + self.height() + 6

    def _fit(self, width: int) -> int:
        self.header.resize(self.header.sizeHint())
        top = self.header.height()
        if not (self.is_open and self.view):
            return top
        full = self.view.fit(width - _INDENT)
        shown = min(full, _LIVE_HEIGHT) if self._folds.is_open(self._place) is None else full
        self._window.setGeometry(_INDENT, top + 4, width - _INDENT, shown)
        self.view.move(0, -_first_whole_line(self.view, full - shown))
        return top + 4 + shown

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.is_open:
            with QPainter(self) as painter:
                bar = 15, self._window.y(), 1, self._window.height()
                painter.fillRect(*bar, QColor(colors().border))

    def _toggle(self) -> None:
        self._folds.choose(self._place, not self.is_open)
        self._refresh()
        self.toggled.emit()

    def _refresh(self) -> None:
        caption = "Thinking…" if self._live else _duration(self._seconds)
        self.header.change("chevron-down" if self.is_open else "chevron-right", caption, caption)
        self.header.setAccessibleDescription("Unfolded" if self.is_open else "Folded")
        self._window.setVisible(self.is_open)
        if self.is_open:
            if self.view is None:
                self.view = TextView("Reasoning", size="normal", muted=True)
                self.view.setParent(self._window)
                self.view.show()
            self.view.show_text(self._text, finished=not self._live)


def _first_whole_line(view: TextView, cut: int) -> int:
    """The top of the first line that a cut at this height would leave whole."""
    if not cut:
        return 0
    cursor = view.cursorForPosition(QPoint(0, cut))
    while (top := view.cursorRect(cursor).top()) < cut:
        if not cursor.movePosition(QTextCursor.MoveOperation.Down):
            return cut
    return top


def _duration(seconds: float) -> str:
    if not seconds:
        return "Thoughts"
    if seconds < 1:
        return "Thought for under a second"
    minutes, rest = divmod(round(seconds), 60)
    return f"Thought for {minutes} min {rest} s" if minutes else f"Thought for {rest} s"
