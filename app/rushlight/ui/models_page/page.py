"""The models page: it joins the cards to the library, and keeps slow work off the GUI thread."""

import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QFocusEvent, QShowEvent
from PySide6.QtWidgets import QFileDialog, QStackedWidget, QWidget

from rushlight.engine.task import Task
from rushlight.errors import Cancelled, RushlightError
from rushlight.models.catalogue.advice import Suggestion, suggest
from rushlight.models.catalogue.entries import Entry, VariantEntry
from rushlight.models.catalogue.memory import SystemMemory
from rushlight.models.download_queue import InstallJob
from rushlight.models.library import ModelLibrary
from rushlight.models.progress import Progress, format_size
from rushlight.models.store.records import ImportRequest
from rushlight.ui.controls.background import Background
from rushlight.ui.controls.columns import centred
from rushlight.ui.controls.notices import Notices
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    button,
    column,
    confirm,
    frame,
    label,
    row,
)
from rushlight.ui.models_page.card import ModelCard, Situation
from rushlight.ui.models_page.hub_results import HubResults
from rushlight.ui.models_page.import_dialog import ImportDialog
from rushlight.ui.models_page.views import Browser, Welcome
from rushlight.ui.session.downloads import Downloads

if TYPE_CHECKING:
    from rushlight.models.search import SearchResult


class ModelsPage(QWidget):
    """The window makes it when it is first needed, and shows it at once on a first run."""

    model_chosen = Signal(str)
    """The user wants to use the installed model of this full name."""
    installed_changed = Signal()
    """Which models are installed, or where or what one of them is."""
    about_to_remove = Signal(str)
    """This model's files are about to be deleted or moved, so the window stops using it."""
    unload_requested = Signal(str)
    dismissed = Signal()
    """The user wants to go back to the chat."""

    _move_advanced = Signal(int)

    def __init__(
        self,
        library: ModelLibrary,
        downloads: Downloads,
        unload: Callable[[str | None], None],
        parent: QWidget | None = None,
    ) -> None:
        """`unload` takes a model's name, or None for all, and returns once the files are free."""
        super().__init__(parent)
        self._library, self._unload = library, unload
        self._queue = downloads.queue
        self._chores = Background(self)  # Not the shared thread: a move takes minutes.
        self._stop_move = threading.Event()
        self._moving = False
        self._jobs = dict(downloads.jobs)
        self._imports: dict[str, ImportRequest] = {}
        self._loaded: Mapping[str, int] = {}
        self._in_use: Collection[str] = ()
        self._entries: list[Entry] = []
        self._situation: Situation
        self._build()
        self._read_library()

        self.welcome: Welcome | None = None
        suggestions = suggest(self._entries, self._situation.memory)
        offered = {pick.variant.name for pick in suggestions}
        chat = self._variants("chat")
        if not any(v.installed or (v.on_disk and v.name not in offered) for v in chat):
            self.welcome = Welcome(suggestions, self._make_card)
            self.welcome.skipped.connect(self._browse)
            self._views.setCurrentIndex(self._views.addWidget(self.welcome))
        self._show_library()
        if problems := library.catalogue.problems:
            self.notices.post("action", " ".join(problems))

        downloads.changed.connect(self._on_job_changed)
        self._move_advanced.connect(self._on_move_advanced, Qt.ConnectionType.QueuedConnection)
        self.setAcceptDrops(True)

    def set_loaded(self, loaded: Mapping[str, int]) -> None:
        """The models that are in memory, by name, with the bytes that each takes."""
        before, self._loaded = self._loaded, loaded
        if loaded.keys() != before.keys():
            self.refresh()
        elif loaded != before:
            self._situation = replace(self._situation, loaded=loaded)
            for card in self._cards():
                if card.variant.name in loaded:
                    card.show_entry(card.entry, self._situation)

    def set_in_use(self, names: Collection[str]) -> None:
        """The speech model and the embedder that the window uses."""
        if names != self._in_use:
            self._in_use = names
            self._situation = replace(self._situation, in_use=names)
            self._show_library()

    def open_import(self, source: str = "") -> ImportDialog:
        dialog = ImportDialog(self._library, self._memory(), self._start_import, self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.set_source(source)
        dialog.open()
        return dialog

    def search_for(self, words: str) -> None:
        self._browse()
        self.browser.clear_filters()
        self.browser.search.setText(words)

    def move_to(self, target: Path) -> None:
        if self._moving:
            self.notices.post("action", "The models are being moved already.")
            return
        for name in self._loaded:
            self.about_to_remove.emit(name)
        self._start_move(target)

    def refresh(self) -> None:
        """Look at the disk again: other programs change it too."""
        before = {variant.name for variant in self._variants() if variant.installed}
        self._read_library()
        self._show_library()
        if before != {variant.name for variant in self._variants() if variant.installed}:
            self.installed_changed.emit()

    def shut_down(self) -> None:
        """The window is closing: pause the downloads and wait for them."""
        self._stop_move.set()
        self.browser.hub.stop()
        self._queue.close()
        self._chores.shut_down()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not event.spontaneous() and any(variant.installed for variant in self._variants("chat")):
            self._browse()
        self.refresh()

    def focusInEvent(self, event: QFocusEvent) -> None:
        (self.browser if self.browser.isVisible() else self.welcome or self).setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(_dropped_source(event.mimeData())) and not self._moving)

    def dropEvent(self, event: QDropEvent) -> None:
        # Accepted as a move, it would let the file manager delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.open_import(_dropped_source(event.mimeData()))

    def _build(self) -> None:
        self.browser = Browser(self._make_card, HubResults(self._memory))
        self.browser.hub.install_requested.connect(self._import_result)
        self._views = QStackedWidget()
        self._views.addWidget(self.browser)
        self._title = label("Models", "headline", strong=True)
        self._import = button("Import…", self.open_import)
        back = button("Back to chat", self.dismissed.emit, "quiet")
        self.notices = Notices()
        self.disk_use = ElidedLabel("small", "muted")
        self.move_button = button("Move…", self._move_or_stop, "quiet")
        header = column(
            row(self._title, STRETCH, back, self._import), self.notices, margins=(0, 20, 0, 12)
        )
        footer = row(self.disk_use, self.move_button, margins=(2, 6, 0, 6))
        footer.setStretch(0, 1)
        layout = column(centred(header), self._views, frame("rule"), centred(footer), spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _variants(self, task: Task | None = None) -> list[VariantEntry]:
        return [v for entry in self._entries if task in (None, entry.task) for v in entry.variants]

    def _cards(self) -> list[ModelCard]:
        return [*self.browser.cards.values(), *(self.welcome.cards if self.welcome else ())]

    def _make_card(self, entry: Entry, pick: Suggestion | None) -> ModelCard:
        card = ModelCard(entry, self._situation, pick)
        card.install_requested.connect(self._install)
        card.rebuild_requested.connect(self._rebuild)
        card.pause_requested.connect(self._pause)
        card.remove_requested.connect(self._remove)
        card.chat_requested.connect(self._chat)
        card.unload_requested.connect(self._request_unload)
        card.family_chosen.connect(self._set_family)
        return card

    def _read_library(self) -> None:
        self._entries = self._library.entries()
        families = tuple(self._library.catalogue.families.values())
        self._situation = Situation(
            self._jobs, self._memory(), self._loaded, families, self._in_use
        )

    def _memory(self) -> SystemMemory:
        """The largest loaded model counts as free: it is dropped if a new one needs the room."""
        loaded = (variant for variant in self._variants() if variant.name in self._loaded)
        return SystemMemory.measure(max(loaded, key=lambda v: self._loaded[v.name], default=None))

    def _show_library(self) -> None:
        browsing = self._views.currentWidget() is self.browser
        self._title.setVisible(browsing)
        # The first run needs two cards, and should not wait for thirty.
        if browsing:
            self.browser.show_entries(self._entries)
        entries = {entry.id: entry for entry in self._entries}
        for card in self._cards():
            card.show_entry(entries[card.entry.id], self._situation)
        self.browser.apply_filters()
        for control in (self._views, self._import):
            control.setEnabled(not self._moving)
        self.move_button.setText("Stop" if self._moving else "Move…")
        if not self._moving:
            self.disk_use.setText(self._describe_disk_use())

    def _describe_disk_use(self) -> str:
        used = self._library.disk_use()
        unfinished = sum(variant.downloaded or 0 for variant in self._variants())
        if not used:
            return f"Models are kept in {self._library.folder}"
        share = f", {format_size(unfinished)} of it unfinished," if unfinished else ""
        return f"{format_size(used)}{share} in {self._library.folder}"

    def _browse(self) -> None:
        self._views.setCurrentWidget(self.browser)
        self.refresh()

    def _may_proceed(self, variant: VariantEntry, anyway: str) -> bool:
        warning = "" if variant.name in self._loaded else self._memory().warning(variant)
        return not warning or confirm(self, "This model may not fit in memory", warning, anyway)

    def _install(self, variant: VariantEntry, context: int | None) -> None:
        if variant.downloaded is not None or self._may_proceed(variant, "Install anyway"):
            self._enqueue(variant.name, partial(self._queue.add, context=context))

    def _rebuild(self, variant: VariantEntry) -> None:
        self._enqueue(variant.name, self._queue.rebuild)

    def _enqueue(self, name: str, add: Callable[[str], object]) -> None:
        try:
            add(name)
        except RushlightError as error:
            self._on_job_changed(InstallJob(name, "failed", message=str(error)))

    def _import_result(self, result: "SearchResult") -> None:
        # `owner/name` would be read as a path if a folder `owner` exists.
        source = f"hf://{result.repo}" if Path(result.repo).parent.exists() else result.repo
        self.open_import(source).show_builds(result.variants)

    def _start_import(self, request: ImportRequest) -> None:
        self._imports[self._queue.add(request)] = request
        self.notices.clear("action")
        self._browse()
        self.browser.clear_filters()

    def _pause(self, variant: VariantEntry) -> None:
        self._queue.pause(variant.name)

    def _chat(self, variant: VariantEntry) -> None:
        if self._may_proceed(variant, "Load anyway"):
            self.model_chosen.emit(variant.name)

    def _request_unload(self, variant: VariantEntry) -> None:
        self.unload_requested.emit(variant.name)

    def _set_family(self, variant: VariantEntry, family_id: str) -> None:
        with self.notices.reporting():
            self._library.set_family(variant.name, family_id)
        self.refresh()
        self.installed_changed.emit()

    def _remove(self, variant: VariantEntry) -> None:
        name, rebuilding = variant.name, variant.installed and variant.downloaded is not None
        if variant.installed and not rebuilding:
            in_place = (model := self._library.installed(name)) and model.left_in_place
            effect = "Its file stays where it is." if in_place else "Its files are deleted."
            agreed = confirm(self, f"Delete {name}?", f"{effect} Your chats are kept.", "Delete")
        else:
            job = self._jobs.get(name)
            started = variant.downloaded or (job and job.progress.done)
            question, detail = f"Discard the download of {name}?", "What has arrived is deleted."
            agreed = not started or confirm(self, question, detail, "Discard")
        if not agreed:
            return
        self._jobs.pop(name, None)
        self._imports.pop(name, None)
        if rebuilding:
            self._chores.run(partial(self._queue.cancel_rebuild, name), self._on_chore_ended)
        else:
            self.about_to_remove.emit(name)
            self._chores.run(partial(self._unload_and_remove, name), self._on_files_changed)

    def _unload_and_remove(self, name: str) -> None:
        self._unload(name)
        self._queue.remove(name)

    def _move_or_stop(self) -> None:
        if self._moving:
            self._stop_move.set()
        elif target := ask_where_to_move(self):
            self.move_to(target)

    def _start_move(self, target: Path) -> None:
        shown = -1

        def report(progress: Progress) -> None:
            nonlocal shown
            if progress.total and (percent := 100 * progress.done // progress.total) != shown:
                self._move_advanced.emit(shown := percent)

        def move() -> None:
            self._queue.close()
            self._unload(None)
            self._library.move_folder(target, report, self._stop_move)

        self._moving = True
        self._stop_move.clear()
        self._show_library()
        self._chores.run(move, self._on_moved)

    def _on_chore_ended(self, outcome: Future[Any]) -> None:
        self.refresh()
        with self.notices.reporting(), suppress(Cancelled):
            outcome.result()

    def _on_moved(self, outcome: Future[None]) -> None:
        self._moving = False
        self._on_files_changed(outcome)

    def _on_files_changed(self, outcome: Future[None]) -> None:
        """Also after a failure, since the window has let go of the model and must choose again."""
        self._on_chore_ended(outcome)
        self.installed_changed.emit()

    def _on_move_advanced(self, percent: int) -> None:
        if self._moving:
            self.disk_use.setText(f"Moving the models… {percent}%")

    def _on_job_changed(self, job: InstallJob) -> None:
        before, self._jobs[job.name] = self._jobs.get(job.name), job
        if before and before.state == job.state == "running":
            for card in self._cards():
                if card.variant.name == job.name:
                    card.show_progress()
            return
        rebuilt = job.state == "installed" and any(
            variant.name == job.name and variant.installed for variant in self._variants()
        )
        if job.page and job.name in self._imports:
            # A gated import that failed has lost its entry, and needs a card to ask for access.
            with self.notices.reporting():
                self._library.reserve(self._imports[job.name])
        self.refresh()
        if job.state == "installed":
            self._imports.pop(job.name, None)
        if rebuilt:
            self.installed_changed.emit()
        # A refused import leaves no card to carry its message.
        if job.state == "failed" and all(v.name != job.name for v in self._variants()):
            del self._jobs[job.name]
            self.notices.post("action", f"{job.name} was not imported. {job.message}")


def ask_where_to_move(parent: QWidget) -> Path | None:
    if not (chosen := QFileDialog.getExistingDirectory(parent, "Move the models to")):
        return None
    target = Path(chosen)
    # Someone who picks their Documents does not want it filled with our folders.
    if any(target.glob("[!.]*")) and not any(target.glob("*/*/install.json")):
        target /= "Rushlight models"
    return target


def _dropped_source(data: QMimeData) -> str:
    urls = data.urls()
    # Of a model and its tokenizer files dragged together, the model.
    urls = [url for url in urls if url.path().endswith((".pte", ".safetensors"))] or urls
    if not urls:
        return ""
    return urls[0].toLocalFile() if urls[0].isLocalFile() else urls[0].toString()
