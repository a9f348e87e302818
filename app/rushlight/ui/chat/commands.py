"""What can be done to a chat as a whole: start, rename, pin, delete, export and import."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, QPoint, Qt, QTimer

from rushlight.history.exporting import ChatSnapshot, ExportedChat, to_json, to_markdown
from rushlight.ui.chat.page import ChatPage
from rushlight.ui.controls.widgets import add_item, popup_menu
from rushlight.ui.saving import ask_for_json, ask_where, save
from rushlight.ui.sidebar.panel import Sidebar
from rushlight.ui.workspace import Workspace

_EXPORTS = {"md": ("Markdown", to_markdown), "json": ("JSON", to_json)}


class ChatCommands(QObject):
    def __init__(self, workspace: Workspace, page: ChatPage, sidebar: Sidebar) -> None:
        super().__init__(page)
        self._store, self._notices = workspace.store, workspace.notices
        self._turns = workspace.turns
        self._workspace, self._page, self._sidebar = workspace, page, sidebar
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

    def export(self, chat_id: int, extension: Literal["md", "json"]) -> None:
        with self._notices.reporting():
            chat, (kind, write) = self._store.chat(chat_id), _EXPORTS[extension]
            if path := ask_where(self._page, kind, chat.title if chat else "", extension):
                pieces = write(ChatSnapshot.take(self._store, chat_id))
                save(self._workspace, self._notices, path, pieces)

    def import_file(self) -> None:
        # Imported late: it brings in the tokenizer, which the first paint need not wait for.
        from rushlight.history.importing import read_chat

        if path := ask_for_json(self._page, "Import a chat"):
            self._notices.post("action", f"Importing {path.name}…", error=False)
            read = partial(read_chat, path, self._store.files)
            self._workspace.background.run(read, self._on_read)

    def _on_read(self, outcome: Future[ExportedChat]) -> None:
        from rushlight.history.importing import add_chat

        with self._notices.reporting():
            self._add(add_chat(self._store, outcome.result()))

    def _add(self, steps: Iterator[int | None]) -> None:
        with self._notices.reporting():
            if chat_id := next(steps):
                self._page.open(chat_id)
                self._notices.clear("action")
            else:
                QTimer.singleShot(0, self, partial(self._add, steps))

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
        add_item(menu, "Export as Markdown…", partial(self.export, chat_id, "md"))
        add_item(menu, "Export as JSON…", partial(self.export, chat_id, "json"))
        menu.addSeparator()
        add_item(menu, "Delete", partial(self.delete, chat_id))
        menu.popup(place)
