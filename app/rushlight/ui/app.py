"""Starting the window, and ending it in good order."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import TracebackType

from msgspec.structs import replace
from PySide6.QtCore import QSocketNotifier, Qt, QTimer
from PySide6.QtWidgets import QApplication

from rushlight import __version__
from rushlight.diagnostics.logs import start_logs
from rushlight.errors import RushlightError
from rushlight.paths import data_folder
from rushlight.signals import termination_signals
from rushlight.ui.controls.icons import application_icon
from rushlight.ui.controls.scale_factor import starting_at
from rushlight.ui.controls.theme import Theme
from rushlight.ui.markdown.pacer import shared_pacer
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.single_instance import SingleInstance
from rushlight.ui.window import MainWindow


def run() -> int:
    home = data_folder()
    with starting_at(zoom := Preferences.read(home).zoom):
        application = QApplication(["rushlight"])
    application.setApplicationName("Rushlight")
    application.setApplicationVersion(__version__)
    application.setDesktopFileName("rushlight")
    application.setWindowIcon(application_icon())
    with suppress(OSError):  # The window says so, when it cannot keep its history there.
        home.mkdir(parents=True, exist_ok=True)
    instance = SingleInstance(home)
    if not instance.claim():
        print("Rushlight is already open, so its window was brought forward.", file=sys.stderr)
        return 0
    start_logs(home, "window")
    # Read again: a window that was closing may have written since.
    preferences = replace(Preferences.read(home), zoom=zoom)
    shared_pacer().pause()  # Until the first frame has been painted.
    window = MainWindow(home, preferences, Theme(application, preferences.scheme))
    gc.freeze()  # Or each full collection walks every module again, and holds the window up.
    gc.enable()
    instance.launched_again.connect(partial(_bring_forward, window))
    sys.excepthook = partial(_report, window)
    with _closing_on_signals(window):
        window.show()
        status = application.exec()
    window.shut_down()
    instance.release()
    return status


def _bring_forward(window: MainWindow) -> None:
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.raise_()
    window.activateWindow()


@contextmanager
def _closing_on_signals(window: MainWindow) -> Iterator[None]:
    for number in (signal.SIGINT, *termination_signals()):
        # Queued, because a handler may run in the middle of any other Python code.
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    # Python runs its handlers only while it runs, and an idle window is all C++. So wake it.
    receiver, sender = socket.socketpair()
    with receiver, sender:
        sender.setblocking(False)
        signal.set_wakeup_fd(sender.fileno())
        listener = QSocketNotifier(receiver.fileno(), QSocketNotifier.Type.Read)
        listener.activated.connect(lambda: receiver.recv(64))
        yield
        listener.setEnabled(False)
        signal.set_wakeup_fd(-1)


def _report(
    window: MainWindow,
    kind: type[BaseException],
    error: BaseException,
    traceback: TracebackType | None,
) -> None:
    """Qt carries on after an exception in a slot, so the user should hear of it."""
    if isinstance(error, RushlightError):
        window.workspace.notices.post("action", str(error))
    else:
        logging.getLogger(__name__).error("A slot failed", exc_info=(kind, error, traceback))
        window.workspace.notices.post("action", f"Something unexpected went wrong: {error!r}")
