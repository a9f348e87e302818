"""The list of chats under the mouse and the keys: opening, selecting and dragging."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QMimeData,
    QModelIndex,
    QPoint,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QDrag,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPixmap,
)
from PySide6.QtWidgets import QListView

from rushlight.history.records import SearchHit
from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import counted, draw_elided, styled
from rushlight.ui.sidebar.chat_list import ChatListModel
from rushlight.ui.sidebar.delegate import BUTTON_WIDTH, ChatDelegate
from rushlight.ui.sidebar.rows import FolderRow, ListRow

DRAGGED_CHATS = "application/x-rushlight-selected-chats"

_Select = QItemSelectionModel.SelectionFlag
_SELECTING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class ChatListView(QListView):
    chosen = Signal(int, object)
    """A chat, and the message that a search found in it or None."""
    menu_requested = Signal(list, QPoint)
    delete_requested = Signal(list)
    move_requested = Signal(list, object)
    """Chats, and a folder or None."""
    selection_changed = Signal()
    folder_toggled = Signal(int)
    folder_menu_requested = Signal(int, QPoint)
    folder_delete_requested = Signal(int)
    new_chat_requested = Signal(int)
    """In this folder."""

    def __init__(self) -> None:
        super().__init__()
        styled(self, "bare")
        self.chats = ChatListModel(self)
        self._delegate = ChatDelegate(self.chats)
        self._pressed: ListRow | None = None
        self.setModel(self.chats)
        self.setItemDelegate(self._delegate)
        self.setAccessibleName("Chats")
        self.setUniformItemSizes(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QListView.DragDropMode.DragDrop)
        self.setDropIndicatorShown(False)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)

    @property
    def selected_ids(self) -> list[int]:
        items, selection = self.chats.items, self.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        rows = sorted({row for span in spans for row in range(span.top(), span.bottom() + 1)})
        return [item.chat.id for row in rows if isinstance(item := items[row], SearchHit)]

    def choose(self, index: QModelIndex) -> None:
        match self.chats.item(index):
            case SearchHit(chat, message_id):
                self.point_at(index)
                self.chosen.emit(chat.id, message_id)
            case FolderRow(folder):
                self.folder_toggled.emit(folder.id)

    def point_at(self, index: QModelIndex) -> None:
        """Make it the current row, and the only one that is selected."""
        self.selectionModel().setCurrentIndex(index, _Select.ClearAndSelect)

    def end_selecting(self) -> None:
        self._without_scrolling(self.chats.index_of(self.chats.open_id))

    def show_items(self, items: Sequence[ListRow]) -> None:
        """The current row, the selection and the place in the list stay."""
        chats, selected = self.chats, self.selected_ids
        current, offset = chats.item(self.currentIndex()), self.verticalScrollBar().value()
        chats.set_items(items)
        if isinstance(current, FolderRow):
            index = chats.index_of_folder(current.folder.id)
        else:
            index = chats.index_of(current.chat.id if isinstance(current, SearchHit) else 0)
        self._without_scrolling(index if index.isValid() else chats.index_of(chats.open_id))
        if len(selected) > 1 and (kept := chats.row_of_chat.keys() & selected):
            self._select_rows(chats.row_of_chat[key] for key in kept)
        self.verticalScrollBar().setValue(offset)
        self._show_selection()

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        self._show_selection()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = self.chats.item(self.indexAt(event.position().toPoint()))
        super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)  # Qt would swallow the second of two quick clicks.

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        point, place = event.position().toPoint(), event.globalPosition().toPoint()
        index, pressed, self._pressed = self.indexAt(point), self._pressed, None
        item, targets = self.chats.item(index), self._targets(index)
        button_number = (self.viewport().width() - point.x()) // BUTTON_WIDTH
        clicked = (
            item is not None and item == pressed and event.button() == Qt.MouseButton.LeftButton
        )
        if clicked and button_number == 0 and not event.modifiers() & _SELECTING:
            self.setState(QListView.State.NoState)  # Qt's own release would end the selection.
            self._request_menu(item, targets, place)
            return
        super().mouseReleaseEvent(event)
        if not clicked:
            return
        if event.modifiers() & _SELECTING:
            self.setFocus()
        elif isinstance(item, FolderRow) and button_number == 1:
            self.new_chat_requested.emit(item.folder.id)
        else:
            self.choose(index)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        index = self.indexAt(event.pos()) if by_mouse else self.currentIndex()
        self._request_menu(self.chats.item(index), self._targets(index), event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index, key = self.currentIndex(), event.key()
        item = self.chats.item(index) if self.hasFocus() else None
        folder = item.folder if isinstance(item, FolderRow) else None
        if item and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.choose(index)
        elif folder and key == (Qt.Key.Key_Right if folder.collapsed else Qt.Key.Key_Left):
            self.folder_toggled.emit(folder.id)
        elif key == Qt.Key.Key_Escape and self._delegate.shows_selection:
            self.end_selecting()
        elif key == Qt.Key.Key_Delete and self.hasFocus():
            if len(selected := self.selected_ids) > 1 or not folder:
                self.delete_requested.emit(selected or self._targets(index))
            else:
                self.folder_delete_requested.emit(folder.id)
        else:
            super().keyPressEvent(event)

    def startDrag(self, actions: Qt.DropAction) -> None:
        self._pressed, selected = None, self.selected_ids
        only = self.chats.index_of(selected[0]).data() if len(selected) == 1 else ""
        drag, data = QDrag(self), QMimeData()
        data.setData(DRAGGED_CHATS, b"")
        drag.setMimeData(data)
        drag.setPixmap(self._drag_picture(only or counted(len(selected), "chat")))
        drag.setHotSpot(QPoint(-12, -8))
        drag.exec(Qt.DropAction.MoveAction)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(DRAGGED_CHATS) and not self.chats.searching)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        super().dragMoveEvent(event)  # It scrolls near an edge.
        self._mark_drop(self.chats.folder_at(self.indexAt(event.position().toPoint())))
        event.acceptProposedAction()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        super().dragLeaveEvent(event)
        self._mark_drop(None)

    def dropEvent(self, event: QDropEvent) -> None:
        folder_id = self.chats.folder_at(self.indexAt(event.position().toPoint()))
        self.stopAutoScroll()
        self._mark_drop(None)
        event.acceptProposedAction()
        self.move_requested.emit(self.selected_ids, folder_id)

    def _targets(self, index: QModelIndex) -> list[int]:
        """The chat in this row or, if it is selected, all that are."""
        if (hit := self.chats.hit(index)) is None:
            return []
        return selected if hit.chat.id in (selected := self.selected_ids) else [hit.chat.id]

    def _request_menu(self, item: ListRow | None, chat_ids: list[int], place: QPoint) -> None:
        if isinstance(item, FolderRow):
            self.folder_menu_requested.emit(item.folder.id, place)
        else:
            self.menu_requested.emit(chat_ids, place)

    def _without_scrolling(self, index: QModelIndex) -> None:
        self.setAutoScroll(False)
        self.point_at(index)
        self.setAutoScroll(True)

    def _select_rows(self, rows: Iterable[int]) -> None:
        selection = QItemSelection()
        for _, run in groupby(enumerate(sorted(rows)), key=lambda pair: pair[1] - pair[0]):
            span = [row for _, row in run]
            selection.select(self.chats.index(span[0]), self.chats.index(span[-1]))
        self.selectionModel().select(selection, _Select.ClearAndSelect)

    def _show_selection(self) -> None:
        self._delegate.shows_selection = len(self.selected_ids) > 1
        self.viewport().update()
        self.selection_changed.emit()

    def _mark_drop(self, folder_id: int | None) -> None:
        self._delegate.drop_folder_id = folder_id
        self.viewport().update()

    def _drag_picture(self, text: str) -> QPixmap:
        width = min(200, self.fontMetrics().horizontalAdvance(text) + 24)
        theme, area, ratio = colors(), QRect(0, 0, width, 30), self.devicePixelRatioF()
        picture = QPixmap(QSize(area.size() * ratio))
        picture.setDevicePixelRatio(ratio)
        picture.fill(QColor(theme.raised))  # Square, since not every desktop has transparency.
        with QPainter(picture) as painter:
            painter.setPen(QColor(theme.border))
            painter.drawRect(area.adjusted(0, 0, -1, -1))
            draw_elided(painter, area.adjusted(10, 0, -10, 0), text, "normal", theme.ink)
        return picture
