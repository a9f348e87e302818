"""What can be done to a chat as a whole: start, rename, pin, duplicate and delete."""

from collections.abc import Iterator, Sequence
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer

from rushlight.history.inserting import copy_of, insert_chat
from rushlight.ui.chat.exchange.commands import ChatExchange
from rushlight.ui.chat.folder_commands import FolderCommands
from rushlight.ui.chat.page import ChatPage
from rushlight.ui.controls.widgets import counted
from rushlight.ui.sidebar.panel import Sidebar
from rushlight.ui.workspace import Workspace


class ChatCommands(QObject):
    def __init__(self, workspace: Workspace, page: ChatPage, sidebar: Sidebar) -> None:
        super().__init__(page)
        self._store, self._notices = workspace.store, workspace.notices
        self._turns = workspace.turns
        self._workspace, self._page, self._sidebar = workspace, page, sidebar
        self.exchange = ChatExchange(workspace, page, sidebar)
        self.folders = FolderCommands(workspace, sidebar)
        self._opened: set[int] = set()
        """Only these chats can have a cache in memory."""
        page.opened.connect(self._opened.add)
        sidebar.new_chat.clicked.connect(lambda: self.new())
        sidebar.list.new_chat_requested.connect(self.new)
        sidebar.list.delete_requested.connect(lambda chat_ids: self.delete(*chat_ids))
        sidebar.list.folder_delete_requested.connect(self.delete_folder)
        # Queued, so that the list has closed its editor before it is filled again.
        sidebar.list.chats.renamed.connect(self._rename, Qt.ConnectionType.QueuedConnection)

    def new(self, folder_id: int | None = None) -> None:
        with self._notices.reporting():
            if folder_id is not None:
                self._store.folders.set_collapsed(folder_id, False)
            self._page.open(self._store.blank_chat(folder_id))

    def duplicate(self, chat_id: int) -> None:
        with self._notices.reporting():
            self._insert(insert_chat(self._store, copy_of(self._store, chat_id)))

    def toggle_pin(self, chat_id: int) -> None:
        with self._notices.reporting():
            if chat := self._store.chat(chat_id):
                self._store.set_pinned(chat_id, not chat.pinned)
                self._sidebar.refresh()

    def delete(self, *chat_ids: int) -> None:
        with self._notices.reporting():
            if chats := [chat for chat in map(self._store.chat, chat_ids) if chat]:
                what = counted(len(chats), "chat") if len(chats) > 1 else f"“{chats[0].title}”"
                self._delete(what, [chat.id for chat in chats])

    def delete_folder(self, folder_id: int, chat_ids: Sequence[int] = ()) -> None:
        """With these of its chats. The others stay, in no folder."""
        with self._notices.reporting():
            if folder := self._store.folders.get(folder_id):
                also = f" and {counted(len(chat_ids), 'chat')}" if chat_ids else ""
                self._delete(f"the folder “{folder.name}”{also}", chat_ids, folder_id)

    def _delete(self, what: str, chat_ids: Sequence[int], folder_id: int | None = None) -> None:
        shown = self._page.chat_id

        def mark(deleted: bool) -> None:
            with self._store.transaction():
                self._store.set_all_deleted(chat_ids, deleted)
                if folder_id is not None:
                    self._store.folders.set_deleted(folder_id, deleted)

        def restore() -> None:
            mark(False)
            self.folders.changed.emit()
            if shown in chat_ids or len(chat_ids) == 1:
                self._page.open(shown if shown in chat_ids else chat_ids[0])

        for chat_id in chat_ids:  # First, or the end of the reply would send what waits in them.
            self._page.outbox.discard(chat_id)
        if self._turns.current and self._turns.current.chat_id in chat_ids:
            self._turns.stop(wait=False, others_go_on=True)
        with self._store.transaction():
            mark(True)
            next_id = self._store.blank_chat() if shown in chat_ids else shown
        for chat_id in self._opened.intersection(chat_ids):
            self._workspace.host.forget_chat(chat_id)
        self.folders.changed.emit()
        if next_id != shown:
            self._page.open(next_id)
        self._workspace.undo.offer(f"Deleted {what}.", restore)

    def _insert(self, steps: Iterator[int | None]) -> None:
        """One step in each turn of the event loop. The last opens the new chat."""
        with self._notices.reporting():
            if chat_id := next(steps):
                self._page.open(chat_id)
            else:
                QTimer.singleShot(0, self, partial(self._insert, steps))

    def _rename(self, chat_id: int, title: str) -> None:
        with self._notices.reporting():
            self._store.rename(chat_id, title)
            self._sidebar.refresh()
