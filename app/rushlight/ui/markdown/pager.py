"""The line that says why a text is plain, and turns its pages."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QWidget

from rushlight.ui.controls.widgets import ElidedLabel, IconButton, label

PAGER_HEIGHT, NARROWEST_PAGER = 36, 220

_PAST_LIMIT = "Shown as plain text: too long or intricate to format"


class Pager(QWidget):
    turned = Signal(int)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._page = 0
        self._note = ElidedLabel(size="small", tone="muted")
        self._place = label("", "small", "muted")
        self._back = IconButton("chevron-left", "Previous part", lambda: self._turn(-1))
        self._forward = IconButton("chevron-right", "Next part", lambda: self._turn(1))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(4)
        row.addWidget(self._note, 1)
        for part in (self._back, self._place, self._forward):
            row.addWidget(part)

    def show_page(self, page: int, count: int, *, past_limit: bool) -> None:
        self._page = page
        self._note.setText(_PAST_LIMIT if past_limit else "")
        self._place.setText(f"Part {page + 1:,} of {count:,}")
        self._back.setEnabled(page > 0)
        self._forward.setEnabled(page < count - 1)
        for part in (self._back, self._place, self._forward):
            part.setVisible(count > 1)

    def _turn(self, step: int) -> None:
        self.turned.emit(self._page + step)
