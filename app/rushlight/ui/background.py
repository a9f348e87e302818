"""Slow work off the GUI thread, with its outcome delivered on it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

_Result = TypeVar("_Result")


class Background(QObject):
    """One piece of work at a time, so outcomes arrive in the order of asking."""

    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, "background")
        self._is_open = True
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(self, work: Callable[[], _Result], then: Callable[[Future[_Result]], object]) -> None:
        self._pool.submit(work).add_done_callback(lambda ended: self._ended.emit(then, ended))

    def shut_down(self) -> None:
        self._is_open = False
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, then: Callable[[Future[Any]], object], outcome: Future[Any]) -> None:
        if self._is_open:
            then(outcome)
