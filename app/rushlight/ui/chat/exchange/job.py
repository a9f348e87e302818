"""Long work on the history, on a thread that hands each use of the store to the GUI thread."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal, Slot

from rushlight.futures import attempt
from rushlight.history.store import Store
from rushlight.history.work import ChatProgress, HistoryWork

_Result = TypeVar("_Result")

_PROGRESS_MS = 100


class HistoryJob(QObject):
    """So the work sees text that is not saved yet, and never makes the window wait for a lock."""

    progressed = Signal(object)
    ended = Signal(object)
    """With the work's outcome, a `Future`."""
    _asked = Signal()

    def __init__(self, store: Store, work: Callable[[HistoryWork], Any], parent: QObject) -> None:
        super().__init__(parent)
        self.cancel = Event()
        self._requests: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._progress, self._has_ended = ChatProgress(0, 0.0), False
        self._asked.connect(self._serve, Qt.ConnectionType.QueuedConnection)
        self._ticks = QTimer(self, interval=_PROGRESS_MS)
        self._ticks.timeout.connect(lambda: self.progressed.emit(self._progress))
        self._ticks.start()
        means = HistoryWork(store, self._on_gui_thread, self.cancel, self._note)
        self._thread = Thread(target=self._run, args=(partial(work, means),), daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Wait for the end, without the event loop."""
        while not self._has_ended:
            self._requests.get()()

    def _run(self, work: Callable[[], Any]) -> None:
        outcome: Future[Any] = Future()
        attempt(work, outcome)
        self._ask(partial(self._end, outcome))

    def _on_gui_thread(self, step: Callable[[], _Result]) -> _Result:
        outcome: Future[_Result] = Future()
        self._ask(partial(attempt, step, outcome))
        return outcome.result()

    def _ask(self, request: Callable[[], object]) -> None:
        self._requests.put(request)
        self._asked.emit()

    def _note(self, progress: ChatProgress) -> None:
        self._progress = progress

    @Slot()
    def _serve(self) -> None:
        try:
            request = self._requests.get_nowait()
        except Empty:  # `finish` has served it.
            return
        request()

    def _end(self, outcome: Future[Any]) -> None:
        self._thread.join()
        self._ticks.stop()
        self._has_ended = True
        self.ended.emit(outcome)
