"""The form for where the server listens, and who may ask."""

import secrets
from contextlib import suppress

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QFrame, QLineEdit

from rushlight.errors import RushlightError
from rushlight.server import DEFAULT_HOST, DEFAULT_PORT
from rushlight.server.access import Access
from rushlight.ui.controls.numbers import read_whole_number
from rushlight.ui.controls.widgets import (
    STRETCH,
    CopyButton,
    IconButton,
    button,
    column,
    label,
    plain_tooltip,
    row,
    styled,
)
from rushlight.ui.session.serving import ServerSettings

_PORT_WIDTH = 72
_ADVICE = "For other machines: host 0.0.0.0, and a key."


class AccessCard(QFrame):
    applied = Signal()

    def __init__(self) -> None:
        super().__init__()
        styled(self, "card")
        self.host = self._field("Host", DEFAULT_HOST, "0.0.0.0 lets other machines ask.")
        self.port = self._field("Port", str(DEFAULT_PORT), "0 takes any free port.")
        self.key = self._field("API key", "None", "Clients must send it, if there is one.")
        self.origins = self._field(
            "Allowed web pages",
            "None",
            "Origins such as http://localhost:3000, with commas between.",
        )
        self.port.setFixedWidth(_PORT_WIDTH)
        self.key.setEchoMode(QLineEdit.EchoMode.Password)
        self._fields = self.host, self.port, self.key, self.origins
        self._stored: list[str] | None = None
        self._apply = button("Apply", self.applied.emit)
        new_key = IconButton("regenerate", "Make a new key", self._make_key)
        key_line = row(self.key, new_key, CopyButton("Copy key", self.key.text), spacing=2)
        self.setLayout(
            column(
                row(label("Access", strong=True), STRETCH, self._apply),
                row(_captioned(self.host), _captioned(self.port)),
                _captioned(self.key, key_line),
                _captioned(self.origins),
                label(_ADVICE, "small", "muted", wrap=True),
                STRETCH,
                spacing=10,
                margins=(16, 12, 16, 16),
            )
        )

    @property
    def is_edited(self) -> bool:
        return [field.text() for field in self._fields] != self._stored

    def show_settings(self, settings: ServerSettings) -> None:
        port = "" if settings.port is None else str(settings.port)
        self._stored = [settings.host, port, settings.api_key, ", ".join(settings.origins)]
        for field, text in zip(self._fields, self._stored, strict=True):
            field.setText(text)
            field.setCursorPosition(0)
        self._on_edited()

    def show_running(self, running: bool) -> None:
        self._apply.setText("Apply and restart" if running else "Apply")

    def typed(self) -> tuple[Access, int | None]:
        port, origins = self.port.text().strip(), self.origins.text().replace(",", " ").split()
        access = Access(self.host.text().strip() or DEFAULT_HOST, self.key.text(), tuple(origins))
        return access, _port(port) if port else None

    def _field(self, name: str, placeholder: str, hint: str) -> QLineEdit:
        field = QLineEdit(placeholderText=placeholder)
        field.setAccessibleName(name)
        field.setToolTip(plain_tooltip(hint))
        field.textChanged.connect(self._on_edited)
        field.returnPressed.connect(lambda: self._apply.click())
        return field

    def _on_edited(self) -> None:
        self._apply.setEnabled(self.is_edited)

    def _make_key(self) -> None:
        self.key.setText(f"rl-{secrets.token_urlsafe(24)}")


def _port(typed: str) -> int:
    with suppress(ValueError):
        if 0 <= (port := read_whole_number(typed)) <= 65535:
            return port
    raise RushlightError("The port must be a number from 0 to 65535.")


def _captioned(field: QLineEdit, line: QBoxLayout | None = None) -> QBoxLayout:
    return column(label(field.accessibleName(), "small", "muted"), line or field, spacing=4)
