"""Where a message is written: the text, its switches, the context meter, and Send or Stop."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QLabel

from rushlight.ui.text_input import TextInput
from rushlight.ui.theme import colors, font
from rushlight.ui.widgets import STRETCH, ElidedLabel, IconButton, column, row, styled

_RING = 14


class Composer(QFrame):
    send_requested = Signal()
    stop_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        styled(self, "composer")
        self._stops = False
        self.input = TextInput("Message")
        self.think = IconButton("think", "Think", look="outlined", size=30, caption="Think")
        self.think.setCheckable(True)
        self.tools = _Pill("tool", "Tools")
        self.format = _Pill("format", "Format")
        self.hint = ElidedLabel("small", "muted")
        self.meter = ContextMeter()
        self.button = IconButton("arrow-up", "Send", self._on_button, look="primary", size=34)
        controls = row(
            self.think,
            self.tools,
            self.format,
            self.hint,
            STRETCH,
            self.meter,
            4,
            self.button,
            spacing=6,
        )
        self.setLayout(
            column(row(self.input, margins=(2, 0, 6, 0)), controls, margins=(14, 14, 10, 10))
        )
        self.setFocusProxy(self.input)
        self.input.submitted.connect(self.send_requested)
        self.input.textChanged.connect(self.update_button)
        self.update_button()

    def set_stops(self, stops: bool) -> None:
        """While this chat's reply is being written, the button stops it."""
        self._stops = stops
        self.update_button()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.input.setFocus()

    def update_button(self) -> None:
        self.button.change(*(("stop", "Stop") if self._stops else ("arrow-up", "Send")))
        self.button.setEnabled(self._stops or not self.input.document().isEmpty())

    def _on_button(self) -> None:
        (self.stop_requested if self._stops else self.send_requested).emit()
        self.input.setFocus()


class _Pill(IconButton):
    """Shows whether a group of settings is in force. A click opens them, and switches nothing."""

    def __init__(self, icon: str, name: str) -> None:
        super().__init__(icon, name, look="outlined", size=30, caption=name)
        self._icon_name, self._name = icon, name
        self.setCheckable(True)

    def show_state(self, in_force: str, *, plain: bool) -> None:
        self.change(self._icon_name, self._name, in_force or self._name)
        self.setChecked(bool(in_force))
        self.setVisible(bool(in_force) or not plain)
        self.setEnabled(not plain)

    def nextCheckState(self) -> None:
        pass


class ContextMeter(QLabel):
    """How much of the model's context the chat takes: a ring and the two numbers."""

    def __init__(self) -> None:
        super().__init__()
        self._used = self._total = 0
        self.setFont(font("small"))
        self.setToolTip("Tokens of the model's context in use")

    def set_use(self, used: int, total: int) -> None:
        used = min(used, total)
        if (used, total) != (self._used, self._total):
            self._used, self._total = used, total
            self.setText(f"{used:,} / {total:,}")
            self.setAccessibleName(f"Context: {used:,} of {total:,} tokens")
        self.setVisible(total > 0)

    def sizeHint(self) -> QSize:
        widest = self.fontMetrics().horizontalAdvance(f"{self._total:,} / {self._total:,}")
        return QSize(widest + _RING + 16, 24)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, share = colors(), self._used / (self._total or 1)
        ring = QRectF(self.width() - _RING - 2, (self.height() - _RING) / 2, _RING, _RING)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.muted))
            flags = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(self.rect().adjusted(0, 0, -_RING - 10, 0), flags, self.text())
            painter.setPen(QPen(QColor(theme.border), 2.2))
            painter.drawEllipse(ring)
            painter.setPen(QPen(QColor(theme.danger if share > 0.9 else theme.accent), 2.2))
            painter.drawArc(ring, 90 * 16, round(-share * 360 * 16))
