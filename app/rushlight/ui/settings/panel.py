"""The open chat's settings on three pages, with presets and a reset above them."""

from functools import partial
from typing import Literal

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from rushlight.history.records import ChatSettings
from rushlight.ui.controls.name_dialog import ask_name
from rushlight.ui.controls.tabs import Tabs
from rushlight.ui.controls.widgets import (
    STRETCH,
    add_item,
    button,
    column,
    confirm,
    label,
    popup_menu,
    row,
    styled,
)
from rushlight.ui.settings.editing import SettingsEditor
from rushlight.ui.settings.format_page import FormatPage
from rushlight.ui.settings.reply_page import ReplyPage
from rushlight.ui.settings.tools_page import ToolsPage
from rushlight.ui.workspace import Workspace

PageName = Literal["General", "Tools", "Format"]

WIDTH = 300


class SettingsPanel(QFrame):
    def __init__(self, workspace: Workspace, editor: SettingsEditor) -> None:
        super().__init__()
        styled(self, "inspector")
        self._store, self._notices, self._editor = workspace.store, workspace.notices, editor
        self._preferences = workspace.preference_editor
        self.reply = ReplyPage(workspace, editor)
        self.tools = ToolsPage(workspace, editor)
        self.format = FormatPage(workspace, editor)
        self._pages: dict[PageName, QWidget] = {
            "General": self.reply,
            "Tools": self.tools,
            "Format": self.format,
        }
        self._tabs = Tabs(self._pages, self.turn_to, "settings")
        self.presets = button("Presets", self._show_presets, "quiet")
        self.reset = button("Reset", self._reset, "quiet")
        self.reset.setToolTip("Go back to the model's recommended values")
        title = label("Chat settings", "reading", strong=True)
        header = row(title, STRETCH, self.presets, self.reset, spacing=0, margins=(16, 12, 8, 10))
        content = styled(QWidget(), "bare")
        content.setLayout(column(*self._pages.values(), STRETCH, margins=(16, 8, 6, 20)))
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        scroller.setWidget(content)
        bar = scroller.verticalScrollBar()
        bar.rangeChanged.connect(lambda _, most: bar.setEnabled(most > 0))
        bar.setEnabled(False)
        self.setLayout(column(header, row(self._tabs, margins=(16, 0, 16, 8)), scroller, spacing=0))
        self.setFixedWidth(WIDTH)
        self.turn_to("General")

    def turn_to(self, chosen: PageName) -> None:
        for name, page in self._pages.items():
            page.setVisible(name == chosen)
        self._tabs.mark(chosen)

    def is_showing(self, name: PageName) -> bool:
        return self._pages[name].isVisible()

    def _reset(self) -> None:
        self._editor.replace_all(ChatSettings(), "The chat's settings were reset.")

    def _show_presets(self) -> None:
        with self._notices.reporting():
            presets, menu = self._store.presets(), popup_menu(self)
            for name, settings in presets.items():
                done = f"The chat's settings were replaced by “{name}”."
                add_item(menu, name, partial(self._editor.replace_all, settings, done))
            menu.addSeparator()
            add_item(menu, "Save as a preset…", self._save_preset)
            if presets:
                deleting = menu.addMenu("Delete a preset")
                for name in presets:
                    add_item(deleting, name, partial(self._delete_preset, name))
            menu.popup(self.presets.mapToGlobal(self.presets.rect().bottomLeft()))

    def _save_preset(self) -> None:
        if (name := ask_name(self, "Save as a preset", "Save")) is None:
            return
        with self._notices.reporting():
            if name not in self._store.presets() or self._agrees("Replace", name):
                settings = replace(self._editor.settings.without_grant(), thinking=None)
                self._store.save_preset(name, settings)
                self._editor.presets_changed.emit()

    def _delete_preset(self, name: str) -> None:
        if self._agrees("Delete", name):
            with self._notices.reporting():
                self._store.delete_preset(name)
                if self._preferences.value("default_preset") == name:
                    self._preferences.change(default_preset="")
                self._editor.presets_changed.emit()

    def _agrees(self, verb: str, name: str) -> bool:
        detail = "Chats that were set from it keep their settings."
        return confirm(self, f"{verb} the preset “{name}”?", detail, verb)
