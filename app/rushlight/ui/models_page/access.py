"""Access to a gated model: its licence page, and a field for a token."""

from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLineEdit, QPushButton, QWidget

from rushlight.errors import RushlightError
from rushlight.futures import detached
from rushlight.models.progress import Reporter
from rushlight.ui.controls.background import Background
from rushlight.ui.controls.widgets import button, column, label, row, styled

TOKEN_IS_KEPT = "The token is stored on this computer, and is sent to Hugging Face only."

_BUTTON_WIDTH = 120


class AccessPanel(QFrame):
    logged_in = Signal()

    def __init__(self) -> None:
        super().__init__()
        styled(self, "notice")
        self.page = ""
        self.open_page = button("Open its page", lambda: _open(self.page))
        self.field = TokenField("3. Paste it here: hf_…")
        self.field.logged_in.connect(self.logged_in)
        self.setLayout(
            column(
                label("Its publisher asks you to accept a licence first", strong=True, wrap=True),
                _step("1. Sign in to Hugging Face, and accept it.", self.open_page),
                _step("2. Make a token with read access.", button("Open tokens", open_tokens_page)),
                self.field,
                label(TOKEN_IS_KEPT, "small", "muted", wrap=True),
                margins=(14, 12, 14, 12),
            )
        )


class TokenField(QWidget):
    """The hub checks a token before it is stored."""

    logged_in = Signal()

    def __init__(self, placeholder: str) -> None:
        super().__init__()
        self._background = Background(self)
        self.token = QLineEdit(placeholderText=placeholder)
        self.token.setEchoMode(QLineEdit.EchoMode.Password)
        self.token.setAccessibleName("Hugging Face token")
        self.token.returnPressed.connect(self._log_in)
        self.save = button("Save token", self._log_in)
        self.save.setMinimumWidth(_BUTTON_WIDTH)
        self.save.setEnabled(False)
        self.token.textChanged.connect(lambda text: self.save.setEnabled(bool(text.strip())))
        self.problem = label(size="small", tone="danger", wrap=True)
        self.problem.hide()
        self.token.textChanged.connect(self.problem.hide)
        self.setLayout(column(row(self.token, self.save), self.problem))

    def _log_in(self) -> None:
        if self.save.isEnabled():
            self.save.setEnabled(False)
            self.token.setReadOnly(True)
            self._background.watch(detached(partial(_log_in, self.token.text())), self._on_answer)

    def _on_answer(self, outcome: Future[None]) -> None:
        self.token.setReadOnly(False)
        self.problem.hide()
        try:
            outcome.result()
        except RushlightError as error:
            self.problem.setText(str(error))
            self.problem.show()
            self.save.setEnabled(True)
        else:
            self.token.clear()
            self.logged_in.emit()


def _step(words: str, action: QPushButton) -> QHBoxLayout:
    action.setMinimumWidth(_BUTTON_WIDTH)
    line = row(label(words, wrap=True), action)
    line.setStretch(0, 1)
    return line


def _log_in(token: str) -> None:
    from rushlight.models.hub import api as hub_api  # Late: the HTTP stack is slow to load.

    hub_api.log_in(token, Reporter())


def open_tokens_page() -> None:
    from rushlight.models.hub import api as hub_api

    _open(hub_api.tokens_page())


def _open(address: str) -> None:
    QDesktopServices.openUrl(QUrl(address))
