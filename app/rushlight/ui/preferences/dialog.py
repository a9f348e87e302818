"""The dialog itself: a list of sections, and the chosen one's rows."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QDialog, QStackedWidget, QWidget

from rushlight.models.library import ModelLibrary
from rushlight.ui.chat.model_picker import ModelPicker
from rushlight.ui.controls.columns import scrolling
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.widgets import STRETCH, IconButton, button, column, frame, label, row
from rushlight.ui.preferences.declared_rows import (
    ListRow,
    NumberRow,
    SegmentsRow,
    SwitchRow,
    TextRow,
)
from rushlight.ui.preferences.draft_row import DraftModelRow
from rushlight.ui.preferences.machine_rows import DeviceRow, MemoryBudgetRow, ThreadsRow
from rushlight.ui.preferences.models_rows import HubTokenRow, ModelsFolderRow
from rushlight.ui.preferences.rows import PreferenceRow, card
from rushlight.ui.preferences.server_rows import ServerSwitchRow
from rushlight.ui.server_page.access_card import AccessCard
from rushlight.ui.session.preferences import FILE_NAME, declarations, shown
from rushlight.ui.workspace import Workspace
from rushlight.ui.zoom import Zoom

_ICONS = {
    "General": "gear",
    "Chats": "chat",
    "Performance": "gauge",
    "Models": "models",
    "Server": "server",
}
_SIZE, _LEAST = QSize(800, 560), QSize(420, 360)
_ROOMY_WIDTH = 640
_LIST_WIDTHS = 54, 180
_NUMBER_ROWS = {"threads": ThreadsRow, "memory_budget_gb": MemoryBudgetRow}


class PreferencesDialog(QDialog):
    """A change takes effect as it is made. A section is built when it is first turned to."""

    move_requested = Signal(object)
    """The models' new folder, or None if they have to be located."""

    def __init__(
        self,
        workspace: Workspace,
        library: ModelLibrary,
        picker: ModelPicker,
        zoom: Zoom,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._workspace, self._library, self._picker, self._zoom = workspace, library, picker, zoom
        self._editor = workspace.preference_editor
        self.setWindowTitle("Preferences")
        self.setModal(True)
        self.addActions(zoom.actions)
        self.rows: dict[str, PreferenceRow] = {}
        self.notices = Notices()
        self._sections: dict[str, QWidget] = {}
        self._section = next(iter(_ICONS))
        self._places = {
            name: IconButton(icon, name, partial(self.turn_to, name), look="item", size=34)
            for name, icon in _ICONS.items()
        }
        for place in self._places.values():
            place.setCheckable(True)
        self._heading = label("Preferences", "reading", strong=True)
        self._heading.setContentsMargins(10, 10, 0, 14)
        places = column(self._heading, *self._places.values(), STRETCH, spacing=2)
        self._list = frame("sidebar", column(places, margins=(10, 10, 10, 10)))
        self._title = label("", "title", strong=True)
        self._stack = QStackedWidget()
        header = column(self._title, self.notices, spacing=10, margins=(24, 19, 24, 13))
        footer = row(STRETCH, button("Done", self._on_done, "primary"), margins=(24, 10, 24, 16))
        self.setLayout(row(self._list, column(header, self._stack, footer, spacing=0), spacing=0))
        self.setMinimumSize(_LEAST)
        self._editor.changed.connect(self._on_changed)

    def present(self) -> None:
        parent = self.parentWidget()
        assert parent
        self.resize(_SIZE.boundedTo(parent.size() - QSize(20, 20)))
        self.show()
        self.turn_to(self._section)
        self._places[self._section].setFocus(Qt.FocusReason.ActiveWindowFocusReason)

    def turn_to(self, section: str) -> None:
        self._finish_typing()
        self.notices.clear("action")
        if section not in self._sections:
            content = column(*self._cards(section), STRETCH, spacing=12, margins=(0, 0, 0, 4))
            self._sections[section] = scrolling(content)
            self._stack.addWidget(self._sections[section])
        self._section = section
        self._stack.setCurrentWidget(self._sections[section])
        self._title.setText(section)
        for name, place in self._places.items():
            place.setChecked(name == section)
        self._refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a box confirms that box, and must not press some button as well.
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._finish_typing()

    def resizeEvent(self, event: QResizeEvent) -> None:
        roomy = self.width() >= _ROOMY_WIDTH
        self._list.setFixedWidth(_LIST_WIDTHS[roomy])
        self._heading.setVisible(roomy)
        for name, place in self._places.items():
            place.change(_ICONS[name], name, name if roomy else "")

    def _cards(self, section: str) -> list[QWidget]:
        rows: dict[str, PreferenceRow]
        more: list[QWidget] = []
        if section == "Models":
            rows = {"folder": ModelsFolderRow(self._library, self._move), "token": HubTokenRow()}
        elif section == "Server":
            more = [access := AccessCard(self._workspace.serving, self.notices)]
            rows = {"server": ServerSwitchRow(self._workspace.serving, access)}
        else:
            rows = {
                name: self._row(name)
                for name, declared in declarations().items()
                if declared.shown and declared.shown.section == section
            }
        self.rows |= rows
        return [card(*rows.values()), *more]

    def _row(self, name: str) -> PreferenceRow:
        match shown(name).control:
            case "switch":
                return SwitchRow(self._editor, name)
            case "segments":
                return (DeviceRow if name == "device" else SegmentsRow)(self._editor, name)
            case "list":
                return ListRow(self._editor, name, partial(self._choices, name))
            case "number":
                return _NUMBER_ROWS.get(name, NumberRow)(self._editor, name)
            case "text":
                return TextRow(self._editor, name)
            case "draft":
                return DraftModelRow(self._workspace, self._library, name)

    def _choices(self, name: str) -> dict[Any, str]:
        declared = dict(shown(name).choices)
        match shown(name).source:
            case "models":
                return declared | self._picker.installed()
            case "presets":
                return declared | {preset: preset for preset in self._workspace.store.presets()}
            case "screen":
                return {step: declared[step] for step in self._zoom.steps()}
            case None:
                return declared

    def _shown_rows(self) -> list[PreferenceRow]:
        section = self._sections.get(self._section)
        return section.findChildren(PreferenceRow) if section else []

    def _refresh(self) -> None:
        for each in self._shown_rows():
            each.refresh()

    def _finish_typing(self) -> None:
        for each in self._shown_rows():
            each.finish()

    def _on_changed(self) -> None:
        if not self.isVisible():
            return
        self._finish_typing()
        self._refresh()
        if self._editor.is_saved:
            self.notices.clear("saving")
        else:
            self.notices.post("saving", f"Cannot save {FILE_NAME}, so this lasts until you quit.")

    def _on_done(self) -> None:
        if all(each.submit() for each in self._shown_rows()):
            self.accept()

    def _move(self, target: Path | None) -> None:
        self.accept()
        self.move_requested.emit(target)
