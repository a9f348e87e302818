"""Messages for the user, shown in place and never in a dialog."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleEvent
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from rushlight.engine.task import Task
from rushlight.errors import RushlightError
from rushlight.ui.controls.progress import ProgressBar
from rushlight.ui.controls.widgets import (
    Glyph,
    IconButton,
    button,
    column,
    discard,
    frame,
    label,
    row,
)

Topic = Literal[
    "history",
    "saving",
    "model",
    "action",
    "original model",
    "permission",
    "context",
    "outbox",
    "mcp",
    "attachment",
    "server",
    "exchange",
    "preferences",
    Task,
]
Remedy = tuple[str, Callable[[], object]]


class Notices(QWidget):
    """At most one notice for each topic, so that it can be cleared by its topic."""

    posted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._shown: dict[Topic, QWidget] = {}
        self._progress: dict[Topic, tuple[ProgressBar, QLabel]] = {}
        self._stack = column(margins=(0, 0, 0, 8))
        self.setLayout(self._stack)
        self.hide()

    def text(self, topic: Topic) -> str:
        return self._shown[topic].accessibleName() if topic in self._shown else ""

    def post(
        self,
        topic: Topic,
        text: str,
        remedy: Remedy | None = None,
        *,
        error: bool = True,
        seconds: int | None = None,
    ) -> None:
        if remedy is None and seconds is None and self.text(topic) == text:
            return
        self.clear(topic)
        words = label(text, wrap=True)
        words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        words.setMinimumWidth(120)
        icon = Glyph("alert", 18, "danger") if error else Glyph("info", 18)
        body = column(words, spacing=4)
        line = row(icon, body, spacing=10, margins=(14, 8, 8, 8))
        line.setStretchFactor(body, 1)
        if remedy:
            line.addWidget(button(*remedy))
        line.addWidget(IconButton("close", "Dismiss", lambda: self.clear(topic)))
        self._shown[topic] = notice = frame("danger" if error else "notice", line)
        notice.setAccessibleName(text)
        self._stack.addWidget(notice)
        self.show()
        self.posted.emit(topic)
        QAccessible.updateAccessibility(QAccessibleEvent(notice, QAccessible.Event.Alert))
        if seconds:
            expiry = QTimer(notice, singleShot=True)
            expiry.timeout.connect(lambda: self.clear(topic))
            expiry.start(seconds * 1000)

    def show_progress(self, topic: Topic, detail: str, done: int, total: int) -> None:
        """Under the notice's words, unless it has been dismissed."""
        if (notice := self._shown.get(topic)) is None:
            return
        if topic not in self._progress:
            self._progress[topic] = parts = (
                ProgressBar(self.text(topic)),
                label("", "small", "muted", wrap=True),
            )
            for part in parts:
                notice.findChildren(QVBoxLayout)[0].addWidget(part)
        bar, words = self._progress[topic]
        bar.show_share(done, total)
        words.setText(detail)

    def clear(self, *topics: Topic) -> None:
        for topic in topics:
            self._progress.pop(topic, None)
            if notice := self._shown.pop(topic, None):
                discard(notice)
        self.setVisible(bool(self._shown))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Catch a `RushlightError` from the block, and show it as a notice."""
        try:
            yield
        except RushlightError as error:
            self.post("action", str(error))
