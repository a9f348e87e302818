"""The list of chats, with search above it and the way to the other pages below."""

import re
from collections.abc import Sequence
from datetime import date

from PySide6.QtCore import QModelIndex, Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QListView

from rushlight.history.matching import search_pattern
from rushlight.ui.controls.search_box import SearchBox
from rushlight.ui.controls.widgets import STRETCH, Glyph, IconButton, column, label, row, styled
from rushlight.ui.sidebar.list_view import ChatListView
from rushlight.ui.sidebar.places import Places
from rushlight.ui.sidebar.rows import ListRow, list_rows
from rushlight.ui.sidebar.selection_bar import SelectionBar
from rushlight.ui.workspace import Workspace

WIDTH = 256

_SEARCH_DELAY_MS = 120
_SHORTEST_WITH_CAPTIONS = 660


class Sidebar(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "sidebar")
        self._store, self._notices = workspace.store, workspace.notices
        self._turns = workspace.turns
        self._listed: object = None
        """What the rows were made from, unless they are a search's."""
        self.new_chat = IconButton("new-chat", "New chat", size=34)
        self.new_folder = IconButton("new-folder", "New folder", size=34)
        self.search = SearchBox("Search chats")
        self.list = ChatListView()
        self.selection = SelectionBar()
        self.empty = label("", "small", "muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.empty.setContentsMargins(12, 24, 12, 0)
        self._places = places = Places()
        self.models = places.add("models", "Models")
        self.collections = places.add("collection", "Collections")
        self.mcp = places.add("plug", "MCP servers")
        self.server = places.add("server", "API server")
        self.lab = places.add("lab", "Lab")
        self.preferences = places.add("gear", "Preferences", is_page=False)
        name = label("Rushlight", "reading", strong=True)
        adding = row(self.new_folder, self.new_chat, spacing=0)
        brand = row(4, Glyph("flame", 22, "accent"), name, STRETCH, adding, spacing=4)
        parts = brand, self.search, self.empty, self.list, self.selection, places
        self.setLayout(column(*parts, margins=(10, 9, 10, 12)))
        self.setFixedWidth(WIDTH)
        self._typing = QTimer(self, singleShot=True, interval=_SEARCH_DELAY_MS)
        self._typing.timeout.connect(self.refresh)
        self.search.textChanged.connect(lambda: self._typing.start())
        self.search.returnPressed.connect(self._open_first)
        self.search.left_downward.connect(self._enter_list)
        self.selection.end.clicked.connect(self.list.end_selecting)
        self.list.selection_changed.connect(
            lambda: self.selection.show_count(len(self.list.selected_ids))
        )
        self._turns.started.connect(self.refresh)
        self._turns.ended.connect(self.refresh)

    def set_open(self, chat_id: int) -> None:
        chats = self.list.chats
        if chat_id != chats.open_id:
            chats.open_id = chat_id
            self.list.point_at(chats.index_of(chat_id))
        with self._notices.reporting():
            chat = self._store.chat(chat_id)
            chats.open_folder_id = chat.folder_id if chat else None
        self.list.viewport().update()

    def refresh(self) -> None:
        chats, query, turn = self.list.chats, self.search.text().strip(), self._turns.current
        chats.busy_id = turn.chat_id if turn else None
        self.set_open(chats.open_id)
        if self.list.state() == QListView.State.EditingState:
            self._typing.start()  # A reset would throw away the name that is being typed.
            return
        with self._notices.reporting():
            if query:
                self._listed = None
                self._show(self._store.search(query), search_pattern(query))
            elif (
                listed := (self._store.folders.all(), self._store.chats(), date.today())
            ) != self._listed:
                self._listed = listed
                self._show(list_rows(*listed), None)
        self.empty.setText("No chat has these words." if query else "Your chats will be kept here.")
        self.empty.setVisible(not chats.items)

    def begin_rename(self, chat_id: int) -> None:
        if not self.list.chats.index_of(chat_id).isValid():
            self.search.clear()
            with self._notices.reporting():
                if folder := self._store.folders.of_chat(chat_id):
                    self._store.folders.set_collapsed(folder.id, False)
            self.refresh()
        self._edit(self.list.chats.index_of(chat_id))

    def begin_renaming_folder(self, folder_id: int) -> None:
        self._edit(self.list.chats.index_of_folder(folder_id))

    def rename_current(self, open_id: int) -> None:
        """The row that the keyboard is on, or else the open chat."""
        if self.list.hasFocus() and self.list.currentIndex().isValid():
            self._edit(self.list.currentIndex())
        else:
            self.begin_rename(open_id)

    def neighbour(self, chat_id: int, step: int) -> int | None:
        ids = list(self.list.chats.row_of_chat)
        place = ids.index(chat_id) + step if chat_id in ids else 0
        return ids[place] if 0 <= place < len(ids) else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._places.set_compact(self.height() < _SHORTEST_WITH_CAPTIONS)

    def _show(self, items: Sequence[ListRow], pattern: re.Pattern[str] | None) -> None:
        if pattern != self.list.chats.pattern:
            self.list.chats.pattern = pattern
            self.list.scrollToTop()
        self.list.show_items(items)

    def _edit(self, index: QModelIndex) -> None:
        if index.isValid():
            self.list.point_at(index)
            self.list.edit(index)

    def _open_first(self) -> None:
        self.refresh()
        self.list.choose(self.list.chats.index(0))

    def _enter_list(self) -> None:
        self.refresh()
        chats = self.list.chats
        if chats.items:
            self.list.point_at(chats.index(0 if chats.searching else 1))  # Past the heading.
            self.list.setFocus()
