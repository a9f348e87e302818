"""Controls that the lab's pages share."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QBoxLayout,
    QComboBox,
    QFrame,
    QPlainTextEdit,
    QSizePolicy,
    QStyledItemDelegate,
    QTableView,
    QWidget,
)

from rushlight.ui.model_picker import ModelPicker
from rushlight.ui.theme import TextSize, code_font, font
from rushlight.ui.widgets import ElidedLabel, button, column, discard, frame, label, row, styled


class Activity(QWidget):
    """A line that says what is under way, with Stop for as long as it is."""

    changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self._stop: Callable[[], object] | None = None
        self.status = ElidedLabel(tone="muted")
        self._button = button("Stop", self.stop)
        self._button.hide()
        line = row(self.status, self._button)
        line.setStretch(0, 1)
        self.setLayout(line)
        self.setMinimumHeight(self._button.sizeHint().height())

    @property
    def is_busy(self) -> bool:
        return self._stop is not None

    def begin(self, status: str, stop: Callable[[], object]) -> None:
        self._set(status, stop)

    def end(self, status: str = "") -> None:
        self._set(status, None)

    def stop(self) -> None:
        if self._stop:
            self.status.setText("Stopping…")
            self._stop()

    def _set(self, status: str, stop: Callable[[], object] | None) -> None:
        self._stop = stop
        self.status.setText(status)
        self._button.setVisible(self.is_busy)
        self.changed.emit(self.is_busy)


class ModelChoice(QComboBox):
    """The installed models, listed afresh each time that it comes into view."""

    def __init__(self, name: str, picker: ModelPicker, preferred: str = "") -> None:
        super().__init__()
        self._picker = picker
        self.setItemDelegate(QStyledItemDelegate(self))
        self.setAccessibleName(name)
        self.setPlaceholderText("No model is installed")
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(14)
        self.choose(preferred)

    @property
    def name(self) -> str:
        return str(self.currentData() or "")

    def choose(self, name: str) -> None:
        self.clear()
        for each, text in self._picker.installed().items():
            self.addItem(text, each)
        self.setCurrentIndex(max(0, self.findData(name)))

    def showEvent(self, event: QShowEvent) -> None:
        self.choose(self.name)


class Figures(QWidget):
    """Values in a row, each over its name."""

    def __init__(self, size: TextSize = "title") -> None:
        super().__init__()
        self.values: Mapping[str, str] = {}
        self._size, self._line = size, row(spacing=12)
        self._tiles: list[QWidget] = []
        self.setLayout(self._line)

    def show_values(self, values: Mapping[str, str]) -> None:
        self.values = values
        while self._tiles:
            discard(self._tiles.pop())
        for name, value in values.items():
            lines = label(value, self._size, strong=True), label(name, "small", "muted")
            self._tiles.append(frame("bare", column(*lines, spacing=1)))
            self._line.addWidget(self._tiles[-1])
        self.setVisible(bool(values))


def card(*items: QWidget | QBoxLayout | int | None) -> QFrame:
    return frame("card", column(*items, margins=(16, 14, 16, 14)))


def fill_the_room(view: QWidget) -> None:
    """Its own idea of a good height would make the whole page scroll."""
    policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
    policy.setVerticalStretch(1)
    view.setSizePolicy(policy)
    view.setMinimumHeight(64)


def plain_text(name: str) -> QPlainTextEdit:
    """A model's text exactly as it is, to be read and copied."""
    view = styled(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "bare")
    view.setAccessibleName(name)
    view.setFont(code_font("small"))
    fill_the_room(view)
    view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    view.document().setDocumentMargin(0)
    return view


def table(name: str) -> QTableView:
    view = QTableView()
    view.setAccessibleName(name)
    fill_the_room(view)
    view.setShowGrid(False)
    view.setWordWrap(False)
    view.setTabKeyNavigation(False)
    view.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    view.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 13)
    header = view.horizontalHeader()
    header.setFont(font("small", strong=True))
    header.setHighlightSections(False)
    header.setSectionsClickable(False)
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    return view
