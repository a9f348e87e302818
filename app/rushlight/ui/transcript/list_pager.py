"""Turns the pages of a list that is too long to have a widget for each item."""

from collections.abc import Hashable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QAbstractButton, QLabel, QWidget

from rushlight.ui.controls.widgets import STRETCH, IconButton, button, label, row

_GAP = 6


class ListPager(QWidget):
    """Hidden, and with no parts, while the list is at most a page and a half."""

    turned = Signal()

    def __init__(
        self, nouns: str, size: int, pages: dict[Hashable, int], key: Hashable, parent: QWidget
    ) -> None:
        """It keeps its place in `pages`, under `key`."""
        super().__init__(parent)
        self._nouns, self._size, self._pages, self._key = nouns, size, pages, key
        self._first = self._total = self._usual = 0
        self._words: QLabel | None = None
        self._buttons: list[QAbstractButton] = []
        self.hide()

    def page(self, total: int, usual: int = 0) -> range:
        """The items to show. Until the page is turned, they start at `usual` or end the list."""
        self._total = total
        if total <= self._size * 1.5:
            self.hide()
            return range(total)
        self._usual = self._clamped(usual)
        self._first = first = self._clamped(self._pages.get(self._key, usual))
        shown = range(first, min(total, first + self._size))
        self._words = self._words or self._build()
        self._words.setText(f"{first + 1:,} to {shown.stop:,} of {total:,} {self._nouns}")
        possible = [first > 0] * 2 + [shown.stop < total] * 2
        for each, enabled in zip(self._buttons, possible, strict=True):
            if each.hasFocus() and not enabled:  # The focus goes to the way back.
                self._buttons[1 if first else 2].setEnabled(True)
                self._buttons[1 if first else 2].setFocus()
            each.setEnabled(enabled)
        self.show()
        return shown

    def include(self, item: int) -> None:
        """Make the next `page` one that holds this item."""
        if not (self.isHidden() or self._first <= item < self._first + self._size):
            self._pages[self._key] = item

    def turn_back(self) -> None:
        self._pages.pop(self._key, None)

    def place(self, left: int, top: int, width: int) -> int:
        """Returns where the next part begins."""
        if self.isHidden():
            return top
        self.setGeometry(left, top, width, self.sizeHint().height())
        return top + self.height() + _GAP

    def _clamped(self, first: int) -> int:
        return max(0, min(first, self._total - self._size))

    def _turn(self, first: int) -> None:
        self._pages[self._key] = self._clamped(first)
        if self._pages[self._key] == self._usual:
            self.turn_back()
        self.turned.emit()

    def _build(self) -> QLabel:
        words, nouns, size = label("", "small", "muted"), self._nouns, self._size
        first = button("First", lambda: self._turn(0), "quiet")
        back = IconButton(
            "chevron-left", f"Earlier {nouns}", lambda: self._turn(self._first - size)
        )
        on = IconButton("chevron-right", f"Later {nouns}", lambda: self._turn(self._first + size))
        last = button("Last", lambda: self._turn(self._total), "quiet")
        for each in (first, last):
            each.setFont(words.font())
            each.setAccessibleName(f"{each.text()} {nouns}")
        self._buttons = [first, back, on, last]
        self.setLayout(row(STRETCH, first, back, words, on, last, STRETCH, spacing=2))
        return words
