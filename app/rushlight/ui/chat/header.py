"""Above the chat: the model, and the folder, preset or system prompt that its replies follow."""

from contextlib import suppress

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtWidgets import QLayout, QWidget

from rushlight.chat.reading import listed
from rushlight.history.errors import StoreError
from rushlight.history.folders import Folder
from rushlight.history.records import ChatSettings
from rushlight.history.titles import one_line
from rushlight.ui.chat.model_picker import ModelPicker
from rushlight.ui.controls.theme import font
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    IconButton,
    counted,
    plain_tooltip,
    row,
)
from rushlight.ui.documents.indexing_status import IndexingStatus
from rushlight.ui.settings.editing import SettingsEditor
from rushlight.ui.workspace import Workspace

_MARGIN, _GAP = 10, 4
_NARROWEST_CAPTION, _WIDEST_CAPTION = 56, 160
_QUOTED_CHARACTERS = 400


class HeaderPill(IconButton):
    """Hidden while it has nothing to say. In a narrow window it is its icon alone."""

    def __init__(self, icon: str) -> None:
        super().__init__(icon, "", look="outlined")
        self.setFont(font("small"))
        self.bare_width = self.sizeHint().width()
        self.words = self._name = self._tip = ""
        self.hide()

    def say(self, words: str, name: str = "", tip: str = "") -> None:
        self.words, self._name, self._tip = one_line(words[:100]), name, tip
        self.setVisible(bool(words))

    def fit(self, room: int) -> int:
        """Returns how much of this room, beside its icon, it has taken."""
        caption = self.fontMetrics().elidedText(self.words, Qt.TextElideMode.ElideRight, room - 12)
        self.change(self._icon, self._name, caption if room else "")
        self.setAccessibleDescription(self._tip)
        self.setToolTip(plain_tooltip(f"{self._name}\n{self._tip}".strip()))
        return self.sizeHint().width() - self.bare_width


class ChatHeader(QWidget):
    folder_requested = Signal(int)
    settings_requested = Signal()

    def __init__(self, workspace: Workspace, picker: ModelPicker, editor: SettingsEditor) -> None:
        super().__init__()
        self._store, self._picker, self._editor = workspace.store, picker, editor
        self._folder: Folder | None = None
        self._prompt_is_folders = False
        self.sidebar_button = IconButton("sidebar", "Show or hide the chat list", size=34)
        self.settings_button = IconButton("settings", "Chat settings", size=34)
        self.settings_button.setCheckable(True)
        self.model_status = ElidedLabel("small", "muted")
        self._unload_button = IconButton("eject", "Unload the model", picker.unload_chosen)
        self.indexing_status = IndexingStatus(workspace.indexing)
        self.folder, self.prompt = HeaderPill("folder"), HeaderPill("text")
        self.folder.clicked.connect(self._request_folder)
        self.prompt.clicked.connect(self._request_prompt)
        self._row = row(
            *(self.sidebar_button, picker, self.model_status, self._unload_button, STRETCH),
            *(self.indexing_status, self.folder, self.prompt, self.settings_button),
            spacing=_GAP,
            margins=(_MARGIN, 9, _MARGIN, 7),
        )
        self._row.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(self._row)
        editor.changed.connect(self.refresh)
        editor.presets_changed.connect(self.refresh)

    def show_model(self) -> None:
        self.model_status.setText(self._picker.summary)
        self._unload_button.setVisible(self._picker.status == "Loaded")

    def refresh(self) -> None:
        own, self._folder, presets = self._editor.settings, None, {}
        with suppress(StoreError):  # The chat's own page says what is wrong with the history.
            self._folder = self._store.folders.of_chat(self._editor.chat_id)
            presets = self._store.presets()
        if folder := self._folder:
            self.folder.say(folder.name, f"Folder: {folder.name}", _what_it_adds(folder))
        else:
            self.folder.say("")
        prompt = (folder.added_to(own) if folder else own).system_prompt.strip()
        quote = prompt[:_QUOTED_CHARACTERS] + "…" * (len(prompt) > _QUOTED_CHARACTERS)
        preset = _preset_of(own, presets)
        self._prompt_is_folders = not (preset or own.system_prompt.strip())
        if preset:
            self.prompt.say(preset, f"Preset: {preset}", quote)
        else:
            self.prompt.say(own.system_prompt.strip() or prompt, "System prompt in force", quote)
        self._fit()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.sizeHint().height())

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._fit()
        return super().event(event)

    def _fit(self) -> None:
        """The memory gives way first, then the pills' words. Last, the picker shrinks itself."""
        pills = [pill for pill in (self.folder, self.prompt) if pill.words]
        buttons = self.sidebar_button, self._unload_button, self.settings_button
        others = [
            each for each in (*buttons, self._picker, self.indexing_status) if not each.isHidden()
        ]
        spare = self.width() - 2 * _MARGIN - sum(each.sizeHint().width() + _GAP for each in others)
        spare -= sum(pill.bare_width + _GAP for pill in pills)
        for place, pill in enumerate(sorted(pills, key=lambda pill: len(pill.words))):
            share = min(spare // (len(pills) - place), _WIDEST_CAPTION)
            spare -= pill.fit(share if share >= _NARROWEST_CAPTION else 0)
        self.model_status.setVisible(spare >= self.model_status.sizeHint().width() + _GAP)

    def _request_folder(self) -> None:
        if self._folder:
            self.folder_requested.emit(self._folder.id)

    def _request_prompt(self) -> None:
        if self._prompt_is_folders:
            self._request_folder()
        else:
            self.settings_requested.emit()


def _preset_of(settings: ChatSettings, presets: dict[str, ChatSettings]) -> str:
    """The one that these settings equal, in all that a preset sets."""

    def compared(each: ChatSettings) -> ChatSettings:
        return replace(each.without_grant(), thinking=None)

    if (own := compared(settings)) == ChatSettings():
        return ""
    return next((name for name, preset in presets.items() if compared(preset) == own), "")


def _what_it_adds(folder: Folder) -> str:
    settings = folder.settings
    counts = (
        (len(folder.documents), "document"),
        (len(settings.folders), "searched folder"),
        (len(settings.collections), "collection"),
    )
    parts = ["a system prompt"] * bool(settings.system_prompt.strip())
    parts += (counted(number, noun) for number, noun in counts if number)
    return f"It gives this chat {listed(parts, 4)}." if parts else ""
