"""The open chat's settings, as the pages of the panel read and change them."""

from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from rushlight.chat.policy import PhoneVersion
from rushlight.history.records import ChatSettings
from rushlight.ui.workspace import Workspace


class SettingsEditor(QObject):
    changed = Signal()
    replaced = Signal()
    """They were changed other than through a control, so every control must be filled again."""
    presets_changed = Signal()

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._autosave = workspace.store, workspace.autosave
        self._notices = workspace.notices
        self.chat_id = 0
        self.settings = ChatSettings()

    def open(self, chat_id: int) -> None:
        self.chat_id, self.settings = chat_id, ChatSettings()
        with self._notices.reporting():
            self.settings = self._store.settings(chat_id)
        self.replaced.emit()
        self.changed.emit()

    def change(self, **changes: Any) -> None:
        self.settings = replace(self.settings, **changes)
        self._hold(self.chat_id, self.settings)
        self.changed.emit()

    def put(self, chat_id: int, settings: ChatSettings) -> None:
        """For any chat, open or not."""
        self._hold(chat_id, settings)
        if chat_id == self.chat_id:
            self.open(chat_id)

    def set_match_phone(self, on: bool) -> None:
        self.change(match_phone=on)
        self.replaced.emit()  # Match phone has other defaults.

    def set_phone_version(self, version: PhoneVersion) -> None:
        self.change(phone_version=version)
        self.replaced.emit()

    def replace_all(self, settings: ChatSettings, announcement: str) -> None:
        """The Think switch and the folders stay, and the rest can be undone."""
        chat_id, before = self.chat_id, self.settings

        def undo() -> None:
            self._hold(chat_id, before)
            self._notices.clear("action")
            self.open(self.chat_id)

        kept = ChatSettings(thinking=before.thinking).with_grant_of(before)
        self._hold(chat_id, replace(settings, thinking=kept.thinking).with_grant_of(kept))
        self.open(chat_id)
        if before != kept:
            self._notices.post("action", announcement, ("Undo", undo), error=False, seconds=12)

    def _hold(self, chat_id: int, settings: ChatSettings) -> None:
        self._store.hold_settings(chat_id, settings)
        self._autosave.soon()
