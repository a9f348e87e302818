"""The main window: the frame with its menus, and how it starts and closes."""

from pathlib import Path

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QCloseEvent, QPaintEvent

from rushlight.service.pool import Loader, load_chat
from rushlight.ui.controls.theme import Theme
from rushlight.ui.controls.widgets import confirm
from rushlight.ui.frame import WindowFrame
from rushlight.ui.markdown.pacer import shared_pacer
from rushlight.ui.menus import add_menus
from rushlight.ui.session.preferences import Preferences


class MainWindow(WindowFrame):
    def __init__(
        self, home: Path, preferences: Preferences, theme: Theme, loader: Loader = load_chat
    ) -> None:
        super().__init__(home, preferences, theme, loader)
        self._has_painted = self._has_closed = False
        add_menus(self)
        self.commands.exchange.started.connect(self.show_chat)
        if not self.restoreGeometry(preferences.geometry):
            self.resize(QSize(1160, 780).boundedTo(self.screen().availableSize()))
        store = self.workspace.store
        last = store.chat(preferences.chat)
        self.page.open(last.id if last else store.blank_chat())

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._has_painted:
            self._has_painted = True
            QTimer.singleShot(0, self, self._finish_starting)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._has_closed:
            return
        workspace = self.workspace
        self.page.outbox.clear()
        workspace.turns.stop(wait=False)
        self.page.keep_unsent()
        workspace.playback.stop()
        workspace.autosave.now()
        if workspace.would_lose_text and not confirm(
            self,
            "Some of your text could not be saved.",
            "To keep it, stay and use File > Export.",
            "Quit and lose it",
        ):
            event.ignore()
            return
        self._has_closed = True
        self._preferences.geometry = bytes(self.saveGeometry().data())
        self._preferences.write(self.home)

    def shut_down(self) -> None:
        """Wait for the threads, which a model that is loading can hold up. Close it first."""
        # First, since a deletion or a move on the models page may be waiting for this work.
        self.workspace.serving.switch(False)
        self._host.cancel_tasks()
        self.commands.exchange.shut_down()
        self.page.shut_down()
        self.workspace.transcriber.shut_down()
        self.workspace.indexing.documents.close()
        self.workspace.downloads.queue.close()
        if self.models_page:
            self.models_page.shut_down()
        if self.lab:
            self.lab.shut_down()
        self.workspace.requests.servers.close()
        self._host.shut_down()
        self.workspace.background.shut_down()
        self.workspace.autosave.stop()
        self.workspace.tidy(quitting=True)
        self.workspace.store.database.close()

    def _finish_starting(self) -> None:
        """What can wait until the user has something to look at."""
        shared_pacer().resume()
        if self._has_closed:
            return
        self.workspace.tidy()
        self.workspace.indexing.start()  # First: loading a model clears the mark of a crash.
        self._choose_if_none()
        self.page.refresh()
        first_run = self._host.model is None and not self.sidebar.list.chats.items
        if first_run and not self.workspace.notices.text("history"):
            self.show_models()
