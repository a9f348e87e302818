"""Draws the variants' quality against their speed."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from rushlight.lab.evaluation.plot import Plot, label_heights
from rushlight.ui.controls.theme import colors, font
from rushlight.ui.lab.parts import fill_the_room

_Align = Qt.AlignmentFlag
_DOT, _GAP, _LEAST_LINES = 6, 8, 11


class QualityPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plot: Plot | None = None
        self._chosen = ""
        self.setAccessibleName("Quality against speed. The table has the figures.")
        self.setFont(font("small"))
        fill_the_room(self)
        self.setMinimumHeight(_LEAST_LINES * self.fontMetrics().height())

    def show_plot(self, plot: Plot | None, chosen: str) -> None:
        self.plot, self._chosen = plot, chosen
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (plot := self.plot):
            return
        metrics = self.fontMetrics()
        line = metrics.height()
        margin = max(metrics.horizontalAdvance(text) for _, text in plot.quality.ticks) + _GAP
        area = QRectF(self.rect()).adjusted(margin, 2.5 * line, -2 * _GAP, -2.5 * line)
        with QPainter(self) as painter:
            self._draw_axes(painter, plot, area, line)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_points(painter, plot, area, line)

    def _draw_axes(self, painter: QPainter, plot: Plot, area: QRectF, line: int) -> None:
        def rule(share: float, pen: QPen) -> float:
            y = area.top() + share * area.height()
            painter.setPen(pen)
            painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
            painter.setPen(QColor(colors().muted))
            return y

        for share, text in plot.quality.ticks:
            y = rule(share, QPen(QColor(colors().border)))
            painter.drawText(
                QRectF(0, y - line / 2, area.left() - _GAP, line), _Align.AlignRight, text
            )
        if plot.limit is not None:
            y = rule(plot.limit, QPen(QColor(colors().danger), 1, Qt.PenStyle.DashLine))
            painter.drawText(QRectF(0, y - line, area.right(), line), _Align.AlignRight, "limit")
        for share, text in plot.speed.ticks:
            box = QRectF(
                area.left() + (share - 0.5) * area.width(), area.bottom(), area.width(), line
            )
            painter.drawText(box.translated(0, _GAP / 2), _Align.AlignHCenter, text)
        title = f"{plot.quality.title}. Up and to the right is better."
        title = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, self.width())
        painter.drawText(self.rect(), _Align.AlignTop, title)
        painter.drawText(self.rect(), _Align.AlignBottom | _Align.AlignHCenter, plot.speed.title)

    def _draw_points(self, painter: QPainter, plot: Plot, area: QRectF, line: int) -> None:
        heights = label_heights(plot, line / area.height())
        for point, height in zip(plot.points, heights, strict=True):
            x = area.left() + point.across * area.width()
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(
                QColor(colors().accent if point.name == self._chosen else colors().muted)
            )
            painter.drawEllipse(QPointF(x, area.top() + point.down * area.height()), _DOT, _DOT)
            on_left, top = point.across > 0.5, area.top() + height * area.height() - line
            left, right = (area.left(), x - _GAP) if on_left else (x + _GAP, area.right())
            room = int(right - left)
            name = self.fontMetrics().elidedText(point.name, Qt.TextElideMode.ElideLeft, room)
            painter.setPen(QColor(colors().ink))
            side = _Align.AlignRight if on_left else _Align.AlignLeft
            painter.drawText(QRectF(left, top, room, line), side, name)
