"""One allowance of time for all the views, in each turn of the event loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from weakref import WeakMethod

from PySide6.QtCore import QCoreApplication, QObject, QTimer
from shiboken6 import isValid

_ALLOWANCE_S, _ALLOWANCE_FOR_SMALL_WORK_S = 0.04, 0.12


class Pacer(QObject):
    """It counts the thread's CPU time, so that a busy machine puts off no more than a quiet one."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.turn = 0
        self.is_paused = False
        self._spent = 0.0
        self._began: float | None = None
        self._loop_has_turned = False
        self._waiting: dict[WeakMethod[Callable[[], None]], None] = {}
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._renew)

    def has_time(self, *, small: bool = False) -> bool:
        running = 0 if self._began is None else time.thread_time() - self._began
        return self._spent + running < (_ALLOWANCE_FOR_SMALL_WORK_S if small else _ALLOWANCE_S)

    @contextmanager
    def working(self) -> Iterator[None]:
        if self._began is not None:
            yield
            return
        self._began = time.thread_time()
        try:
            yield
        finally:
            self._spent, self._began = self._spent + time.thread_time() - self._began, None
            if not self._timer.isActive():
                self._timer.start()

    def put_off(self, method: Callable[[], None]) -> None:
        """Call this method of a QObject in a later turn, if the object is still there."""
        self._waiting[WeakMethod(method)] = None
        if not self._timer.isActive():
            self._timer.start()

    def pause(self) -> None:
        """What is put off waits for `resume`."""
        self.is_paused = True

    def resume(self) -> None:
        if self.is_paused:
            self.is_paused = False
            self._timer.start()

    def _renew(self) -> None:
        # A timer can fire in the very turn that started it, before any input has been read.
        self._loop_has_turned = not self._loop_has_turned and not self.has_time()
        if self._loop_has_turned:
            self._timer.start()
            return
        self._spent, self.turn = 0.0, self.turn + 1
        for reference in list(self._waiting):
            if self.is_paused or not self.has_time():
                break
            del self._waiting[reference]
            if (method := reference()) and isValid(method.__self__):  # type: ignore[attr-defined]
                with self.working():
                    method()


@cache
def shared_pacer() -> Pacer:
    return Pacer(QCoreApplication.instance())
