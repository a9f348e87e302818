"""What can be done to a folder of chats: make, rename, set up, fill and delete it."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, Qt, Signal

from rushlight.errors import RushlightError
from rushlight.history.folders import Folder
from rushlight.history.titles import one_line
from rushlight.media.attachment import Attachment
from rushlight.ui.controls.name_dialog import NameDialog
from rushlight.ui.sidebar.panel import Sidebar
from rushlight.ui.workspace import Workspace


class FolderCommands(QObject):
    changed = Signal()
    """A folder has changed, or which chats are in it."""

    def __init__(self, workspace: Workspace, sidebar: Sidebar) -> None:
        super().__init__(sidebar)
        self._store, self._folders = workspace.store, workspace.store.folders
        self._workspace, self._notices, self._sidebar = workspace, workspace.notices, sidebar
        self.changed.connect(sidebar.refresh)
        sidebar.new_folder.clicked.connect(lambda: self.new())
        sidebar.list.move_requested.connect(self.move)
        sidebar.list.folder_toggled.connect(self.toggle)
        # Queued, so that the list has closed its editor before it is filled again.
        sidebar.list.chats.folder_renamed.connect(self._rename, Qt.ConnectionType.QueuedConnection)

    def new(self, chat_ids: Sequence[int] = ()) -> None:
        """Asks for its name. These chats go into it."""

        def create(name: str) -> None:
            with self._store.transaction():
                folder_id = self._folders.create(self._checked(name))
                self._folders.move(chat_ids, folder_id)
            self._sidebar.search.clear()
            self.changed.emit()
            self._sidebar.list.end_selecting()
            self._sidebar.list.scrollTo(self._sidebar.list.chats.index_of_folder(folder_id))

        NameDialog(self._sidebar.window(), "New folder", create, action="Create").open()

    def move(self, chat_ids: Sequence[int], folder_id: int | None) -> None:
        with self._notices.reporting():
            self._folders.move(chat_ids, folder_id)
            self._sidebar.list.end_selecting()
            self.changed.emit()

    def toggle(self, folder_id: int) -> None:
        with self._notices.reporting():
            if folder := self._folders.get(folder_id):
                self._folders.set_collapsed(folder_id, not folder.collapsed)
                self.changed.emit()

    def set_up(self, folder_id: int) -> None:
        # Imported late: it brings in the readers of documents.
        from rushlight.ui.sidebar.folder_dialog import FolderDialog

        with self._notices.reporting():
            if folder := self._folders.get(folder_id):
                dialog = FolderDialog(self._workspace, folder, self._sidebar.window())
                dialog.saved.connect(self.changed)
                dialog.document_removed.connect(partial(self._offer_document, folder))
                dialog.open()

    def _offer_document(self, before: Folder, item: Attachment) -> None:
        def restore() -> None:
            if (folder := self._folders.get(before.id)) and item not in folder.documents:
                self._folders.save(replace(folder, documents=(*folder.documents, item)))
                self.changed.emit()

        self._workspace.undo.offer(f"Removed {item.name} from “{before.name}”.", restore)

    def _rename(self, folder_id: int, name: str) -> None:
        with self._notices.reporting():
            if folder := self._folders.get(folder_id):
                self._folders.save(replace(folder, name=self._checked(name, folder_id)))
                self.changed.emit()

    def _checked(self, typed: str, own_id: int | None = None) -> str:
        if not (name := one_line(typed)):
            raise RushlightError("Type a name.")
        for other in self._folders.all():
            if other.id != own_id and other.name.casefold() == name.casefold():
                raise RushlightError(f"There is already a folder called “{other.name}”.")
        return name
