"""The bar above the transcript that finds words in the open chat."""

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAccessible, QAccessibleEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QWidget

from rushlight.history.matching import phrase_pattern, search_pattern
from rushlight.ui.controls.search_box import SearchBox
from rushlight.ui.controls.widgets import IconButton, label, restyle, row
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.conversation import Conversation
from rushlight.ui.transcript.finding import Finder
from rushlight.ui.transcript.view import COLUMN_WIDTH, SIDE_PADDING
from rushlight.ui.workspace import Workspace


class FindBar(QWidget):
    closed = Signal()
    """While it had the focus."""

    def __init__(self, workspace: Workspace, conversation: Conversation) -> None:
        super().__init__()
        self._conversation = conversation
        self._chat_id = 0
        self._shows_search = False
        self.finder = Finder(workspace, conversation)
        self.box = SearchBox("Find in this chat")
        self.count = label("", "small", "muted")
        self.count.setAlignment(Qt.AlignmentFlag.AlignCenter)
        # Wide enough that the box does not change its width at each key.
        self.count.setMinimumWidth(self.count.fontMetrics().horizontalAdvance("000 of 0000") + 16)
        self._steps = (
            IconButton("arrow-up", "Previous match", lambda: self.step(-1)),
            IconButton("arrow-down", "Next match", lambda: self.step(1)),
        )
        close = IconButton("close", "Close Find", self.dismiss)
        line = QWidget()
        line.setLayout(row(self.box, self.count, *self._steps, close, spacing=2))
        line.setMaximumWidth(COLUMN_WIDTH)
        self.setLayout(row(line, margins=(SIDE_PADDING, 2, SIDE_PADDING, 8)))
        self.setFocusProxy(self.box)
        self.box.textChanged.connect(self._find_phrase)
        self.box.installEventFilter(self)
        self.finder.changed.connect(self._show_count)
        conversation.changed.connect(self._on_branch_read)
        self.hide()

    def open(self) -> None:
        """With the words that are selected in the transcript, or else the last that were sought."""
        focused = QApplication.focusWidget()
        selected = ""
        if isinstance(focused, TextView):
            selected = " ".join(focused.createMimeDataFromSelection().text().split())
        is_fit = 0 < len(selected) <= self.box.maxLength()
        if is_fit or self.isHidden():
            self._show(selected if is_fit else self.box.text())
            self._find_phrase()
        self.box.setFocus()
        self.box.selectAll()

    def show_search(self, query: str, message_id: int | None) -> None:
        """Mark what the search of all chats found here. Without a message, it found the title."""
        if message_id and (pattern := search_pattern(query)):
            self._show(query.strip())
            self._shows_search = True
            self.finder.find(pattern, message_id)

    def end_search(self) -> None:
        if self._shows_search:
            self.dismiss()

    def step(self, step: int) -> None:
        if not self._conversation.view.isVisible():
            return
        if self.isHidden():
            self.open()
        else:
            self.finder.step(step)

    def dismiss(self) -> None:
        if not self.isHidden():
            if self.isAncestorOf(self.window().focusWidget() or self.window()):
                self.closed.emit()
            self._shows_search = False
            self.hide()
            self.finder.end()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return self._takes_key(event)

    def event(self, event: QEvent) -> bool:
        return self._takes_key(event) or super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.setFocus()

    def _takes_key(self, event: QEvent) -> bool:
        """Here Esc closes the bar, and is not the window's Stop."""
        keys = Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter
        if not (isinstance(event, QKeyEvent) and event.key() in keys):
            return False
        if event.type() == QEvent.Type.KeyPress:
            if event.key() == Qt.Key.Key_Escape:
                self.dismiss()
            else:
                self.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        event.accept()
        return True

    def _show(self, text: str) -> None:
        self._chat_id = self._conversation.chat_id
        with QSignalBlocker(self.box):
            self.box.setText(text)
        self.show()
        if (page := self.parentWidget()) and (layout := page.layout()):
            layout.activate()  # A match is scrolled to in the room that the bar has left.

    def _find_phrase(self) -> None:
        self._shows_search = False
        self.finder.find(phrase_pattern(self.box.text()))

    def _on_branch_read(self) -> None:
        if self._conversation.chat_id != self._chat_id or not self._conversation.view.keys:
            self.dismiss()

    def _show_count(self) -> None:
        finder, before = self.finder, self.count.text()
        total, position = finder.total, finder.position
        is_fruitless = bool(finder.pattern) and not (total or finder.is_counting)
        if is_fruitless and self._shows_search:  # It found the words in an attachment.
            self.dismiss()
            return
        if not total:
            text = "No matches" if is_fruitless else "…" if finder.pattern else ""
        elif position is None:
            text = f"{total:,} found"
        else:
            text = f"{position + 1:,} of {total:,}"
        self.count.setText(text)
        restyle(self.count, "tone", "danger" if is_fruitless else "muted")
        for each in self._steps:
            each.setEnabled(total > 0)
        if text != before and not finder.is_counting:
            QAccessible.updateAccessibility(QAccessibleEvent(self.count, QAccessible.Event.Alert))
