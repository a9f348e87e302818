"""A page's work on the model's thread, one piece at a time, with its progress and its Stop."""

from collections.abc import Callable
from functools import partial
from threading import Event
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from rushlight.chat.session import Chat
from rushlight.engine.files import ModelFiles
from rushlight.lab.replay import OnProgress
from rushlight.models.library import InstalledModel
from rushlight.service.queue import Priority
from rushlight.ui.lab.parts import Activity
from rushlight.ui.lab.workbench import Workbench
from rushlight.ui.session.worker import ModelTask

_Result = TypeVar("_Result")

# Not a chat's cache, so that the lab never costs a chat a prefill.
_CACHE = "lab"


class LabTasks(QObject):
    """A new task replaces the last, whose result is then dropped."""

    _advanced = Signal(object, str)

    def __init__(self, bench: Workbench, activity: Activity) -> None:
        super().__init__(activity)
        self._host, self._turns = bench.workspace.host, bench.workspace.turns
        self._notices, self._activity = bench.notices, activity
        self._task: ModelTask | None = None
        self._deliveries: list[Callable[[], object]] = []
        self._advanced.connect(self._on_advanced)
        self._host.finished.connect(self._on_finished)

    def run(
        self,
        model: InstalledModel,
        work: Callable[[Chat, Event, OnProgress], _Result],
        then: Callable[[_Result], object],
    ) -> None:
        """`work` runs on the worker's thread, and `then` takes its result on the GUI thread."""
        deliveries = self._new_deliveries()

        def run(cancel: Event, chat: Chat) -> None:
            chat.stay_exact()
            deliveries.append(partial(then, work(chat, cancel, partial(self._report, cancel))))

        task = self._host.submit_in_background(model, _CACHE, run)
        self._begin(task, f"Waiting for {model.display_name}…")

    def run_with_own_models(
        self,
        work: Callable[[Callable[[ModelFiles], Chat], Event, OnProgress], _Result],
        then: Callable[[_Result], object],
    ) -> None:
        """For work that times its own loads. They are outside the pool, but share the queue."""
        deliveries, queue = self._new_deliveries(), self._host.service.queue

        def run(cancel: Event) -> None:
            slot = queue.slot(Priority.BACKGROUND, cancel, "", _CACHE)

            def give_way() -> None:
                queue.give_way(slot)

            def load(files: ModelFiles) -> Chat:
                # A saved cache would flatter the speed.
                chat = self._host.loader(files, None, None)
                chat.runner.before_call = give_way
                return chat

            with queue.hold(slot):
                deliveries.append(partial(then, work(load, cancel, partial(self._report, cancel))))

        self._host.submit(task := ModelTask(None, _CACHE, run))
        self._begin(task, "Starting…")

    def _new_deliveries(self) -> list[Callable[[], object]]:
        self._turns.require_idle()
        self._deliveries = []
        return self._deliveries

    def _begin(self, task: ModelTask, status: str) -> None:
        self._task = task
        self._notices.clear("action")
        self._activity.begin(status, task.cancel.set)

    def _report(self, cancel: Event, stage: str, done: int, total: int) -> None:
        count = f": {done:,} of {total:,}" if total > 1 else ""
        self._advanced.emit(cancel, f"{stage}{count}…")

    def _on_advanced(self, cancel: Event, status: str) -> None:
        if self._task and self._task.cancel is cancel and not cancel.is_set():
            self._activity.status.setText(status)

    def _on_finished(self, task: ModelTask, error: str) -> None:
        if task is not self._task:
            return
        self._task, stopped = None, task.cancel.is_set()
        self._activity.end("Stopped" if stopped else "")
        if error and not stopped:
            self._notices.post("action", error)
        elif not stopped:
            with self._notices.reporting():
                self._deliveries.pop()()
