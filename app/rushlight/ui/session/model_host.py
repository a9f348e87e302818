"""The GUI thread's side of the service: the chosen model, the loaded ones, and the tasks."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QThread, Signal

from rushlight.models.library import InstalledModel
from rushlight.service.load_progress import LoadProgress
from rushlight.service.pool import LoadedModel, Loader
from rushlight.service.queue import Priority
from rushlight.service.service import Service
from rushlight.ui.controls.background import Background
from rushlight.ui.session.crash_marker import CrashMarker
from rushlight.ui.session.worker import ModelTask, Worker

if TYPE_CHECKING:
    from rushlight.chat.session import Chat

_CACHE_FOLDER = "caches"
_LOADING_CACHE = "loading"
# As Python gives its own threads on macOS. Qt's get 512 kB there, too little for deep recursion.
_STACK_BYTES = 16 * 2**20


def chat_cache(chat_id: int) -> Hashable:
    return "chat", chat_id


class ModelHost(QObject):
    """The worker runs tasks in order, and a new task cancels the earlier ones."""

    changed = Signal()
    """The chosen model, the loaded ones or their memory, or the work under way."""
    load_progressed = Signal()
    """Apart from `changed`, whose listeners do too much for each percent."""
    unloaded = Signal()
    """A model has left memory, with its caches."""
    load_failed = Signal(str)
    finished = Signal(object, str)
    """A task, and its error if it had one."""
    _submitted = Signal(object)
    _service_changed = Signal(object, object)
    _loading_reported = Signal(object)

    def __init__(self, loader: Loader, home: Path, parent: QObject) -> None:
        super().__init__(parent)
        self.model: InstalledModel | None = None
        """The one that the next turn will use."""
        self.loaded: dict[str, LoadedModel] = {}
        self.working: InstalledModel | None = None
        """The one that is loading or running now, for the window or for another program."""
        self._loading: LoadProgress | None = None
        self.facts: dict[str, LoadedModel] = {}
        """Of every model that has been loaded, even if it has been unloaded since."""
        self.loader, self._caches = loader, home / _CACHE_FOLDER
        self._marker = CrashMarker(home)
        self._tasks: list[ModelTask] = []
        self._load: ModelTask | None = None
        self._unloading: list[str | None] = []
        self._announced: tuple[list[LoadedModel], InstalledModel | None] = [], None
        self._announcing = Lock()
        self.service = Service(
            self._caches, loader, on_change=self._announce, on_loading=self._loading_reported.emit
        )
        self._loading_reported.connect(self._on_loading, Qt.ConnectionType.QueuedConnection)
        self._service_changed.connect(self._on_service_changed, Qt.ConnectionType.QueuedConnection)
        # Not the worker's thread: unloading waits for a served reply, and a message must not.
        self._unloader = Background(self)
        self._thread = QThread(self)
        self._thread.setStackSize(_STACK_BYTES)
        self._worker = Worker(self.service)  # No parent: it moves to another thread.
        self._worker.moveToThread(self._thread)
        self._submitted.connect(self._worker.run)
        self._worker.finished.connect(self._on_finished)
        self._thread.start()

    @property
    def chosen_facts(self) -> LoadedModel | None:
        return self.facts.get(self.model.name) if self.model else None

    @property
    def is_ready(self) -> bool:
        return any(loaded.model == self.model for loaded in self.loaded.values())

    @property
    def is_loading(self) -> bool:
        wanted = (self.working, *(task.model for task in self._tasks))
        return self.model is not None and self.model in wanted and not self.is_ready

    @property
    def chosen_load(self) -> LoadProgress | None:
        """Of the chosen model, from when it is asked for. It may wait for other work first."""
        if not (self.model and self.is_loading):
            return None
        is_chosen = self._loading and self._loading.model == self.model
        return self._loading if is_chosen else LoadProgress(self.model, 0)

    @property
    def is_idle(self) -> bool:
        """Whether all that the window asked for is done. Other programs' requests do not count."""
        return not (self._tasks or self._unloading)

    def is_unloading(self, name: str) -> bool:
        return name in self.loaded and (name in self._unloading or None in self._unloading)

    def is_doing(self, task: ModelTask | None) -> bool:
        """Whether this task is the latest, and has yet to end."""
        return self._tasks[-1:] == [task]

    def died_with(self, model: InstalledModel) -> bool:
        return self._marker.blames(model)

    def choose(self, model: InstalledModel | None, *, load: bool = True) -> None:
        """The model that was chosen before stays loaded, if the budget has room for both."""
        self.model = model
        if model and load:
            self._load = ModelTask(model, _LOADING_CACHE, partial(self._run_load, model))
            self.submit(self._load)
        else:
            self.changed.emit()

    def submit(self, task: ModelTask) -> None:
        self.cancel_tasks()
        self._tasks.append(task)
        self._submitted.emit(task)
        self.changed.emit()

    def submit_in_background(
        self,
        model: InstalledModel,
        cache: Hashable,
        work: Callable[[Event, "Chat"], object],
    ) -> ModelTask:
        """Lets other programs' requests go first."""

        def run(cancel: Event) -> None:
            with self.service.use(model, cancel, cache=cache, priority=Priority.BACKGROUND) as chat:
                work(cancel, chat)

        self.submit(task := ModelTask(model, cache, run))
        return task

    def cancel_tasks(self, name: str | None = None) -> None:
        """Those that may use this model, or all."""
        for task in self._tasks:
            if name is None or task.model is None or task.model.name == name:
                task.cancel.set()

    def unload(self, name: str | None = None) -> None:
        """This model, or all. A served reply that has begun is finished first."""
        self.cancel_tasks(name)
        self._unloading.append(name)
        self._unloader.run(partial(self.service.unload, name), self._on_unload_ended)
        self.changed.emit()

    def forget_chat(self, chat_id: int) -> None:
        self._unloader.run(partial(self.service.forget, chat_cache(chat_id)), Future.result)

    def shut_down(self) -> None:
        """Waits for the call in progress, so hide the window and stop the server first."""
        self.blockSignals(True)  # What is still queued would arrive after the history has closed.
        self.cancel_tasks()
        self._thread.quit()
        self._thread.wait()
        self._unloader.shut_down()
        self.service.close()

    def erase_saved_caches(self) -> None:
        """They hold the words of chats. Only while no model is loaded, which would save again."""
        from rushlight.engine.runtime.saved_caches import clear_saved_caches

        clear_saved_caches(self._caches)

    def _run_load(self, model: InstalledModel, cancel: Event) -> None:
        with self.service.use(model, cancel, cache=_LOADING_CACHE):
            pass
        self.service.forget(_LOADING_CACHE)

    def _announce(self) -> None:
        """On the thread that is about to work, so the marker is on disk before a crash can come."""
        with self._announcing:
            now = loaded, working = self.service.loaded(), self.service.working
            if working != self._announced[1]:
                self._marker.set(working)
            if now != self._announced:
                self._announced = now
                self._service_changed.emit(loaded, working)

    def _on_service_changed(
        self, loaded: list[LoadedModel], working: InstalledModel | None
    ) -> None:
        before, self.working = self.loaded, working
        self.loaded = {each.name: each for each in loaded}
        self.facts |= self.loaded
        if before.keys() - self.loaded.keys():
            self.unloaded.emit()
        self.changed.emit()

    def _on_loading(self, load: LoadProgress | None) -> None:
        self._loading = load
        if load:  # At its end, `changed` follows.
            self.load_progressed.emit()

    def _on_unload_ended(self, outcome: Future[None]) -> None:
        del self._unloading[0]
        self.changed.emit()
        outcome.result()

    def _on_finished(self, task: ModelTask, error: str) -> None:
        self._tasks.remove(task)
        if error and task is self._load and task.model and task.model == self.model:
            self.load_failed.emit(f"{task.model.display_name} did not load. {error}")
        self.finished.emit(task, error)
        self.changed.emit()
