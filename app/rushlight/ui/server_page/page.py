"""The page itself, with the server's state and its switch at the top."""

from contextlib import suppress

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QScrollArea, QWidget

from rushlight.errors import RushlightError
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.theme import code_font
from rushlight.ui.controls.widgets import (
    STRETCH,
    CopyButton,
    button,
    column,
    frame,
    label,
    restyle,
    row,
    styled,
)
from rushlight.ui.lab.parts import Sides
from rushlight.ui.server_page.access_card import AccessCard, audience
from rushlight.ui.server_page.connect_card import ConnectCard
from rushlight.ui.server_page.requests_card import RequestsCard
from rushlight.ui.session.serving import ServerSettings, Serving

_ROOMY_WIDTH, _ACCESS_WIDTH = 820, 300
_REFRESH_MS = 300


class ServerPage(QWidget):
    dismissed = Signal()

    def __init__(self, serving: Serving) -> None:
        super().__init__()
        self._serving, self._settings = serving, ServerSettings()
        self.notices, self.snippet = Notices(), ConnectCard()
        self.access = AccessCard(serving, self.notices)
        self.requests = RequestsCard(serving.recent)
        self.access.setFixedWidth(_ACCESS_WIDTH)
        self._sides = Sides(self.snippet, self.access, (1, 0))
        cards = column(self._status_card(), self._sides, spacing=12)
        cards.addWidget(self.requests, 1)
        content = styled(QWidget(), "bare")
        content.setLayout(column(cards, margins=(24, 0, 24, 16)))
        # It scrolls in a small window, and so does not set the least size of the other pages.
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(content)
        back = button("Back to chat", self.dismissed.emit, "quiet")
        title = row(label("API server", "headline", strong=True), STRETCH, back)
        header = column(row(title, margins=(0, 0, 0, 12)), self.notices, spacing=0)
        self.setLayout(column(column(header, margins=(24, 16, 24, 0)), scroller, spacing=0))
        self.setMinimumWidth(1)
        self.setFocusProxy(self._switch)
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self.requests.refresh)
        serving.changed.connect(self._show_state)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_state()
        self.requests.refresh()
        self._timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def resizeEvent(self, event: QResizeEvent) -> None:
        narrow, way = self.width() < _ROOMY_WIDTH, QBoxLayout.Direction
        self._sides.stack(narrow)
        self._status.setDirection(way.TopToBottom if narrow else way.LeftToRight)

    def _status_card(self) -> QFrame:
        self._lamp = frame("lamp")
        self._lamp.setFixedSize(10, 10)
        self.state = label("", "title", strong=True)
        self.audience = label("", "small", "muted", wrap=True)
        self.address = label()
        self.address.setFont(code_font("normal"))
        self.address.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        copy = CopyButton("Copy address", self.address.text)
        address = frame("code", row(self.address, STRETCH, copy, spacing=4, margins=(12, 3, 3, 3)))
        self._switch = button("", self.access.start_or_stop)
        self._switch.setMinimumWidth(self._switch.fontMetrics().horizontalAdvance("Start") + 56)
        about = column(row(self._lamp, self.state, STRETCH), self.audience, spacing=2)
        controls = row(address, self._switch, spacing=10)
        controls.setAlignment(address, Qt.AlignmentFlag.AlignVCenter)
        controls.setStretch(0, 1)
        self._status = row(about, controls, spacing=12, margins=(16, 14, 16, 14))
        self._status.setStretch(0, 1)
        return frame("card", self._status)

    def _show_state(self) -> None:
        serving, on = self._serving, self._serving.is_on
        with suppress(RushlightError):  # It was reported when the page was made.
            self._settings = serving.settings()
        settings = self._settings
        restyle(self._lamp, "lit", "yes" if on else "no")
        restyle(self._switch, "look", "plain" if on else "primary")
        self._switch.setText("Stop" if on else "Start")
        self.state.setText("Running" if on else "Stopped")
        self.audience.setText(audience(settings))
        self.address.setText(serving.url(settings))
        model = serving.chosen_model() or "default"
        self.snippet.show_for(serving.url(settings), settings.api_key, model)
