"""Zooming as a denser screen would: Qt scales every font, margin and drawing by itself."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from PySide6 import QtGui
from PySide6.QtCore import QLibraryInfo, qInstallMessageHandler
from PySide6.QtGui import QMoveEvent, QResizeEvent, QWindow
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import Shiboken

_VARIABLE = "QT_SCALE_FACTOR"
# Qt reads that variable once. These two change its effect later, and are exported but not public.
# A mangled name spells out the arguments, but not that a function is static, nor what it does.
# So they are called only in releases that have been tried.
_NEWEST_TRIED = (6, 12)
if sys.platform == "win32":
    _LIBRARY = "Qt6Gui.dll"
    _SET_FACTOR = "?setGlobalFactor@QHighDpiScaling@@SAXN@Z"
    _REFRESH_WINDOW = (
        "??$handleWindowDevicePixelRatioChanged@USynchronousDelivery@QWindowSystemInterface@@"
        "@QWindowSystemInterface@@SAXPEAVQWindow@@@Z"
    )
else:
    _LIBRARY = QtGui.__file__
    _SET_FACTOR = "_ZN15QHighDpiScaling15setGlobalFactorEd"
    _REFRESH_WINDOW = (
        "_ZN22QWindowSystemInterface35handleWindowDevicePixelRatioChanged"
        "INS_19SynchronousDeliveryEEEvP7QWindow"
    )


@contextmanager
def starting_at(percent: int) -> Iterator[None]:
    """For the block that makes the application. Programs that we start later are not zoomed."""
    own = os.environ.get(_VARIABLE)
    if percent != 100:
        os.environ[_VARIABLE] = str(_factor(percent))
    try:
        yield
    finally:
        os.environ.pop(_VARIABLE, None)
        if own is not None:
            os.environ[_VARIABLE] = own


def rescale(percent: int) -> bool:
    """False if this build of Qt can only take it at the next start."""
    if QLibraryInfo.version().segments()[:2] > list(_NEWEST_TRIED):
        return False
    try:
        library = ctypes.PyDLL(_LIBRARY)
        set_factor, refresh = library[_SET_FACTOR], library[_REFRESH_WINDOW]
    except (OSError, AttributeError):
        return False
    set_factor.restype = refresh.restype = None
    # Qt warns that open windows will be out of date, which the rest of this function mends.
    handler = qInstallMessageHandler(lambda *warning: None)
    set_factor(ctypes.c_double(_factor(percent)))
    qInstallMessageHandler(handler)
    for widget in QApplication.topLevelWidgets():
        if window := widget.windowHandle():
            refresh(ctypes.c_void_p(Shiboken.getCppPointer(window)[0]))
            _fill(window, widget)
    return True


def _factor(percent: int) -> float:
    """On top of the user's own setting of the variable."""
    own = 1.0
    with suppress(ValueError):
        own = float(os.environ.get(_VARIABLE, "1"))
    return (own if own > 0 else 1.0) * percent / 100


def _fill(window: QWindow, widget: QWidget) -> None:
    """The main window keeps its pixels, and a dialog grows about its middle, within the screen."""
    size, least = widget.size(), window.minimumSize()
    # The system holds the least size in its own pixels, and hears only of a change.
    window.setMinimumSize(least * 0)
    window.setMinimumSize(least)
    QApplication.sendEvent(window, QResizeEvent(window.size(), size))
    QApplication.sendEvent(window, QMoveEvent(window.position(), widget.pos()))
    room = widget.screen().availableGeometry().marginsRemoved(window.frameMargins())
    place = window.geometry()
    wanted = (size.boundedTo(room.size()) if widget.parentWidget() else place.size()).expandedTo(
        least
    )
    if widget.isVisible() and wanted != place.size():
        centre = place.center()
        place.setSize(wanted)
        place.moveCenter(centre)
        place.moveLeft(max(room.left(), min(place.left(), room.right() + 1 - place.width())))
        place.moveTop(max(room.top(), min(place.top(), room.bottom() + 1 - place.height())))
        widget.setGeometry(place)
    widget.update()
