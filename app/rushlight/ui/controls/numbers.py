"""Numbers as people type them, and the box that they are typed into."""

import re
import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit

from rushlight.ui.controls.theme import colors, font

_SIGNS = str.maketrans("−–٫", "--.")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*")
_PADDING = 10


def read_number(text: str) -> float:
    """With a decimal point or a decimal comma. Raises `ValueError`."""
    return float(_normalized(text).replace(",", "."))


def read_whole_number(text: str) -> int:
    """Here a mark before three digits sets off thousands: 4,096 and 4.096 are both 4096."""
    text = _normalized(text)
    if grouped := _GROUPED.fullmatch(text):
        return int(text.replace(grouped[1], ""))
    return int(re.sub(r"[.,]0{0,2}$", "", text))


def number_text(value: float | None) -> str:
    return "" if value is None else str(value).removesuffix(".0")


def _normalized(text: str) -> str:
    """Also full-width digits, and the spaces and minus signs of typeset text."""
    return unicodedata.normalize("NFKC", text).translate(_SIGNS).strip()


class NumberBox(QLineEdit):
    """Its unit stands after the number, and is no part of the text."""

    def __init__(self, name: str, unit: str = "", unset: str = "", width: int = 112) -> None:
        super().__init__(placeholderText=unset, maxLength=40)
        self.unit = unit
        self.setAccessibleName(f"{name}, in {unit}" if unit else name)
        self.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setFixedWidth(width)
        self.textChanged.connect(self._make_room)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.unit and self.text():
            with QPainter(self) as painter:
                painter.setFont(font("small"))
                painter.setPen(QColor(colors().muted))
                painter.drawText(
                    self.rect().adjusted(0, 1, -_PADDING, 0), self.alignment(), self.unit
                )

    def _make_room(self, text: str) -> None:
        room = self.fontMetrics().horizontalAdvance(self.unit) + 1 if text and self.unit else 0
        self.setTextMargins(0, 0, room, 0)
