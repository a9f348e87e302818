"""The server's switch. Its settings are the card that its own page has."""

from contextlib import suppress

from rushlight.errors import RushlightError
from rushlight.ui.controls.toggle import Toggle
from rushlight.ui.preferences.rows import PreferenceRow
from rushlight.ui.server_page.access_card import AccessCard, audience
from rushlight.ui.session.serving import Serving

_NAME = "Serve to other programs"


class ServerSwitchRow(PreferenceRow):
    def __init__(self, serving: Serving, access: AccessCard) -> None:
        super().__init__(_NAME, "With OpenAI's and Anthropic's APIs, until you stop it or quit.")
        self._serving, self._access = serving, access
        self.toggle = Toggle(_NAME)
        self.toggle.clicked.connect(self._switch)
        self.put_beside(self.toggle)
        serving.changed.connect(self.refresh)

    def refresh(self) -> None:
        serving = self._serving
        self.toggle.setChecked(serving.is_on)
        self.show_note("")
        with suppress(RushlightError):  # The card has reported it.
            if serving.is_on:
                settings = serving.settings()
                self.show_note(f"At {serving.url(settings)}\n{audience(settings)}", "success")

    def submit(self) -> bool:
        return self._access.apply()

    def _switch(self) -> None:
        self._access.start_or_stop()
        self.refresh()
