"""Changing the preferences, and telling those who follow them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from rushlight.ui.controls.notices import Notices
from rushlight.ui.session.preferences import FILE_NAME, Preferences, declarations, salvage

DAMAGED_FILE_NAME = f"{FILE_NAME}.damaged"


class PreferenceEditor(QObject):
    changed = Signal(str)
    """The name of a preference that has another value now."""

    def __init__(self, home: Path, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._home, self.preferences = home, preferences
        self.is_saved = True

    def value(self, name: str) -> Any:
        return getattr(self.preferences, name)

    def change(self, **changes: Any) -> None:
        """A value that its declaration refuses raises `ValueError`, and nothing changes."""
        checked = {name: declarations()[name].checked(value) for name, value in changes.items()}
        if not (new := [name for name in checked if checked[name] != self.value(name)]):
            return
        for name in new:
            setattr(self.preferences, name, checked[name])
        self.is_saved = self.preferences.write(self._home)
        for name in new:
            self.changed.emit(name)

    def follow(self, name: str, apply: Callable[[Any], object]) -> None:
        """Calls `apply` with the value now, and at each change for as long as the window lives."""
        self.changed.connect(lambda changed: changed == name and apply(self.value(name)))
        apply(self.value(name))

    def report_damage(self, notices: Notices) -> None:
        """Before the first write, which replaces what could not be read."""
        with suppress(OSError):
            stored = (self._home / FILE_NAME).read_bytes()
            if bad := salvage(stored)[1]:
                (self._home / DAMAGED_FILE_NAME).write_bytes(stored)
                self.preferences.write(self._home)
                notices.post(
                    "preferences",
                    f"In {FILE_NAME}, {', '.join(bad)} could not be read, and went back to the "
                    f"default. The file as it was is now {DAMAGED_FILE_NAME}, in {self._home}.",
                    error=False,
                )
