"""One line of text, with the matches of a search highlighted."""

import re

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QTextCharFormat, QTextLayout, QTextOption

from rushlight.ui.controls.theme import TextSize, colors, font


def draw_marked(
    painter: QPainter,
    area: QRect,
    text: str,
    size: TextSize,
    color: str,
    pattern: re.Pattern[str] | None,
    *,
    strong: bool = False,
    current: int | None = None,
) -> None:
    """Cut with an ellipsis if it does not fit. The `current`-th match stands out from the rest."""
    theme, line = colors(), " ".join(text.split())
    painter.setFont(font(size, strong=strong))
    painter.setPen(QColor(color))
    shown = painter.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, area.width())
    marks = []
    for number, match in enumerate(pattern.finditer(line) if pattern else ()):
        look, mark = QTextCharFormat(), QTextLayout.FormatRange()
        look.setBackground(QColor(theme.accent if number == current else theme.doubt_1))
        look.setForeground(QColor(theme.on_accent if number == current else theme.ink))
        mark.start = _utf16_length(shown[: match.start()])
        mark.length, mark.format = _utf16_length(shown[match.start() : match.end()]), look
        marks.append(mark)
    layout, option = QTextLayout(shown, painter.font()), QTextOption()
    option.setWrapMode(QTextOption.WrapMode.NoWrap)
    layout.setTextOption(option)
    layout.setFormats(marks)
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    height = layout.lineAt(0).height()
    layout.draw(painter, QPointF(area.left(), round(area.top() + (area.height() - height) / 2)))


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
