"""The verdicts on a folder of records, one a row."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QWidget

from rushlight.lab.parity.folder_run import RecordResult
from rushlight.lab.parity.report import cause_of, standing_of, summarize
from rushlight.ui.controls.widgets import button, column, label, plain_tooltip, row
from rushlight.ui.lab.parts import card, table

_ORDER = ("differs", "error", "undecided", "agrees")


class ParityResults(QWidget):
    chosen = Signal(object)

    def __init__(self, export: Callable[[], object]) -> None:
        super().__init__()
        self.results: Sequence[RecordResult] = ()
        self.summary = label("", strong=True, wrap=True)
        self.table, self._rows = table("Verdicts"), QStandardItemModel(self)
        self._rows.setHorizontalHeaderLabels(["Record", "Verdict", "Model"])
        self.table.setModel(self._rows)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.selectionModel().currentRowChanged.connect(self._on_row_changed)
        heading = row(self.summary, button("Export as JUnit…", export))
        heading.setStretch(0, 1)
        self.setLayout(column(card(heading, self.table)))

    def show_results(self, results: Sequence[RecordResult]) -> None:
        """The gravest come first, and the first is chosen."""
        self.table.selectionModel().clear()
        self._rows.setRowCount(0)
        self.results = sorted(results, key=lambda result: _ORDER.index(standing_of(result)))
        for result in self.results:
            cause = cause_of(result).replace("_", " ").capitalize()
            items = [QStandardItem(text) for text in (result.name, cause, result.model)]
            items[0].setToolTip(plain_tooltip(result.name))
            self._rows.appendRow(items)
        self.summary.setText(summarize(results))
        self.show()
        self.table.selectRow(0)

    def _on_row_changed(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(self.results[index.row()])
