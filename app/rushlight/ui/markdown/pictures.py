"""What is drawn in a line of text: formulas, and the boxes of tasks.

The document holds a blank image where each goes. Qt cannot hang an image from a given baseline,
so the view draws them itself, on the baseline that the line turned out to have.
"""

import math
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap, QPixmapCache
from PySide6.QtSvg import QSvgRenderer

from rushlight.ui.controls.theme import Colors
from rushlight.ui.markdown.formulas.outline import EM, INK, Outline


@dataclass(frozen=True)
class Gap:
    """Room for a formula that is being set."""

    widths: tuple[int, ...]
    ascent: int = 1
    descent: int = 0


class FormulaPicture:
    """It is in pieces, between which a line may break."""

    def __init__(self, outline: Outline, em: float, color: str) -> None:
        self._outline, self._scale, self._color = outline, em / EM, color
        left, *breaks, right = outline.edges
        self._starts = [0, *(round((x - left) * self._scale) for x in breaks)]
        self._width = math.ceil((right - left) * self._scale)
        ends = *self._starts[1:], self._width
        self.widths = tuple(end - start for start, end in zip(self._starts, ends, strict=True))
        self.ascent = math.ceil(outline.ascent * self._scale)
        self.descent = math.ceil(outline.descent * self._scale)

    def is_drawn(self, ratio: float) -> bool:
        return QPixmapCache.find(self._key(ratio), QPixmap())

    def paint(self, painter: QPainter, piece: int, origin: QPointF, ratio: float) -> None:
        top = round(origin.y()) - self.ascent
        painter.save()
        painter.setClipRect(QRectF(origin.x(), top, self.widths[piece], self.ascent + self.descent))
        painter.drawPixmap(QPointF(origin.x() - self._starts[piece], top), self._pixmap(ratio))
        painter.restore()

    def _key(self, ratio: float) -> str:
        return f"formula {hash(self._outline)} {self._scale} {self._color} {ratio}"

    def _pixmap(self, ratio: float) -> QPixmap:
        pixmap = QPixmap()
        if QPixmapCache.find(self._key(ratio), pixmap):
            return pixmap
        width, height = self._width, self.ascent + self.descent
        box = self._outline.edges[0] * self._scale, -self.ascent, width, height
        view_box = " ".join(str(length / self._scale) for length in box)
        shapes = self._outline.shapes.replace(INK, self._color)
        svg = f'<svg viewBox="{view_box}"><g fill="{self._color}">{shapes}</g></svg>'
        pixmap = QPixmap(math.ceil(width * ratio), math.ceil(height * ratio))
        pixmap.setDevicePixelRatio(ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            QSvgRenderer(svg.encode()).render(painter, QRectF(0, 0, width, height))
        QPixmapCache.insert(self._key(ratio), pixmap)
        return pixmap


class TaskBox:
    def __init__(self, em: float, colors: Colors, *, done: bool) -> None:
        self._side, self._colors, self._done = round(em * 0.94), colors, done
        self.widths, self.ascent, self.descent = (self._side + 1,), 1, 0

    def paint(self, painter: QPainter, origin: QPointF) -> None:
        side, colors = self._side, self._colors
        corner = QPointF(round(origin.x()), round(origin.y() - 0.88 * side))
        painter.setPen(QColor(colors.accent if self._done else colors.faint))
        painter.setBrush(QColor(colors.accent) if self._done else Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(QRectF(0.5, 0.5, side - 1, side - 1).translated(corner), 3, 3)
        if self._done:
            pen = QPen(QColor(colors.on_accent), side / 8)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            painter.setPen(pen)
            tick = (0.27, 0.53), (0.44, 0.69), (0.74, 0.33)
            painter.drawPolyline([corner + QPointF(x, y) * side for x, y in tick])


Picture = Gap | FormulaPicture | TaskBox
