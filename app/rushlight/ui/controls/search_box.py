"""The field above a list that narrows it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon, QKeyEvent
from PySide6.QtWidgets import QLineEdit

from rushlight.ui.controls.icons import pixmap
from rushlight.ui.controls.theme import LIGHT
from rushlight.ui.controls.widgets import styled


class SearchBox(QLineEdit):
    left_downward = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(placeholderText=name)
        styled(self, "search")
        self.setAccessibleName(name)
        self.setMaxLength(200)
        lens = QIcon(pixmap("search", LIGHT.faint, 16, 2.0))
        self.addAction(lens, QLineEdit.ActionPosition.LeadingPosition).setText("Search")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down:
            self.left_downward.emit()
        elif event.key() == Qt.Key.Key_Escape and self.text():
            self.clear()
        else:
            super().keyPressEvent(event)
