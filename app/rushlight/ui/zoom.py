"""The window's zoom: its steps, and how far the screen lets it go."""

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from rushlight.ui.controls.scale_factor import rescale
from rushlight.ui.controls.theme import Theme
from rushlight.ui.session.preferences import Preferences, shown
from rushlight.ui.workspace import Workspace

_TITLE_BAR = 30


class Zoom(QObject):
    def __init__(self, workspace: Workspace, theme: Theme, window: QWidget) -> None:
        super().__init__(window)
        self._editor, self._notices = workspace.preference_editor, workspace.notices
        self._theme, self._window = theme, window
        self._on_screen = workspace.preferences.zoom
        self._editor.follow("zoom", self._apply)
        self.actions = [
            self._action("Zoom &in", self._increase, "Ctrl++", "Ctrl+="),
            self._action("Zoom &out", self._decrease, "Ctrl+-"),
            self._action("&Actual size", self._reset, "Ctrl+0"),
        ]

    def steps(self) -> list[int]:
        """Those at which the smallest window still fits on its screen."""
        room = self._window.screen().availableSize() * self._on_screen
        least = self._window.minimumSize()
        most = min(room.width() / least.width(), room.height() / (least.height() + _TITLE_BAR))
        return [step for step in shown("zoom").choices if step <= max(most, 100)]

    def _action(self, text: str, act: Callable[[], None], *keys: str) -> QAction:
        action = QAction(text, self)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.triggered.connect(act)
        return action

    def _increase(self) -> None:
        now = self._editor.preferences.zoom
        self._announce(min((step for step in self.steps() if step > now), default=now))

    def _decrease(self) -> None:
        now = self._editor.preferences.zoom
        self._announce(max((step for step in self.steps() if step < now), default=now))

    def _reset(self) -> None:
        self._announce(Preferences().zoom)

    def _announce(self, percent: int) -> None:
        self._editor.change(zoom=percent)
        if percent == self._on_screen:
            self._notices.post("preferences", f"Zoom: {percent}%", error=False, seconds=2)

    def _apply(self, percent: int) -> None:
        if percent > (most := self.steps()[-1]):
            self._editor.change(zoom=most)
        elif percent == self._on_screen:
            return
        elif rescale(percent):
            self._on_screen = percent
            self._theme.changed.emit()  # Formulas and pictures are drawn anew, and stay sharp.
        else:
            text = f"The zoom will be {percent}% when you next open Rushlight."
            self._notices.post("preferences", text, error=False)
