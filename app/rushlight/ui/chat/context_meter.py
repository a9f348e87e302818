"""How much of the model's context the chat and its draft take: a ring and the two numbers."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QLabel

from rushlight.service.context_use import ContextUse
from rushlight.ui.controls.theme import colors, font

_RING = 14


class ContextMeter(QLabel):
    def __init__(self) -> None:
        super().__init__()
        self._use = ContextUse()
        self.setFont(font("small"))
        self._narrow = False

    def set_use(self, use: ContextUse) -> None:
        if use != self._use:
            self._use, used = use, min(use.tokens, use.context)
            self.setText(f"{used:,} / {use.context:,}")
            rest = ", with the oldest messages left out" if use.left_out else ""
            self.setAccessibleName(f"Context: {used:,} of {use.context:,} tokens{rest}")
            self.setToolTip(self.accessibleName())
            self.update()
        self.setVisible(use.context > 0)

    def set_narrow(self, narrow: bool) -> None:
        self._narrow = narrow
        self.updateGeometry()

    def minimumSizeHint(self) -> QSize:
        return QSize(_RING + 4, 24)

    def sizeHint(self) -> QSize:
        if self._narrow:
            return self.minimumSizeHint()
        total = self._use.context
        widest = self.fontMetrics().horizontalAdvance(f"{total:,} / {total:,}")
        return QSize(widest + _RING + 16, 24)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, share = colors(), min(self._use.tokens / (self._use.context or 1), 1)
        ring = QRectF(self.width() - _RING - 2, (self.height() - _RING) / 2, _RING, _RING)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.muted))
            flags = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            words = self.rect().adjusted(0, 0, -_RING - 10, 0)
            if self.fontMetrics().horizontalAdvance(self.text()) <= words.width():
                painter.drawText(words, flags, self.text())
            painter.setPen(QPen(QColor(theme.border), 2.2))
            painter.drawEllipse(ring)
            is_full = share > 0.9 or self._use.left_out
            painter.setPen(QPen(QColor(theme.danger if is_full else theme.accent), 2.2))
            painter.drawArc(ring, 90 * 16, round(-share * 360 * 16))
