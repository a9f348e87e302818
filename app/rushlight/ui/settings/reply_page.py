"""The system prompt, the stop texts and every sampling option, the everyday ones first."""

from typing import Any

from PySide6.QtWidgets import QWidget

from rushlight.engine.sampling import OPTIONS, SamplingOptions
from rushlight.service.requests import policy_of, sampling_for
from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.controls.widgets import column, frame, label
from rushlight.ui.settings.editing import SettingsEditor
from rushlight.ui.settings.field import OptionField
from rushlight.ui.settings.phone_version import PhoneVersionChoice
from rushlight.ui.settings.stop_texts import StopTextsField
from rushlight.ui.settings.switch import Switch
from rushlight.ui.workspace import Workspace

_EVERYDAY = "temperature", "max_tokens"
_USUAL = "top_p", "top_k", "min_p", "repeat_penalty", "seed"


class ReplyPage(QWidget):
    def __init__(self, workspace: Workspace, editor: SettingsEditor) -> None:
        super().__init__()
        self._editor, self._host = editor, workspace.host
        self._model = self._host.model
        self.system_prompt = TextInput("System prompt", lines=(4, 12), size="normal", submits=False)
        self.system_prompt.setPlaceholderText("How the model should behave")
        self.system_prompt.textChanged.connect(self._on_prompt_typed)
        self.system_prompt.refused.connect(lambda why: workspace.notices.post("action", why))
        self.fields = {option.name: OptionField(option) for option in OPTIONS}
        self.phone = Switch("Match phone", "Prompt and sample as react-native-executorch does.")
        self.phone.box.clicked.connect(editor.set_match_phone)
        self.phone_version = PhoneVersionChoice()
        self.phone_version.chosen.connect(editor.set_phone_version)
        prompt = frame("field", column(self.system_prompt, margins=(8, 6, 4, 6)))
        self.stop_texts = StopTextsField()
        self.stop_texts.edited.connect(lambda texts: editor.change(stop_texts=texts))
        for field in self.fields.values():
            field.edited.connect(self._set_option)
            field.reset_requested.connect(self._reset_option)
        groups: dict[str, list[QWidget]] = {
            "Reply": [*(self.fields[name] for name in _EVERYDAY), self.stop_texts],
            "Sampling": [self.fields[name] for name in _USUAL],
        }
        for option in OPTIONS:
            if option.name not in (*_EVERYDAY, *_USUAL):
                heading = "Sampling" if option.group == "Filters" else option.group
                groups.setdefault(heading, []).append(self.fields[option.name])
        groups["Testing"] = [self.phone, self.phone_version]
        form = column(label("System prompt", strong=True), prompt)
        for heading, controls in groups.items():
            form.addLayout(column(label(heading, strong=True), *controls, margins=(0, 14, 0, 0)))
        self.setLayout(form)
        editor.replaced.connect(self._fill)
        self._host.changed.connect(self._on_host_changed)
        self._fill()

    def _fill(self) -> None:
        settings = self._editor.settings
        self.system_prompt.fill(settings.system_prompt)
        self.stop_texts.show_texts(settings.stop_texts)
        self.phone.box.setChecked(settings.match_phone)
        self.phone_version.show_version(settings.phone_version)
        self.phone_version.setVisible(settings.match_phone)
        values = self._recommended().changed(settings.sampling)
        for name, field in self.fields.items():
            field.show_value(getattr(values, name), changed=name in settings.sampling)

    def _recommended(self) -> SamplingOptions:
        return sampling_for(self._model, {}, policy_of(self._editor.settings))

    def _on_prompt_typed(self) -> None:
        self._editor.change(system_prompt=self.system_prompt.text())

    def _set_option(self, name: str, value: Any) -> None:
        sampling = self._editor.settings.sampling | {name: value}
        if value == getattr(self._recommended(), name):
            del sampling[name]
        self._editor.change(sampling=sampling)
        self.fields[name].reset.setVisible(name in sampling)

    def _reset_option(self, name: str) -> None:
        self._set_option(name, getattr(self._recommended(), name))
        self._fill()

    def _on_host_changed(self) -> None:
        if self._host.model != self._model:
            self._model = self._host.model
            self._fill()
