"""The window's side of the typesetting process, and the outlines that it has made."""

import json
import subprocess
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue

import msgspec
from PySide6.QtCore import QCoreApplication, QObject, Signal

from rushlight.children import start_module
from rushlight.ui.markdown.formulas.delimiters import Formula
from rushlight.ui.markdown.formulas.outline import Outline

CHILD = "rushlight.ui.markdown.formulas.child"

_IDLE_SECONDS = 60
_MOST_KEPT_BYTES = 32_000_000
_BYTES_OF_AN_ENTRY = 1000


class Typesetter(QObject):
    """Sets one formula at a time, so that none is set for a view that has gone."""

    ready = Signal()
    """It has finished a formula, and takes the next one that is asked for."""
    _answered = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._outlines: OrderedDict[Formula, Outline | None] = OrderedDict()
        self._kept_bytes = 0
        self._current: Formula | None = None
        self._requests: SimpleQueue[Formula] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._answered.connect(self._on_answered)

    def __contains__(self, formula: Formula) -> bool:
        return formula in self._outlines

    def __getitem__(self, formula: Formula) -> Outline | None:
        """None for a formula that cannot be set."""
        self._outlines.move_to_end(formula)
        return self._outlines[formula]

    def ask(self, formula: Formula) -> None:
        """Does nothing while it is busy: ask again when it is `ready`."""
        if self._current is None:
            self._current = formula
            self._requests.put(formula)
        if self._thread is None:
            arguments = self._requests, self._answered.emit
            self._thread = threading.Thread(
                target=_serve, args=arguments, name="typesetter", daemon=True
            )
            self._thread.start()

    def _on_answered(self, outline: Outline | None) -> None:
        assert self._current
        self._outlines[self._current], self._current = outline, None
        self._kept_bytes += _size(outline)
        while self._kept_bytes > _MOST_KEPT_BYTES:
            self._kept_bytes -= _size(self._outlines.popitem(last=False)[1])
        self.ready.emit()


@cache
def shared_typesetter() -> Typesetter:
    return Typesetter(QCoreApplication.instance())


def _size(outline: Outline | None) -> int:
    return _BYTES_OF_AN_ENTRY + (len(outline.shapes) if outline else 0)


def _serve(requests: SimpleQueue[Formula], answer: Callable[[Outline | None], None]) -> None:
    """The process lives while there is work, and is started again after a formula has ended it."""
    with suppress(RuntimeError):  # The application has gone, and its signal with it.
        while True:
            formula: Formula | None = requests.get()
            with (
                suppress(OSError, msgspec.DecodeError),
                start_module(CHILD, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child,
            ):
                assert child.stdin and child.stdout
                with suppress(Empty):
                    while True:
                        child.stdin.write(json.dumps(formula).encode() + b"\n")
                        child.stdin.flush()
                        answer(msgspec.json.decode(child.stdout.readline(), type=Outline | None))
                        formula = None
                        formula = requests.get(timeout=_IDLE_SECONDS)
            if formula:
                answer(None)
