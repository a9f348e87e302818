"""The list of chats, with search above it and the way to the other pages below."""

from datetime import date

from PySide6.QtCore import QModelIndex, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QListView

from rushlight.ui.controls.search_box import SearchBox
from rushlight.ui.controls.widgets import STRETCH, Glyph, IconButton, column, label, row, styled
from rushlight.ui.sidebar.chat_list import MENU_WIDTH, ChatDelegate, ChatListModel, under_headings
from rushlight.ui.workspace import Workspace

WIDTH = 256

_SEARCH_DELAY_MS = 120


class ChatListView(QListView):
    chosen = Signal(int, object)
    """A chat, and the message that a search found in it or None."""
    menu_requested = Signal(int, QPoint)
    delete_requested = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        styled(self, "bare")
        self.chats = ChatListModel(self)
        self.setModel(self.chats)
        self.setItemDelegate(ChatDelegate(self.chats))
        self.setAccessibleName("Chats")
        self.setUniformItemSizes(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)

    def choose(self, index: QModelIndex) -> None:
        if hit := self.chats.hit(index):
            self.chosen.emit(hit.chat.id, hit.message_id)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        point = event.position().toPoint()
        hit = self.chats.hit(self.indexAt(point))
        if hit and event.button() == Qt.MouseButton.LeftButton:
            if point.x() >= self.viewport().width() - MENU_WIDTH:
                self.menu_requested.emit(hit.chat.id, event.globalPosition().toPoint())
            else:
                self.choose(self.indexAt(point))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if hit := self.chats.hit(self.indexAt(event.pos()) if by_mouse else self.currentIndex()):
            self.menu_requested.emit(hit.chat.id, event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        hit = self.chats.hit(self.currentIndex()) if self.hasFocus() else None
        if hit and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.choose(self.currentIndex())
        elif hit and event.key() == Qt.Key.Key_Delete:
            self.delete_requested.emit(hit.chat.id)
        else:
            super().keyPressEvent(event)


class Sidebar(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "sidebar")
        self._store, self._notices = workspace.store, workspace.notices
        self._turns = workspace.turns
        self.new_chat = IconButton("new-chat", "New chat", size=34)
        self.search = SearchBox("Search chats")
        self.list = ChatListView()
        self.empty = label("", "small", "muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.empty.setContentsMargins(12, 24, 12, 0)
        self.models = _place("models", "Models")
        self.collections = _place("collection", "Collections")
        self.mcp, self.server = _place("plug", "MCP servers"), _place("server", "API server")
        self.lab = _place("lab", "Lab")
        self.preferences = _place("gear", "Preferences")
        self.preferences.setCheckable(False)
        pages = self.models, self.collections, self.mcp, self.server, self.lab
        places = column(*pages, self.preferences, spacing=2)
        name = label("Rushlight", "reading", strong=True)
        brand = row(4, Glyph("flame", 22, "accent"), name, STRETCH, self.new_chat, spacing=4)
        self.setLayout(
            column(brand, self.search, self.empty, self.list, places, margins=(10, 9, 10, 12))
        )
        self.setFixedWidth(WIDTH)
        self._typing = QTimer(self, singleShot=True, interval=_SEARCH_DELAY_MS)
        self._typing.timeout.connect(self.refresh)
        self.search.textChanged.connect(lambda: self._typing.start())
        self.search.returnPressed.connect(self._open_first)
        self.search.left_downward.connect(self._enter_list)
        self._turns.started.connect(self.refresh)
        self._turns.ended.connect(self.refresh)

    def set_open(self, chat_id: int) -> None:
        self.list.chats.open_id = chat_id
        self.list.setCurrentIndex(self.list.chats.index_of(chat_id))
        self.list.viewport().update()

    def refresh(self) -> None:
        chats, query, turn = self.list.chats, self.search.text().strip(), self._turns.current
        chats.busy_id = turn.chat_id if turn else None
        self.list.viewport().update()
        if self.list.state() == QListView.State.EditingState:
            self._typing.start()  # A reset would throw away the name that is being typed.
            return
        with self._notices.reporting():
            store = self._store
            items = store.search(query) if query else under_headings(store.chats(), date.today())
            if items != chats.items:
                current = chats.hit(self.list.currentIndex())
                chats.searching = bool(query)
                chats.set_items(items)
                self.list.setAutoScroll(False)
                self.list.setCurrentIndex(
                    chats.index_of(current.chat.id if current else chats.open_id)
                )
                self.list.setAutoScroll(True)
        self.empty.setText("No chat has these words." if query else "Your chats will be kept here.")
        self.empty.setVisible(not chats.items)

    def begin_rename(self, chat_id: int) -> None:
        if not self.list.chats.index_of(chat_id).isValid():
            self.search.clear()
            self.refresh()
        if (index := self.list.chats.index_of(chat_id)).isValid():
            self.list.setCurrentIndex(index)
            self.list.edit(index)

    def neighbour(self, chat_id: int, step: int) -> int | None:
        chats = self.list.chats
        hits = (chats.hit(chats.index(number)) for number in range(len(chats.items)))
        ids = [hit.chat.id for hit in hits if hit]
        place = ids.index(chat_id) + step if chat_id in ids else 0
        return ids[place] if 0 <= place < len(ids) else None

    def _open_first(self) -> None:
        self.refresh()
        self.list.choose(self.list.chats.index(0))

    def _enter_list(self) -> None:
        self.refresh()
        if first := self.neighbour(0, 0):
            self.list.setCurrentIndex(self.list.chats.index_of(first))
            self.list.setFocus()


def _place(icon: str, name: str) -> IconButton:
    result = IconButton(icon, name, look="item", size=34, caption=name)
    result.setCheckable(True)
    return result
