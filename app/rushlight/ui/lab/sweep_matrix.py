"""A sweep's checks by its models. The first column's boxes choose the checks to run."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QColor, QIcon
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from rushlight.lab.sweep.results import LOAD, Cell, Heading, Run
from rushlight.ui.controls.icons import pixmap
from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import plain_tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole

# A word, an icon and a colour.
LOOKS = {
    "pass": ("Passed", "check", "success"),
    "fail": ("Failed", "close", "danger"),
    "error": ("Error", "alert", "danger"),
    "skip": ("Skipped", "minus", "muted"),
    "miss": ("Missed", "minus", "accent"),
}


class CheckTitleDelegate(QStyledItemDelegate):
    """Qt asks too little for a styled item with a box, and so cuts the longest title."""

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return super().sizeHint(option, index) + QSize(12, 0)


class SweepMatrix(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.headings: Sequence[Heading] = ()
        self.models: Sequence[str] = ()
        self.chosen: set[str] = set()
        self.cells: dict[tuple[str, str], Cell] = {}

    def lay_out(self, headings: Sequence[Heading], models: Sequence[str], run: Run | None) -> None:
        self.beginResetModel()
        self.headings, self.models = headings, models
        found = run.cells() if run else ()
        self.cells = {(model.name, check.id): cell for model, check, cell in found if cell}
        self.endResetModel()

    def choose(self, ids: set[str]) -> None:
        self.chosen = ids | {LOAD.id}
        self.dataChanged.emit(self.index(0, 0), self.index(len(self.headings) - 1, 0))

    def put(self, model: str, heading: Heading, cell: Cell) -> None:
        self.cells[model, heading.id] = cell
        index = self.index(self.headings.index(heading), self.models.index(model) + 1)
        self.dataChanged.emit(index, index)

    def cell(self, index: Index) -> Cell | None:
        if index.column() < 1:
            return None
        return self.cells.get((self.models[index.column() - 1], self.headings[index.row()].id))

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.headings)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.models) + 1

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return self.models[section - 1].replace(":", "\n") if section else "Check"
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags if index.column() else flags | Qt.ItemFlag.ItemIsUserCheckable

    def data(self, index: Index, role: int = 0) -> object:
        values: dict[int, object] = {}
        if index.column() == 0:
            heading, state = self.headings[index.row()], Qt.CheckState
            values[Role.DisplayRole] = heading.title
            values[Role.ToolTipRole] = plain_tooltip(f"{heading.title} ({heading.id})")
            chosen = heading.id in self.chosen
            values[Role.CheckStateRole] = state.Checked if chosen else state.Unchecked
        elif cell := self.cell(index):
            word, icon, tone = LOOKS[cell.outcome]
            color = getattr(colors(), tone)
            values[Role.DisplayRole], values[Role.ForegroundRole] = word, QColor(color)
            values[Role.DecorationRole] = QIcon(pixmap(icon, color, 16, 2))
        return values.get(role)

    def setData(self, index: Index, value: object, role: int = 0) -> bool:
        self.choose(self.chosen ^ {self.headings[index.row()].id})
        return True
