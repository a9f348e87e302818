"""The sidebar's rows as a model, with what is open and what is busy."""

import re
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QModelIndex, QObject, QPersistentModelIndex, QStringListModel, Qt, Signal

from rushlight.history.records import SearchHit
from rushlight.ui.controls.widgets import counted, plain_tooltip
from rushlight.ui.sidebar.rows import FolderRow, ListHeading, ListRow, text_of

Index = QModelIndex | QPersistentModelIndex

_Flag, _Role = Qt.ItemFlag, Qt.ItemDataRole
_FOLDER_FLAGS = _Flag.ItemIsEnabled | _Flag.ItemIsEditable
_FLAGS = {
    FolderRow: _FOLDER_FLAGS,
    SearchHit: _FOLDER_FLAGS | _Flag.ItemIsSelectable | _Flag.ItemIsDragEnabled,
}
_NO_FLAGS = _Flag.NoItemFlags


class ChatListModel(QStringListModel):
    """A view asks for the count of rows once for each row. This base answers without Python."""

    renamed = Signal(int, str)
    folder_renamed = Signal(int, str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.items: Sequence[ListRow] = []
        self.row_of_chat: dict[int, int] = {}
        self.open_id = 0
        self.open_folder_id: int | None = None
        """The open chat's, which stands in for it while it has no row."""
        self.busy_id: int | None = None
        self.pattern: re.Pattern[str] | None = None
        """What is being searched for."""

    @property
    def searching(self) -> bool:
        return self.pattern is not None

    def set_items(self, items: Sequence[ListRow]) -> None:
        self.items = items
        self.row_of_chat = {
            item.chat.id: row for row, item in enumerate(items) if type(item) is SearchHit
        }
        self.setStringList([""] * len(items))

    def item(self, index: Index) -> ListRow | None:
        return self.items[row] if 0 <= (row := index.row()) < len(self.items) else None

    def hit(self, index: Index) -> SearchHit | None:
        return item if isinstance(item := self.item(index), SearchHit) else None

    def index_of(self, chat_id: int) -> QModelIndex:
        return self.index(self.row_of_chat.get(chat_id, -1))

    def index_of_folder(self, folder_id: int | None) -> QModelIndex:
        for number, item in enumerate(self.items):
            if isinstance(item, FolderRow) and item.folder.id == folder_id:
                return self.index(number)
        return QModelIndex()

    def chats_in(self, folder_id: int) -> tuple[int, ...]:
        item = self.item(self.index_of_folder(folder_id))
        return item.chat_ids if isinstance(item, FolderRow) else ()

    def folder_at(self, index: Index) -> int | None:
        """The folder that this row is, or is in."""
        item = self.item(index)
        if isinstance(item, SearchHit):
            return item.chat.folder_id
        return item.folder.id if isinstance(item, FolderRow) else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _FLAGS.get(type(self.item(index)), _NO_FLAGS)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> str | None:
        if (item := self.item(index)) is None:
            return None
        if role in (_Role.DisplayRole, _Role.EditRole):
            return text_of(item)
        if role == _Role.ToolTipRole and not isinstance(item, ListHeading):
            return plain_tooltip(text_of(item))
        return _description(item) if role == _Role.AccessibleDescriptionRole else None

    def setData(self, index: Index, value: Any, role: int = _Role.EditRole) -> bool:
        if (item := self.item(index)) and value.strip() and value != text_of(item):
            if isinstance(item, SearchHit):
                self.renamed.emit(item.chat.id, value)
            elif isinstance(item, FolderRow):
                self.folder_renamed.emit(item.folder.id, value)
        return True


def _description(item: ListRow) -> str:
    if isinstance(item, FolderRow):
        state = "collapsed" if item.folder.collapsed else "expanded"
        return f"A folder of {counted(len(item.chat_ids), 'chat')}, {state}"
    if isinstance(item, SearchHit):
        return "Draft" if item.chat.is_draft else item.excerpt
    return ""
