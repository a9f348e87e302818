"""Greying out a menu's action while it could do nothing."""

from collections.abc import Callable

from PySide6.QtCore import SignalInstance
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from rushlight.errors import RushlightError


def enable_when(
    menu: QMenu, action: QAction, condition: Callable[[], object], *changes: SignalInstance
) -> None:
    """With `changes`, the action follows the condition at each of them.

    Without, it is judged as its menu opens, and enabled again as that closes: a verdict that had
    gone stale would swallow its shortcut. So the action must still be safe at any time.
    """

    def judge() -> None:
        try:
            action.setEnabled(bool(condition()))
        except RushlightError:  # Choosing it will say what is wrong.
            action.setEnabled(True)

    menu.aboutToShow.connect(judge)
    for change in changes:
        change.connect(judge)
    if changes:
        judge()
    else:
        menu.aboutToHide.connect(lambda: action.setEnabled(True))
