"""The open chat's system prompt and sampling options, with presets."""

from functools import partial
from itertools import groupby
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QInputDialog, QScrollArea, QVBoxLayout, QWidget

from rushlight.engine.sampling import OPTIONS, SamplingOptions
from rushlight.history.records import ChatSettings
from rushlight.ui.settings.field import OptionField
from rushlight.ui.text_input import TextInput
from rushlight.ui.widgets import (
    STRETCH,
    add_item,
    button,
    column,
    confirm,
    frame,
    label,
    popup_menu,
    row,
    styled,
)
from rushlight.ui.workspace import Workspace

WIDTH = 300


class SettingsPanel(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        styled(self, "inspector")
        self._store, self._host, self._notices = workspace.store, workspace.host, workspace.notices
        self._autosave = workspace.autosave
        self._chat_id, self._model = 0, self._host.model
        self.system_prompt = TextInput("System prompt", lines=(4, 12), size="normal", submits=False)
        self.system_prompt.setPlaceholderText("How the model should behave")
        self.system_prompt.textChanged.connect(self._on_prompt_typed)
        self.system_prompt.refused.connect(lambda why: self._notices.post("action", why))
        self.fields = {option.name: OptionField(option) for option in OPTIONS}
        self.presets = button("Presets", self._show_presets, "quiet")
        self.reset = button("Reset", partial(self._replace_all, ChatSettings(), "reset"), "quiet")
        self.reset.setToolTip("Go back to the model's recommended values")
        title = label("Chat settings", "reading", strong=True)
        header = row(title, STRETCH, self.presets, self.reset, spacing=0, margins=(16, 12, 8, 10))
        content = styled(QWidget(), "bare")
        content.setLayout(self._form())
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        scroller.setWidget(content)
        self.setLayout(column(header, scroller, spacing=0))
        self.setFixedWidth(WIDTH)
        self._host.changed.connect(self._on_host_changed)

    def open(self, chat_id: int) -> None:
        self._chat_id = chat_id
        with self._notices.reporting():
            settings = self._store.settings(chat_id)
            with QSignalBlocker(self.system_prompt):
                self.system_prompt.set_text(settings.system_prompt)
            values = self._recommended().changed(settings.sampling)
            for name, field in self.fields.items():
                field.show_value(getattr(values, name), changed=name in settings.sampling)

    def _form(self) -> QVBoxLayout:
        prompt = frame("field", column(self.system_prompt, margins=(8, 6, 4, 6)))
        form = column(label("System prompt", strong=True), prompt, margins=(16, 8, 6, 20))
        for group, options in groupby(OPTIONS, key=lambda option: option.group):
            form.addSpacing(14)
            form.addWidget(label(group, strong=True))
            for option in options:
                field = self.fields[option.name]
                field.edited.connect(self._set_option)
                field.reset_requested.connect(self._reset_option)
                form.addWidget(field)
        form.addStretch()
        return form

    def _recommended(self) -> SamplingOptions:
        return SamplingOptions().changed(self._model.sampling if self._model else {})

    def _change(self, **changes: Any) -> None:
        settings = replace(self._store.settings(self._chat_id), **changes)
        self._store.hold_settings(self._chat_id, settings)
        self._autosave.soon()

    def _on_prompt_typed(self) -> None:
        self._change(system_prompt=self.system_prompt.text())

    def _set_option(self, name: str, value: Any) -> None:
        sampling = self._store.settings(self._chat_id).sampling | {name: value}
        if value == getattr(self._recommended(), name):
            del sampling[name]
        self._change(sampling=sampling)
        self.fields[name].reset.setVisible(name in sampling)

    def _reset_option(self, name: str) -> None:
        self._set_option(name, getattr(self._recommended(), name))
        self.open(self._chat_id)

    def _replace_all(self, settings: ChatSettings, how: str) -> None:
        chat_id, before = self._chat_id, self._store.settings(self._chat_id)

        def undo() -> None:
            self._store.hold_settings(chat_id, before)
            self._autosave.soon()
            self._notices.clear("action")
            self.open(self._chat_id)

        self._change(system_prompt=settings.system_prompt, sampling=settings.sampling)
        self.open(chat_id)
        if before.system_prompt or before.sampling:
            done = f"The chat's settings were {how}."
            self._notices.post("action", done, ("Undo", undo), error=False, seconds=12)

    def _show_presets(self) -> None:
        with self._notices.reporting():
            presets, menu = self._store.presets(), popup_menu(self)
            for name, settings in presets.items():
                add_item(menu, name, partial(self._replace_all, settings, "replaced"))
            menu.addSeparator()
            add_item(menu, "Save as a preset…", self._save_preset)
            if presets:
                deleting = menu.addMenu("Delete a preset")
                for name in presets:
                    add_item(deleting, name, partial(self._delete_preset, name))
            menu.popup(self.presets.mapToGlobal(self.presets.rect().bottomLeft()))

    def _save_preset(self) -> None:
        typed, accepted = QInputDialog.getText(self, "Save as a preset", "Name")
        if not accepted or not (name := " ".join(typed.split())):
            return
        with self._notices.reporting():
            if name not in self._store.presets() or self._agrees("Replace", name):
                settings = replace(self._store.settings(self._chat_id), thinking=None)
                self._store.save_preset(name, settings)

    def _delete_preset(self, name: str) -> None:
        if self._agrees("Delete", name):
            with self._notices.reporting():
                self._store.delete_preset(name)

    def _agrees(self, verb: str, name: str) -> bool:
        detail = "Chats that were set from it keep their settings."
        return confirm(self, f"{verb} the preset “{name}”?", detail, verb)

    def _on_host_changed(self) -> None:
        if self._host.model != self._model:
            self._model = self._host.model
            self.open(self._chat_id)
