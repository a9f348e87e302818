"""Hands the preferences for the device, threads, memory and drafts to the service."""

from concurrent.futures import Future
from contextlib import suppress

from PySide6.QtCore import QObject, Qt

from rushlight.engine.cores import prefer_threads
from rushlight.engine.devices.choice import DeviceChoice, prefer_device
from rushlight.errors import RushlightError
from rushlight.futures import detached
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.service.drafting import Drafting
from rushlight.ui.workspace import Workspace

GIGABYTE = 10**9


class PerformancePreferences(QObject):
    def __init__(self, workspace: Workspace, library: ModelLibrary) -> None:
        super().__init__(workspace.host)
        self._host, self._turns, self._library = workspace.host, workspace.turns, library
        self._preferences, self._background = workspace.preferences, workspace.background
        self._must_unload = False
        editor = workspace.preference_editor
        editor.follow("device", self._set_device)
        editor.follow("threads", self._set_threads)
        editor.follow("memory_budget_gb", self._set_budget)
        editor.follow("speculate", self._set_drafting)
        # Queued, so that a message which waits for a reply's end goes first.
        self._host.changed.connect(self._unload_when_idle, Qt.ConnectionType.QueuedConnection)

    def _set_device(self, choice: DeviceChoice) -> None:
        prefer_device(choice)
        self._load_again()

    def _set_threads(self, count: int | None) -> None:
        """The runtime takes a new count only when it loads with no model in memory."""
        prefer_threads(count)
        self._load_again()

    def _load_again(self) -> None:
        self._must_unload = bool(self._host.loaded or self._host.working)
        self._unload_when_idle()

    def _unload_when_idle(self) -> None:
        if self._must_unload and self._host.is_idle and self._turns.current is None:
            self._must_unload = False
            self._host.unload()

    def _set_budget(self, gigabytes: float | None) -> None:
        service = self._host.service
        service.set_budget(None if gigabytes is None else round(gigabytes * GIGABYTE))
        if self._host.loaded:
            self._background.watch(detached(service.trim), Future.result)

    def _set_drafting(self, enabled: bool) -> None:
        self._host.service.drafting = Drafting(enabled, self._draft_for)

    def _draft_for(self, model: InstalledModel) -> InstalledModel | None:
        """On the thread that is about to run the model."""
        if name := self._preferences.draft_models.get(model.name):
            with suppress(RushlightError):
                return self._library.installed(name)
        return None
