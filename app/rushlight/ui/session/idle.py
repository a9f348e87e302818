"""Unloading every model after a time with no work, served requests included."""

from PySide6.QtCore import QObject, QTimer

from rushlight.ui.session.model_host import ModelHost
from rushlight.ui.session.preference_editor import PreferenceEditor


class IdleUnload(QObject):
    def __init__(self, host: ModelHost, editor: PreferenceEditor) -> None:
        super().__init__(host)
        self._host, self._preferences = host, editor.preferences
        self.timer = QTimer(self, singleShot=True)
        self.timer.timeout.connect(host.unload)
        host.changed.connect(self.restart)
        editor.follow("unload_after_minutes", lambda minutes: self.restart())

    def restart(self) -> None:
        minutes = self._preferences.unload_after_minutes
        if minutes and self._host.loaded and self._host.is_idle and not self._host.working:
            self.timer.start(minutes * 60_000)
        else:
            self.timer.stop()
