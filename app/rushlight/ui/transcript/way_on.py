"""Under a reply that is stuck or ended badly: what happened, and the buttons that go on from it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from rushlight.service.ways_on import Outlook, WayOn
from rushlight.ui.controls.widgets import STRETCH, Glyph, button, column, frame, label, row


class WayOnNote(QWidget):
    def __init__(self, outlook: Outlook, take: Callable[[WayOn], object], parent: QWidget) -> None:
        super().__init__(parent)
        self.outlook = outlook
        self._buttons = [
            button(way, partial(take, way), "quiet" if number else "plain")
            for number, way in enumerate(outlook.ways)
        ]
        buttons = row(*self._buttons, STRETCH, spacing=6)
        if outlook.note:
            words = label(outlook.note, wrap=True)
            heading = row(Glyph("info", 18), words, spacing=10)
            heading.setStretchFactor(words, 1)
            buttons.setContentsMargins(28, 0, 0, 0)
            card = frame("notice", column(heading, buttons, spacing=10, margins=(14, 12, 8, 12)))
            self.setLayout(column(card))
        else:
            self.setLayout(buttons)
        self.setAccessibleName(outlook.note)

    def set_busy(self, busy: bool) -> None:
        for each in self._buttons:
            each.setEnabled(not busy)
            each.setToolTip("Wait for the reply, or stop it" if busy else "")

    def fit(self, width: int) -> int:
        return max(self.heightForWidth(width), self.minimumSizeHint().height())
