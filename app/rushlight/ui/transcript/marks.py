"""The matches of Find, as a row highlights them."""

import re
from typing import NamedTuple

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter, QPaintEvent

from rushlight.ui.controls.marked_text import draw_marked
from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import ElidedLabel
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.places import Place


class FindHit(NamedTuple):
    message_id: int
    place: Place
    number: int
    """Among the matches in that text."""


class MarkedTitle(ElidedLabel):
    """A line that takes highlights as a `TextView` does."""

    def __init__(self) -> None:
        super().__init__(strong=True)
        self._pattern: re.Pattern[str] | None = None
        self._current: int | None = None

    def highlight(self, pattern: re.Pattern[str] | None, current: int | None = None) -> None:
        self._pattern, self._current = pattern, current
        self.update()

    def hit_rect(self, index: int) -> QRect:
        return self.rect()

    def paintEvent(self, event: QPaintEvent) -> None:
        area, ink, current = self.rect(), colors().ink, self._current
        with QPainter(self) as painter:
            draw_marked(
                painter,
                area,
                self.text(),
                "normal",
                ink,
                self._pattern,
                strong=True,
                current=current,
            )


Markable = TextView | MarkedTitle
