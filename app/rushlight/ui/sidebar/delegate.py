"""How the sidebar's rows are drawn."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from rushlight.history.records import SearchHit
from rushlight.ui.controls.icons import draw_icon
from rushlight.ui.controls.marked_text import draw_marked
from rushlight.ui.controls.theme import colors, font
from rushlight.ui.controls.widgets import draw_elided
from rushlight.ui.sidebar.chat_list import ChatListModel, Index
from rushlight.ui.sidebar.rows import FolderRow, ListHeading

BUTTON_WIDTH = 28
"""Of each button at the right end of the row under the mouse."""

_INDENT = 24
_State = QStyle.StateFlag


class ChatDelegate(QStyledItemDelegate):
    def __init__(self, model: ChatListModel) -> None:
        super().__init__(model)
        self._model = model
        self.shows_selection = False
        self.drop_folder_id: int | None = None

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, round(font().pixelSize() * (4.0 if self._model.searching else 2.55)))

    def updateEditorGeometry(
        self, editor: QWidget, option: QStyleOptionViewItem, index: Index
    ) -> None:
        indent = _INDENT if self._model.folder_at(index) and not self._model.searching else 0
        editor.setGeometry(option.rect.adjusted(indent + 4 * bool(indent), 0, 0, 0))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        match self._model.item(index):
            case ListHeading(text):
                area = option.rect.adjusted(10, 10, 0, 0)
                draw_elided(painter, area, text, "small", colors().faint)
            case FolderRow() as row:
                self._paint_folder(painter, option, row)
            case SearchHit() as hit:
                self._paint_chat(painter, option, hit)
        painter.restore()

    def _paint_folder(
        self, painter: QPainter, option: QStyleOptionViewItem, row: FolderRow
    ) -> None:
        theme, model, folder = colors(), self._model, row.folder
        is_open = folder.id == model.open_folder_id and model.open_id not in model.row_of_chat
        is_target = folder.id == self.drop_folder_id
        fill = theme.accent_wash if is_target else theme.hover if is_open else ""
        area = _paint_ground(painter, option, option.rect, fill, outlined=is_target)
        icon = "folder" if folder.collapsed else "open-folder"
        draw_icon(painter, icon, theme.muted, QRect(area.left(), area.top(), 18, area.height()), 17)
        if option.state & _State.State_MouseOver and not is_target:
            _take_icon(painter, area, "more", theme.muted, 16)
            _take_icon(painter, area, "add", theme.muted, 16)
        elif folder.collapsed and model.busy_id in row.chat_ids:
            _take_icon(painter, area, "flame", theme.accent, 14)
        else:
            _take_note(painter, area, f"{len(row.chat_ids):,}" if row.chat_ids else "Empty")
        draw_elided(painter, area.adjusted(_INDENT, 0, 0, 0), folder.name, "normal", theme.ink)

    def _paint_chat(self, painter: QPainter, option: QStyleOptionViewItem, hit: SearchHit) -> None:
        theme, model, chat = colors(), self._model, hit.chat
        place, nested = QRect(option.rect), chat.folder_id is not None and not model.searching
        if nested:
            painter.fillRect(place.left() + 18, place.top(), 1, place.height(), theme.border)
            place.adjust(_INDENT, 0, 0, 0)
        fill = theme.hover if chat.id == model.open_id else ""
        if option.state & _State.State_Selected and (self.shows_selection or not fill):
            fill = theme.accent_wash
        area = _paint_ground(painter, option, place, fill)
        if option.state & _State.State_MouseOver:
            _take_icon(painter, area, "more", theme.muted, 16)
        elif chat.id == model.busy_id:
            _take_icon(painter, area, "flame", theme.accent, 14)
        elif chat.is_draft:
            _take_note(painter, area, "Draft")
        elif chat.pinned and nested:
            _take_icon(painter, area, "pin", theme.faint, 14)
        else:
            area.adjust(0, 0, -8, 0)
        if hit.excerpt:
            half = area.height() // 2
            below = area.adjusted(0, half, 0, -5)
            draw_marked(painter, below, hit.excerpt, "small", theme.muted, model.pattern)
            area.adjust(0, 5, 0, -half)
        ink = theme.muted if chat.is_draft else theme.ink
        draw_marked(painter, area, chat.title, "normal", ink, model.pattern)


def _paint_ground(
    painter: QPainter, option: QStyleOptionViewItem, place: QRect, fill: str, outlined: bool = False
) -> QRect:
    """Returns the room for what the row holds."""
    theme, area = colors(), place.adjusted(0, 1, 0, -1)
    outlined = outlined or bool(option.state & _State.State_HasFocus)
    hovered = option.state & _State.State_MouseOver
    painter.setPen(QColor(theme.accent if outlined else "transparent"))
    painter.setBrush(QColor(fill or (theme.surface if hovered else "transparent")))
    painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
    return area.adjusted(10, 0, 0, 0)


def _take_icon(painter: QPainter, area: QRect, name: str, color: str, size: int) -> None:
    """Draw it at the right end of `area`, which shrinks to what is left."""
    area.adjust(0, 0, -BUTTON_WIDTH, 0)
    draw_icon(
        painter, name, color, QRect(area.right(), area.top(), BUTTON_WIDTH, area.height()), size
    )


def _take_note(painter: QPainter, area: QRect, text: str) -> None:
    right = Qt.AlignmentFlag.AlignRight
    draw_elided(painter, area.adjusted(0, 0, -10, 0), text, "small", colors().faint, side=right)
    area.adjust(0, 0, -QFontMetrics(font("small")).horizontalAdvance(text) - 18, 0)
