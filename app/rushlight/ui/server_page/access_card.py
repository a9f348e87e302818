"""The form for where the server listens, and who may ask."""

import secrets
from contextlib import suppress

from PySide6.QtWidgets import QBoxLayout, QFrame, QLineEdit

from rushlight.errors import RushlightError
from rushlight.server import DEFAULT_HOST, DEFAULT_PORT
from rushlight.server.access import ANY_ORIGIN, Access, is_loopback
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.numbers import read_whole_number
from rushlight.ui.controls.widgets import (
    STRETCH,
    CopyButton,
    IconButton,
    button,
    column,
    counted,
    label,
    plain_tooltip,
    row,
    styled,
)
from rushlight.ui.session.serving import ServerSettings, Serving

_PORT_WIDTH = 72
_ADVICE = "For other machines: host 0.0.0.0, and a key."


class AccessCard(QFrame):
    def __init__(self, serving: Serving, notices: Notices) -> None:
        super().__init__()
        self._serving, self._notices = serving, notices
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
        self._apply = button("Apply", self.apply)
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
        serving.changed.connect(self._follow)
        with notices.reporting():
            self._show_settings(serving.settings())
        self._follow()

    def start_or_stop(self) -> None:
        """It starts with what has been typed."""
        self._notices.clear("action")
        with self._notices.reporting():
            if self._serving.is_on:
                self._serving.stop()
                return
            if self._is_edited:
                self._store()
            self._serving.start()

    def apply(self) -> bool:
        """False if what has been typed is refused, which a notice explains."""
        self._notices.clear("action")
        with self._notices.reporting():
            if self._is_edited:
                self._store()
            return True
        return False

    def _store(self) -> None:
        self._serving.configure(*self._typed())
        self._show_settings(self._serving.settings())

    def _follow(self) -> None:
        """Its page and Preferences each have a card, and either may have stored other settings."""
        self._apply.setText("Apply and restart" if self._serving.is_on else "Apply")
        with suppress(RushlightError):  # It was reported when the card was made.
            if _as_texts(settings := self._serving.settings()) != self._stored:
                self._show_settings(settings)

    @property
    def _is_edited(self) -> bool:
        return [field.text() for field in self._fields] != self._stored

    def _show_settings(self, settings: ServerSettings) -> None:
        self._stored = _as_texts(settings)
        for field, text in zip(self._fields, self._stored, strict=True):
            field.setText(text)
            field.setCursorPosition(0)
        self._on_edited()

    def _typed(self) -> tuple[Access, int | None]:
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
        self._apply.setEnabled(self._is_edited)

    def _make_key(self) -> None:
        self.key.setText(f"rl-{secrets.token_urlsafe(24)}")


def audience(settings: ServerSettings) -> str:
    local = is_loopback(settings.host)
    who = "programs on this machine" if local else "programs on the network"
    if ANY_ORIGIN in settings.origins:
        who += " and any web page"
    elif settings.origins:
        who += f" and {counted(len(settings.origins), 'web site')}"
    sentence = f"For {who}, {'with the' if settings.api_key else 'with no'} key."
    return sentence if local else f"{sentence} Nothing is encrypted."


def _as_texts(settings: ServerSettings) -> list[str]:
    port = "" if settings.port is None else str(settings.port)
    return [settings.host, port, settings.api_key, ", ".join(settings.origins)]


def _port(typed: str) -> int:
    with suppress(ValueError):
        if 0 <= (port := read_whole_number(typed)) <= 65535:
            return port
    raise RushlightError("The port must be a number from 0 to 65535.")


def _captioned(field: QLineEdit, line: QBoxLayout | None = None) -> QBoxLayout:
    return column(label(field.accessibleName(), "small", "muted"), line or field, spacing=4)
