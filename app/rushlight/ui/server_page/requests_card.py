"""The latest requests, with their timings."""

from collections.abc import Callable

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QFrame, QHeaderView

from rushlight.server.recent import RecentRequests, RequestRecord
from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import STRETCH, button, column, label, row, styled
from rushlight.ui.lab.parts import table

_Index = QModelIndex | QPersistentModelIndex
_Role, _Side = Qt.ItemDataRole, Qt.AlignmentFlag
_LEAST_HEIGHT, _PADDING = 150, 18


def _figure(value: float | None, layout: str) -> str:
    return "" if value is None else layout.format(value)


def _route(record: RequestRecord) -> str:
    return record.route.removeprefix("/v1").replace("/messages/", "/") or "Other"


def _status(record: RequestRecord) -> str:
    if record.error:
        return "Stopped" if record.error == "cancelled" else _refusal(record)
    if record.total_s is not None:
        return "Done"
    if record.prompt_tokens is None:
        return "Waiting"
    return "Reading" if record.first_token_s is None else "Writing"


def _refusal(record: RequestRecord) -> str:
    words = {
        "context_length_exceeded": "Too long",
        "forbidden": "Not allowed",
        "invalid_api_key": "Wrong key",
        "invalid_request": "Invalid",
        "model_not_found": "No model",
        "queue_full": "Queue full",
        "request_timeout": "Timed out",
        "request_too_large": "Too large",
        "unknown_route": "No route",
    }
    return words.get(record.error, "Failed")


# Each column's title, what it shows, and its widest usual value. Figures follow the first four.
_COLUMNS: tuple[tuple[str, Callable[[RequestRecord], str], str], ...] = (
    ("Time", lambda r: f"{r.arrived:%H:%M:%S}", "00:00:00"),
    ("Route", _route, "/chat/completions"),
    ("Model", lambda r: r.model.partition(":")[0], "smollm2-135m"),
    ("Status", _status, "Not allowed"),
    ("Prompt", lambda r: _figure(r.prompt_tokens, "{:,}"), "00,000"),
    ("Cached", lambda r: _figure(r.cached_tokens, "{:,}"), "00,000"),
    ("Reply", lambda r: _figure(r.written_tokens, "{:,}"), "0,000"),
    ("First token", lambda r: _figure(r.first_token_s, "{:.2f} s"), "00.00 s"),
    ("Tokens/s", lambda r: _figure(r.tokens_per_s, "{:.1f}"), "000.0"),
    ("Total", lambda r: _figure(r.total_s, "{:.2f} s"), "000.00 s"),
)
_TIME, _ROUTE, _MODEL, _STATUS, _FIRST_FIGURE = range(5)
_SPEED = len(_COLUMNS) - 2


class RequestRows(QAbstractTableModel):
    def __init__(self, parent: QFrame) -> None:
        super().__init__(parent)
        self.records: list[RequestRecord] = []

    def show_records(self, records: list[RequestRecord]) -> None:
        if records != self.records:
            self.beginResetModel()
            self.records = records
            self.endResetModel()

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.records)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, way: Qt.Orientation, role: int = 0) -> object:
        if way != Qt.Orientation.Horizontal:
            return None
        if role == _Role.TextAlignmentRole:
            return _alignment(section)
        return _COLUMNS[section][0] if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = 0) -> object:
        record, place = self.records[index.row()], index.column()
        if role == _Role.DisplayRole:
            return _COLUMNS[place][1](record)
        if role == _Role.TextAlignmentRole:
            return _alignment(place)
        if role == _Role.ToolTipRole:
            status = f"{record.status or ''} {record.error}".strip()
            tips = {_ROUTE: record.route, _MODEL: record.model, _STATUS: status}
            return (tips | {_SPEED: record.about_drafts}).get(place)
        if role == _Role.ForegroundRole and place in (_TIME, _MODEL):
            return QColor(colors().muted)
        if role == _Role.ForegroundRole and place == _STATUS:
            return QColor(_status_color(record))
        return None


def _alignment(place: int) -> Qt.AlignmentFlag:
    return _Side.AlignVCenter | (_Side.AlignRight if place >= _FIRST_FIGURE else _Side.AlignLeft)


def _status_color(record: RequestRecord) -> str:
    if record.error:
        return colors().muted if record.error == "cancelled" else colors().danger
    return colors().accent if record.total_s is None else colors().success


class RequestsCard(QFrame):
    def __init__(self, recent: RecentRequests) -> None:
        super().__init__()
        styled(self, "card")
        self._recent, self.rows = recent, RequestRows(self)
        self._table = view = table("Recent requests")
        view.setModel(self.rows)
        view.setMinimumHeight(_LEAST_HEIGHT)
        header, width_of = view.horizontalHeader(), view.fontMetrics().horizontalAdvance
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self._widths = [
            max(width_of(title), width_of(wide)) + _PADDING for title, _, wide in _COLUMNS
        ]
        self._empty = label(
            "Requests appear here with their timings. Their text is not kept.",
            tone="muted",
            wrap=True,
        )
        self._empty.setAlignment(_Side.AlignCenter)
        self._empty.setMinimumHeight(_LEAST_HEIGHT)
        self._clear = button("Clear", self._forget, "quiet")
        title = row(7, label("Recent requests", strong=True), STRETCH, self._clear, spacing=0)
        inside = column(title, spacing=2, margins=(9, 10, 9, 8))
        inside.addWidget(view, 1)
        inside.addWidget(self._empty, 1)
        self.setLayout(inside)

    def refresh(self) -> None:
        self.rows.show_records(records := self._recent.newest_first())
        self._table.setVisible(bool(records))
        self._empty.setVisible(not records)
        self._clear.setEnabled(bool(records))
        self._fit_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_columns()

    def _fit_columns(self) -> None:
        """The model's column takes the spare room. With too little, the table scrolls."""
        spare = max(self._table.viewport().width() - sum(self._widths), 0)
        for place, width in enumerate(self._widths):
            self._table.setColumnWidth(place, width + (spare if place == _MODEL else 0))

    def _forget(self) -> None:
        self._recent.clear()
        self.refresh()
