"""Where the models are kept, and the token that downloads them."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from rushlight.errors import RushlightError
from rushlight.models.hub import token_store
from rushlight.models.library import ModelLibrary
from rushlight.models.progress import format_size
from rushlight.ui.controls.widgets import (
    ElidedLabel,
    IconButton,
    button,
    confirm,
    frame,
    plain_tooltip,
    row,
)
from rushlight.ui.models_page.access import TOKEN_IS_KEPT, TokenField, open_tokens_page
from rushlight.ui.models_page.page import ask_where_to_move
from rushlight.ui.preferences.rows import PreferenceRow


class ModelsFolderRow(PreferenceRow):
    def __init__(self, library: ModelLibrary, move: Callable[[Path | None], None]) -> None:
        """`move` takes the new folder, or None if the present one has to be located first."""
        super().__init__("Models folder", "")
        self._library, self._move = library, move
        self.path = ElidedLabel()
        self._open = IconButton("folder", "Open the folder", self._open_folder)
        self._button = button("Move…", self._ask)
        line = row(self.path, self._open, margins=(10, 2, 2, 2))
        line.setStretch(0, 1)
        self.put_beside(self._button)
        self.put_below(frame("code", line))

    def refresh(self) -> None:
        lost = self._library.folder_is_lost
        self._button.setText("Locate…" if lost else "Move…")
        try:
            folder, used = self._library.folder, self._library.disk_use()
        except RushlightError as error:
            self.path.setText("Unknown")
            self._open.setEnabled(False)
            self.show_note(str(error), "danger")
            return
        self.show_note("")
        self.path.setText(str(folder))
        self.path.setToolTip(plain_tooltip(str(folder)))
        self._open.setEnabled(folder.is_dir())
        self.about.setText(f"Your models take {format_size(used)}, and move with it.")

    def _open_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._library.folder))

    def _ask(self) -> None:
        if self._library.folder_is_lost:
            self._move(None)
        elif target := ask_where_to_move(self):
            self._move(target)


class HubTokenRow(PreferenceRow):
    def __init__(self) -> None:
        super().__init__("Hugging Face token", f"For gated and private models. {TOKEN_IS_KEPT}")
        self.field = TokenField("Paste a token: hf_…")
        self.field.logged_in.connect(self.refresh)
        self._make = button("Make one", open_tokens_page)
        self._remove = button("Remove", self._log_out)
        actions = QWidget()
        actions.setLayout(row(self._make, self._remove))
        self.put_beside(actions)
        self.put_below(self.field)

    def refresh(self) -> None:
        stored = token_store.is_stored()
        self._make.setVisible(not stored)
        self._remove.setVisible(stored)
        if variable := token_store.overriding_variable():
            self.show_note(f"{variable} is set, and is used in place of a stored token.")
        else:
            self.show_note("A token is stored." if stored else "", "success")

    def submit(self) -> bool:
        if not self.field.token.text().strip() or self.field.problem.isVisibleTo(self):
            self.field.token.clear()
            return True
        self.field.save.click()
        return False

    def _log_out(self) -> None:
        detail = "Other programs that use Hugging Face's login on this computer lose it too."
        if confirm(self, "Remove the token?", detail, "Remove"):
            try:
                token_store.remove()
            except RushlightError as error:
                self.show_note(str(error), "danger")
            else:
                self.refresh()
