"""Where the server gets its model. The window lends its own; `rushlight serve` keeps one here."""

import logging
from collections.abc import Callable
from threading import Event

from rushlight.chat.session import Chat
from rushlight.engine.files import ModelFiles
from rushlight.models.library import InstalledModel

Work = Callable[[Chat, Event], None]
Lender = Callable[[InstalledModel, Work, Event], None]
"""Runs the work with the model and the cancel flag, and waits for it. Raises if it cannot."""


class KeptModel:
    """The one that was last asked for stays in memory."""

    def __init__(self, load: Callable[[ModelFiles], Chat] = Chat.load) -> None:
        self._load = load
        self._kept: tuple[InstalledModel, Chat] | None = None

    def lend(self, model: InstalledModel, work: Work, cancel: Event) -> None:
        if self._kept and self._kept[0] != model:
            self._kept[1].close()
            self._kept = None
        if self._kept is None:
            logging.getLogger(__name__).info("Loading %s", model.name)
            self._kept = model, self._load(model.files)
        work(self._kept[1], cancel)
