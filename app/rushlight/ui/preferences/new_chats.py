"""What a new chat starts with: the default model, preset, system prompt and Think switch."""

from msgspec.structs import replace
from PySide6.QtCore import QObject

from rushlight.history.records import ChatSettings
from rushlight.models.library import InstalledModel
from rushlight.ui.chat.model_picker import ModelPicker
from rushlight.ui.chat.page import ChatPage
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.workspace import Workspace

_SETTINGS = "default_preset", "default_system_prompt"


def model_to_open_with(preferences: Preferences, picker: ModelPicker) -> str:
    default = preferences.default_model
    return default if default and default in picker.installed() else preferences.model


class NewChatDefaults(QObject):
    """The history reuses a blank chat, so the defaults are only lent until it is written in.

    They never replace settings that the user has changed there.
    """

    def __init__(self, workspace: Workspace, page: ChatPage, picker: ModelPicker) -> None:
        super().__init__(page)
        self._store, self._preferences = workspace.store, workspace.preferences
        self._host, self._turns, self._notices = workspace.host, workspace.turns, workspace.notices
        self._editor, self._picker = page.settings, picker
        self._chat_id, self._lent = 0, ChatSettings()
        self._to_replace: InstalledModel | None = None
        """The model that the default takes over from, once it has finished its reply."""
        page.opened.connect(self._on_opened)
        workspace.preference_editor.changed.connect(self._on_preference_changed)
        self._editor.presets_changed.connect(self._renew)
        self._turns.ended.connect(self._on_turn_ended)

    def _on_opened(self, chat_id: int) -> None:
        with self._notices.reporting():
            if self._is_blank(self._chat_id):
                self._exchange(self._lent, ChatSettings())
            self._chat_id, self._to_replace = chat_id, None
            self._lent = self._defaults()
            if self._is_blank(chat_id):
                self._exchange(ChatSettings(), self._lent)
                self._set_thinking()
                self._choose_model()

    def _on_preference_changed(self, name: str) -> None:
        with self._notices.reporting():
            if name in _SETTINGS:
                self._renew()
            elif name == "thinking" and self._is_unanswered():
                self._set_thinking()
            elif name == "default_model" and self._is_unanswered():
                self._choose_model()

    def _on_turn_ended(self) -> None:
        waited, self._to_replace = self._to_replace, None
        with self._notices.reporting():
            if waited and waited == self._host.model and self._is_unanswered():
                self._choose_model()

    def _renew(self) -> None:
        before, self._lent = self._lent, self._defaults()
        if self._is_unanswered():
            self._exchange(before, self._lent)

    def _defaults(self) -> ChatSettings:
        name, prompt = self._preferences.default_preset, self._preferences.default_system_prompt
        preset = self._store.presets().get(name, ChatSettings()) if name else ChatSettings()
        if prompt.strip() and not preset.system_prompt.strip() and not self._folder_has_prompt():
            return replace(preset, system_prompt=prompt)
        return preset

    def _folder_has_prompt(self) -> bool:
        chat = self._store.chat(self._chat_id)
        folder = self._store.folders.get(chat.folder_id) if chat and chat.folder_id else None
        return bool(folder and folder.settings.system_prompt.strip())

    def _exchange(self, old: ChatSettings, new: ChatSettings) -> None:
        present = self._store.settings(self._chat_id)

        def as_here(settings: ChatSettings) -> ChatSettings:
            return replace(settings, thinking=present.thinking).with_grant_of(present)

        if old != new and present == as_here(old):
            self._editor.put(self._chat_id, as_here(new))

    def _set_thinking(self) -> None:
        present, wanted = self._store.settings(self._chat_id), self._preferences.thinking
        if present.thinking != wanted:
            self._editor.put(self._chat_id, replace(present, thinking=wanted))

    def _choose_model(self) -> None:
        name, model = self._preferences.default_model, self._host.model
        if not name or model is None or model.name == name:
            return
        if self._turns.current:  # A change of model would stop that reply.
            self._to_replace = model
        elif name in self._picker.installed():
            self._picker.restore(name)

    def _is_unanswered(self) -> bool:
        return bool(self._store.chat(self._chat_id)) and not self._store.branch(self._chat_id)

    def _is_blank(self, chat_id: int) -> bool:
        store = self._store
        return bool(store.chat(chat_id)) and not (
            store.branch(chat_id) or store.draft(chat_id) or store.draft_attachments(chat_id)
        )
