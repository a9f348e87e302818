"""Bringing back what was deleted, the latest first, until the window closes."""

from collections.abc import Callable

from rushlight.ui.controls.notices import Notices


class UndoStack:
    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._restores: list[Callable[[], None]] = []

    @property
    def is_available(self) -> bool:
        return bool(self._restores)

    def offer(self, text: str, restore: Callable[[], None]) -> None:
        self._restores.append(restore)
        self._notices.post("action", text, ("Undo", self.undo), error=False, seconds=12)

    def undo(self) -> None:
        """One that fails, as on a full disk, stays to be tried again."""
        if self._restores:
            self._notices.clear("action")
            with self._notices.reporting():
                self._restores[-1]()
                self._restores.pop()
