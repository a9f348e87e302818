"""The list of models, each with the one action that makes sense for it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QProgressBar, QScrollArea, QWidget

from rushlight.errors import RushlightError
from rushlight.models.download_queue import DownloadQueue, Job
from rushlight.models.entries import Entry
from rushlight.models.library import ModelLibrary
from rushlight.models.progress import format_size
from rushlight.ui.widgets import STRETCH, button, column, label, row, styled


class ModelsPage(QWidget):
    """The window makes it when it is first needed, and shows it at once on a first run."""

    model_chosen = Signal(str)
    """The user wants to chat with the installed model of this full name."""
    installed_changed = Signal()
    about_to_remove = Signal(str)
    """The window stops this model's reply and unloads it. `set_loaded(None)` follows when the
    worker has let go of its files."""
    dismissed = Signal()
    """The user wants to go back to the chat."""
    _job_changed = Signal(object)

    def __init__(self, library: ModelLibrary, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._queue = DownloadQueue(library, self._job_changed.emit)
        self._job_changed.connect(self._on_job_changed, Qt.ConnectionType.QueuedConnection)
        entries = [entry for entry in library.entries() if entry.default.runnable]
        entries.sort(key=lambda entry: (not entry.default.installed, not entry.default.built))
        self._cards = {entry.default.name: _Card(entry, self._queue) for entry in entries}
        for card in self._cards.values():
            card.chosen.connect(self.model_chosen)
        content = styled(QWidget(), "bare")
        content.setMaximumWidth(768)
        content.setLayout(
            column(
                row(
                    label("Models", "headline", strong=True),
                    STRETCH,
                    button("Back to chat", self.dismissed.emit, "quiet"),
                ),
                label("Download one once. It then runs on this computer, offline.", tone="muted"),
                12,
                *self._cards.values(),
                STRETCH,
                margins=(24, 24, 24, 24),
            )
        )
        scroller = QScrollArea(widgetResizable=True, alignment=Qt.AlignmentFlag.AlignHCenter)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(content)
        self.setLayout(column(scroller))

    def set_loaded(self, name: str | None) -> None:
        """Tell the page which model is in memory."""
        for card_name, card in self._cards.items():
            card.loaded_chip.setVisible(card_name == name)

    def shut_down(self) -> None:
        """The window is closing: pause the downloads and wait for them."""
        self._queue.close()

    def _on_job_changed(self, job: Job) -> None:
        self._cards[job.name].show_job(job)
        if job.state == "installed":
            self.installed_changed.emit()


class _Card(QFrame):
    chosen = Signal(str)

    def __init__(self, entry: Entry, queue: DownloadQueue) -> None:
        super().__init__()
        styled(self, "card")
        self._name, self._title, self._queue = entry.default.name, entry.display_name, queue
        self._job = Job(self._name, "installed" if entry.default.installed else "paused")
        size = entry.default.download_size
        self._summary = f"{format_size(size)} to download" if size else ""
        self._status = label("", "small", "muted", wrap=True)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName(f"Installing {self._title}")
        self._action = button("", self._act)
        self.loaded_chip = styled(label("Loaded", "small"), "chip")
        title = label(self._title, "reading", strong=True)
        heading = row(
            column(row(title, self.loaded_chip, STRETCH), self._status, spacing=2), self._action
        )
        heading.setStretch(0, 1)
        self.setLayout(column(heading, self._bar, margins=(16, 12, 16, 12)))
        self.loaded_chip.hide()
        self.show_job(self._job)

    def show_job(self, job: Job) -> None:
        self._job, progress = job, job.progress
        underway = job.state in ("queued", "running")
        action = "Cancel" if underway else "Chat" if job.state == "installed" else "Install"
        self._action.setText(action)
        self._action.setAccessibleName(f"{action}: {self._title}")
        self._bar.setHidden(not underway)
        self._bar.setRange(0, 1000 if progress.total else 0)
        status = "Installed" if job.state == "installed" else self._summary
        if underway:
            status = progress.stage.value
            if progress.total:
                status += f": {format_size(progress.done)} of {format_size(progress.total)}"
                self._bar.setValue(1000 * progress.done // progress.total)
        self._status.setText(job.message or status)

    def _act(self) -> None:
        if self._job.state == "installed":
            self.chosen.emit(self._name)
        elif self._job.state in ("queued", "running"):
            self._queue.pause(self._name)
        else:
            try:
                self._queue.add(self._name)
            except RushlightError as error:
                self.show_job(Job(self._name, "failed", message=str(error)))
