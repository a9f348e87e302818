"""Where a message is written: the text, its switches, the context meter, and Send or Stop."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtGui import (
    QDragEnterEvent,
    QMouseEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QFrame, QWidget

from rushlight.media.attachment import Attachment
from rushlight.ui.attachments.status_chip import ChipStatus
from rushlight.ui.attachments.strip import Strip
from rushlight.ui.chat.context_meter import ContextMeter
from rushlight.ui.chat.draft import holds_files
from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.controls.theme import font
from rushlight.ui.controls.widgets import STRETCH, ElidedLabel, IconButton, column, row, styled
from rushlight.ui.speech.microphone import Microphone

_LEFT, _RIGHT = 14, 10
_ROOMY_EMS, _LISTENING_EMS = 47, 7


class Composer(QFrame):
    send_requested = Signal()
    stop_requested = Signal()

    def __init__(
        self, strip: Strip, microphone: Microphone, take: Callable[[QMimeData], bool]
    ) -> None:
        """`take` is offered whatever is pasted, and says whether it has attached it."""
        super().__init__()
        styled(self, "composer")
        self._stops = self._has_attachments = False
        self.strip, self.microphone = strip, microphone
        self.input = _MessageInput(take)
        self.attach = IconButton("add", "Attach files", look="outlined", size=30)
        self.folders = IconButton("folder", "Folders and collections", look="outlined", size=30)
        self.think = _Pill("think", "Think")
        self.tools = _Pill("tool", "Tools")
        self.format = _Pill("format", "Format")
        self.phone = _Pill("phone", "Match phone")
        self.hint = ElidedLabel("small", "muted")
        self.meter = ContextMeter()
        self.button = IconButton("arrow-up", "Send", self._on_button, look="primary", size=34)
        self._switches = QWidget()
        self._switches.setLayout(row(self.think, self.tools, self.format, self.phone, spacing=6))
        left = self.attach, self.folders, self._switches, self.hint
        controls = row(*left, STRETCH, self.meter, microphone, self.button, spacing=6)
        text = row(self.input, margins=(2, 0, 6, 0))
        self.setLayout(column(strip, text, controls, margins=(_LEFT, 14, _RIGHT, 10)))
        self.setMinimumWidth(1)  # In a narrow window the controls drop their captions.
        self.setFocusProxy(self.input)
        self.input.submitted.connect(self.send_requested)
        self.input.textChanged.connect(self.update_button)
        microphone.changed.connect(self._arrange)
        self.show_attachments((), (), coming=False)

    def set_stops(self, stops: bool) -> None:
        """While this chat's reply is being written, the button stops it."""
        self._stops = stops
        self.update_button()

    def show_attachments(
        self, items: Sequence[Attachment], statuses: Sequence[ChipStatus], *, coming: bool
    ) -> None:
        """`coming` says that something is being read or transcribed."""
        self._has_attachments = bool(items) or coming
        self.strip.show_items(items)
        self.strip.show_statuses(statuses)
        self.strip.fit(self.width() - _LEFT - _RIGHT)
        self.strip.setVisible(bool(items or statuses))
        self.update_button()

    def update_button(self) -> None:
        self.button.change(*(("stop", "Stop") if self._stops else ("arrow-up", "Send")))
        has_message = self._has_attachments or not self.input.document().isEmpty()
        self.button.setEnabled(self._stops or has_message or self.microphone.is_active)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.input.setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.strip.fit(self.width() - _LEFT - _RIGHT)
        self._arrange()

    def _arrange(self) -> None:
        ems, listening = self.width() / font().pixelSize(), self.microphone.is_active
        narrow = ems < _ROOMY_EMS + _LISTENING_EMS * listening
        for control in (self.think, self.tools, self.format, self.phone, self.meter):
            control.set_narrow(narrow)
        self._switches.setVisible(not listening or ems >= _ROOMY_EMS - _LISTENING_EMS / 2)
        self.update_button()

    def _on_button(self) -> None:
        (self.stop_requested if self._stops else self.send_requested).emit()
        self.input.setFocus()


class _MessageInput(TextInput):
    def __init__(self, take: Callable[[QMimeData], bool]) -> None:
        super().__init__("Message")
        self._take = take

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return holds_files(source) or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self._take(source):
            super().insertFromMimeData(source)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if holds_files(event.mimeData()):
            event.ignore()  # The page takes files, wherever on it they land.
        else:
            super().dragEnterEvent(event)


class _Pill(IconButton):
    """Shows whether a setting is in force. The page decides what a click does."""

    def __init__(self, icon: str, name: str) -> None:
        super().__init__(icon, name, look="outlined", size=30, caption=name)
        self._icon_name, self._name, self._words, self._narrow = icon, name, name, False
        self.setCheckable(True)

    def show_state(self, in_force: str, *, shown: bool) -> None:
        """`in_force` names what is switched on, if anything is."""
        self._words = in_force or self._name
        self.setChecked(bool(in_force))
        self.setVisible(shown)
        self.set_narrow(self._narrow)

    def set_narrow(self, narrow: bool) -> None:
        self._narrow = narrow
        self.change(self._icon_name, self._name, "" if narrow else self._words)

    def nextCheckState(self) -> None:
        pass
