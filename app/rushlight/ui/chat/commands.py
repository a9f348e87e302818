"""What can be done to a chat as a whole: start, rename, pin and delete."""

from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt

from rushlight.ui.chat.exchange.commands import ChatExchange
from rushlight.ui.chat.page import ChatPage
from rushlight.ui.controls.widgets import add_item, popup_menu
from rushlight.ui.sidebar.panel import Sidebar
from rushlight.ui.workspace import Workspace


class ChatCommands(QObject):
    def __init__(self, workspace: Workspace, page: ChatPage, sidebar: Sidebar) -> None:
        super().__init__(page)
        self._store, self._notices = workspace.store, workspace.notices
        self._turns = workspace.turns
        self._workspace, self._page, self._sidebar = workspace, page, sidebar
        self.exchange = ChatExchange(workspace, page, sidebar)
        sidebar.new_chat.clicked.connect(self.new)
        sidebar.list.menu_requested.connect(self._show_menu)
        sidebar.list.delete_requested.connect(self.delete)
        # Queued, so that the list has closed its editor before it is filled again.
        sidebar.list.chats.renamed.connect(self._rename, Qt.ConnectionType.QueuedConnection)

    def new(self) -> None:
        with self._notices.reporting():
            self._page.open(self._store.blank_chat())

    def toggle_pin(self, chat_id: int) -> None:
        with self._notices.reporting():
            if chat := self._store.chat(chat_id):
                self._store.set_pinned(chat_id, not chat.pinned)
                self._sidebar.refresh()

    def delete(self, chat_id: int) -> None:
        with self._notices.reporting():
            if self._turns.current and self._turns.current.chat_id == chat_id:
                self._page.stop(wait=False)
            if (chat := self._store.chat(chat_id)) is None:
                return
            with self._store.transaction():
                self._store.set_deleted(chat_id, True)
                shown = self._page.chat_id
                next_id = self._store.blank_chat() if shown == chat_id else shown
            self._workspace.host.forget_chat(chat_id)
            self._sidebar.refresh()
            if next_id != shown:
                self._page.open(next_id)
            self._workspace.undo.offer(f"Deleted “{chat.title}”.", partial(self._restore, chat_id))

    def _restore(self, chat_id: int) -> None:
        self._store.set_deleted(chat_id, False)
        self._page.open(chat_id)

    def _rename(self, chat_id: int, title: str) -> None:
        with self._notices.reporting():
            self._store.rename(chat_id, title)
            self._sidebar.refresh()

    def _show_menu(self, chat_id: int, place: QPoint) -> None:
        hit = self._sidebar.list.chats.hit(self._sidebar.list.chats.index_of(chat_id))
        pin = "Unpin" if hit and hit.chat.pinned else "Pin"
        menu = popup_menu(self._sidebar)
        add_item(menu, "Rename", partial(self._sidebar.begin_rename, chat_id))
        add_item(menu, pin, partial(self.toggle_pin, chat_id))
        menu.addSeparator()
        add_item(menu, "Export as Markdown…", partial(self.exchange.export, chat_id, "md"))
        add_item(menu, "Export as JSON…", partial(self.exchange.export, chat_id, "json"))
        menu.addSeparator()
        add_item(menu, "Delete", partial(self.delete, chat_id))
        menu.popup(place)
