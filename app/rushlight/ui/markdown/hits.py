"""Marking the matches of a search in a view."""

import bisect
import re
from itertools import accumulate, islice

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit

from rushlight.ui.controls.theme import colors
from rushlight.ui.markdown.document import DocumentWriter
from rushlight.ui.markdown.lines import Line
from rushlight.ui.markdown.words import words_of

_MOST_MARKED = 400
_MOST_PAINTED_CHARACTERS = 1_000_000
"""Qt goes through the whole of a paragraph for each mark in it."""


class Hits:
    """They are numbered through the whole text, of which the document may hold one page."""

    def __init__(self, view: QTextEdit, writer: DocumentWriter) -> None:
        self._view, self._writer = view, writer
        self.pattern: re.Pattern[str] | None = None
        self.current: int | None = None
        self._first = 0
        self._counted: tuple[re.Pattern[str], str] | None = None
        self._spans: list[tuple[int, int]] = []
        self._lines: list[Line] = []
        self._line_starts: list[int] = []

    def __len__(self) -> int:
        return len(self._spans)

    @property
    def on_page(self) -> range:
        return range(self._first, self._first + len(self))

    def mark(self, earlier_pages: str) -> None:
        if self.pattern is None and not self._spans:
            return
        written, self._spans, most = self._writer.written, [], _MOST_MARKED
        if self.pattern and written:
            words = words_of(each.block for each in written)
            self._spans = [found.span() for found in self.pattern.finditer(words)]
            if self._counted != (self.pattern, earlier_pages):
                self._counted = self.pattern, earlier_pages
                self._first = self.pattern.subn("", earlier_pages)[1]
            self._lines = [line for each in written for line in each.lines]
            lengths = [sum(len(span.text) for span in line.spans) + 1 for line in self._lines]
            self._line_starts = [0, *accumulate(lengths[:-1])]
            most = min(most, 1 + _MOST_PAINTED_CHARACTERS // max(lengths, default=1))
        middle = (self.current or 0) - self._first
        start = max(0, min(middle - most // 2, len(self) - most))
        marked = self.on_page[start : start + most]
        self._view.setExtraSelections([self._selection(index) for index in marked])

    def offset_in(self, text: str, index: int) -> int:
        found = self.pattern and next(islice(self.pattern.finditer(text), index, None), None)
        return found.start() if found else 0

    def cursor(self, index: int) -> QTextCursor:
        """It selects that match, or the nearest one in the document."""
        cursor = QTextCursor(self._view.document())
        if not self._spans:
            return cursor
        start, end = self._spans[max(0, min(index - self._first, len(self) - 1))]
        cursor.setPosition(self._position(start, is_end=False))
        cursor.setPosition(self._position(end, is_end=True), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _selection(self, index: int) -> QTextEdit.ExtraSelection:
        look, is_current = QTextCharFormat(), index == self.current
        look.setBackground(QColor(colors().accent if is_current else colors().doubt_1))
        look.setForeground(QColor(colors().on_accent if is_current else colors().ink))
        selection = QTextEdit.ExtraSelection()
        selection.cursor, selection.format = self.cursor(index), look
        return selection

    def _position(self, offset: int, *, is_end: bool) -> int:
        index = bisect.bisect(self._line_starts, offset) - 1
        line = self._lines[index]
        within = line.position(offset - self._line_starts[index], is_end=is_end)
        return self._view.document().findBlockByNumber(line.number).position() + within
