"""A scrolling column of rows, of which only those in sight exist."""

import bisect
from collections.abc import Callable
from itertools import accumulate

from PySide6.QtCore import QEvent, QPoint, QRect, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QWidget

from rushlight.ui.controls.widgets import IconButton, discard, frame
from rushlight.ui.markdown.view import Reshaped

COLUMN_WIDTH, SIDE_PADDING = 736, 24

_GUESSED_HEIGHT = 140
_BOTTOM_PADDING = 12
_FOCUS_MARGIN = 48
_ROWS_KEPT_NEARBY = 4


class Row(QWidget):
    """What the transcript needs of a row, whatever it shows."""

    reshaped = Signal()
    """The user did something that changes its height."""
    opened = Signal(QWidget)
    """A part that the user has just unfolded, and wants to see."""

    def fit(self, width: int) -> int:
        """Lay the row out at this width, and return its height."""
        raise NotImplementedError

    @property
    def is_in_use(self) -> bool:
        """It holds something that would be lost with it, such as a selection."""
        return self.isAncestorOf(QApplication.focusWidget() or self.window())


class Transcript(QAbstractScrollArea):
    """The position is a row and an offset into it, so rows above may change without a jump.

    Heights of rows that have not been seen are guesses, which only the scroll bar relies on.
    """

    def __init__(self, make_row: Callable[[int], Row]) -> None:
        """`make_row` makes a child of the viewport, since moving one there would style it again."""
        super().__init__()
        self._make_row = make_row
        self.keys: list[int] = []
        self.rows: dict[int, Row] = {}
        self._heights: list[int] = []
        self._anchor = self._offset = self._position = 0
        self._following = True
        self._shows_part = False
        """The view may be at the end, but is there for a part that new text must not push off."""
        self._arranging = False
        self.setAccessibleName("Conversation")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setAutoFillBackground(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(32)
        self.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        self.jump = IconButton(
            "arrow-down", "Jump to the latest", self.scroll_to_end, look="outlined", size=34
        )
        self.jump.setParent(self)
        self.jump.adjustSize()
        self.jump.hide()
        self._top_edge = frame("edge")
        self._top_edge.setParent(self)

    @property
    def first_in_sight(self) -> int:
        """Its place among the keys."""
        return self._anchor

    def show_rows(self, keys: list[int]) -> None:
        """Rows that stay keep their state, and the view keeps its place among them."""
        shared = min(len(keys), len(self.keys))
        same = next((index for index in range(shared) if keys[index] != self.keys[index]), shared)
        for key in self.rows.keys() - keys[:same]:
            self._drop(key)
        self.keys = keys
        self._heights[same:] = [_GUESSED_HEIGHT] * (len(keys) - same)
        if self._anchor >= same:
            self._anchor, self._offset = max(0, min(same, len(keys) - 1)), 0

    def row(self, key: int) -> Row:
        """Made if need be."""
        if key not in self.rows:
            self.rows[key] = row = self._make_row(key)
            row.ensurePolished()
            row.reshaped.connect(self.hold_still)
            row.opened.connect(self._uncover)
        return self.rows[key]

    def discard_rows(self) -> None:
        for key in list(self.rows):
            self._drop(key)

    def scroll_to_end(self) -> None:
        self._following, self._shows_part = True, False
        self.arrange()

    def scroll_to(self, key: int) -> None:
        self._anchor, self._offset = self.keys.index(key), 0
        self.hold_still()

    def scroll_by_key(self, key: int) -> bool:
        """False if it is not a key that pages, or there is nothing to scroll."""
        bar = self.verticalScrollBar()
        if not self.keys:
            return False
        if key == Qt.Key.Key_Home:
            self.scroll_to(self.keys[0])
        elif key == Qt.Key.Key_End:
            self.scroll_to_end()
        elif key == Qt.Key.Key_PageUp:
            bar.triggerAction(bar.SliderAction.SliderPageStepSub)
        elif key == Qt.Key.Key_PageDown:
            bar.triggerAction(bar.SliderAction.SliderPageStepAdd)
        else:
            return False
        return True

    def hold_still(self) -> None:
        """Arrange the rows without following the end, so that what was clicked stays put."""
        self._following = False
        self.arrange()

    def bring_into_view(self, key: int) -> Row:
        row = self.rows.get(key)
        if row is None or row.isHidden() or not self.viewport().rect().contains(row.geometry()):
            self.scroll_to(key)
        return self.row(key)

    def show_part(self, key: int, area: Callable[[], QRect]) -> None:
        """Scroll to an area of a row unless it is in sight. It is asked for once the row fits."""
        row, index = self.row(key), self.keys.index(key)
        was_in_sight = row.isVisible() and self.viewport().rect().intersects(row.geometry())
        row.fit(self._column_width())
        part, room = area(), self.viewport().height()
        top = row.y() + part.top()
        if not (was_in_sight and 0 <= top <= room - part.height() - _FOCUS_MARGIN):
            self._anchor, self._offset = index, part.top() - room // 3
        self._shows_part = True
        self.hold_still()

    def release_part(self) -> None:
        self._shows_part = False
        self.arrange()

    def arrange(self) -> None:
        if self._arranging:
            return
        self._arranging = True
        try:
            self._place(self._visible_tops() if self.keys else {})
            self._following &= not self._shows_part
        finally:
            self._arranging = False

    def customEvent(self, event: QEvent) -> None:
        if not isinstance(event, Reshaped):
            return
        self.arrange()
        if event.reveal is not None:
            top = event.view.mapTo(self.viewport(), event.reveal.topLeft()).y()
            if not 0 <= top < self.viewport().height() - _FOCUS_MARGIN:
                self._offset += top - 2 * _FOCUS_MARGIN
            self.hold_still()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.arrange()
        self._top_edge.resize(self.width(), 1)
        self.jump.move((self.width() - self.jump.width()) // 2, self.height() - 46)

    def focusNextPrevChild(self, forward: bool) -> bool:
        moved, focused = super().focusNextPrevChild(forward), self.window().focusWidget()
        if focused and self.viewport().isAncestorOf(focused):
            top, room = focused.mapTo(self.viewport(), QPoint()).y(), self.viewport().height()
            if top + focused.height() < _FOCUS_MARGIN or top > room - _FOCUS_MARGIN:
                self._offset += top - room // 2
                self.hold_still()
        return moved

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        """`_on_scrolled` moves the rows."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.scroll_by_key(event.key()):
            super().keyPressEvent(event)

    def _uncover(self, part: QWidget) -> None:
        """Scrolls until its end clears the jump button, but never so far that its start is not."""
        top = part.mapTo(self.viewport(), QPoint()).y()
        hidden = top + part.height() + _BOTTOM_PADDING - self.jump.y()
        self._offset += max(0, min(hidden, top - 2 * _FOCUS_MARGIN))
        self.hold_still()

    def _on_scrolled(self, position: int) -> None:
        distance, self._shows_part = position - self._position, False
        self._following = position >= self.verticalScrollBar().maximum()
        if position and abs(distance) <= 2 * self.viewport().height():
            self._offset += distance
        else:
            tops = [0, *accumulate(self._heights)]
            self._anchor = min(bisect.bisect(tops, position), len(self.keys)) - 1
            self._offset = position - tops[self._anchor]
        self.arrange()

    def _visible_tops(self) -> dict[int, int]:
        """The top edge of each row in sight, by its index."""
        room, count = self.viewport().height() - _BOTTOM_PADDING, len(self.keys)
        measured: set[int] = set()

        def height(index: int) -> int:
            if index not in measured:
                measured.add(index)
                self._heights[index] = self.row(self.keys[index]).fit(self._column_width())
            return self._heights[index]

        while True:
            if self._following:
                self._anchor, self._offset = count - 1, height(count - 1) - room
            while self._offset < 0 and self._anchor > 0:
                self._anchor -= 1
                self._offset += height(self._anchor)
            self._offset = max(0, self._offset)
            while self._anchor < count - 1 and self._offset >= height(self._anchor):
                self._offset -= height(self._anchor)
                self._anchor += 1
            tops: dict[int, int] = {}
            bottom = -self._offset
            for index in range(self._anchor, count):
                if bottom > room + _BOTTOM_PADDING:
                    return tops
                tops[index] = bottom
                bottom += height(index)
            if self._following or bottom > room:
                return tops
            self._following = True

    def _place(self, tops: dict[int, int]) -> None:
        width = self._column_width()
        left = (self.width() - width) // 2
        visible = {self.keys[index]: index for index in tops}
        first = max(0, self._anchor - _ROWS_KEPT_NEARBY)
        nearby = self.keys[first : self._anchor + len(tops) + _ROWS_KEPT_NEARBY]
        for key, row in list(self.rows.items()):
            if key in visible:
                row.setGeometry(left, tops[visible[key]], width, self._heights[visible[key]])
                row.show()
            elif row.is_in_use:
                row.move(left, -row.height())  # Hiding it would take its focus away.
            elif key in nearby:
                row.hide()
            else:
                self._drop(key)
        bar, room = self.verticalScrollBar(), self.viewport().height()
        self._position = sum(self._heights[: self._anchor]) + self._offset
        with QSignalBlocker(bar):
            bar.setRange(0, max(self._position, sum(self._heights) + _BOTTOM_PADDING - room))
            bar.setPageStep(room - bar.singleStep())
            bar.setValue(self._position)
        bar.setEnabled(bar.maximum() > 0)
        self._top_edge.setVisible(self._position > 0)
        self.jump.setVisible(bool(tops) and not self._following)

    def _column_width(self) -> int:
        return max(120, min(COLUMN_WIDTH, self.width() - 2 * SIDE_PADDING))

    def _drop(self, key: int) -> None:
        row = self.rows.pop(key)
        if row.isAncestorOf(QApplication.focusWidget() or self):
            self.setFocus()
        discard(row)
