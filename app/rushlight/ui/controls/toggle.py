"""An on and off switch, for a choice that takes effect at once."""

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QCheckBox

from rushlight.ui.controls.theme import colors

_SIZE = QSize(42, 26)


class Toggle(QCheckBox):
    """To a screen reader it is a check box."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedSize(_SIZE)

    def hitButton(self, point: QPoint) -> bool:
        return self.rect().contains(point)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, track = colors(), QRectF(self.rect()).adjusted(3, 3, -3, -3)
        side = track.height()
        knob = QRectF(
            track.right() - side if self.isChecked() else track.x(), track.y(), side, side
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.4)
            if self.hasFocus():
                painter.setPen(QPen(QColor(theme.accent), 1))
                ring = track.adjusted(-2.5, -2.5, 2.5, 2.5)
                painter.drawRoundedRect(ring, ring.height() / 2, ring.height() / 2)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.accent if self.isChecked() else theme.faint))
            painter.drawRoundedRect(track, side / 2, side / 2)
            painter.setBrush(QColor(theme.raised))
            painter.drawEllipse(knob.adjusted(2.5, 2.5, -2.5, -2.5))
