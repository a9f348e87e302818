"""Notices that another process, such as `rushlight chats import`, has written to the history."""

from contextlib import suppress

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from rushlight.history.database import Database
from rushlight.history.errors import StoreError

_DELAY_MS = 700


class OutsideChanges(QObject):
    noticed = Signal()

    def __init__(self, database: Database, parent: QObject) -> None:
        super().__init__(parent)
        self._database = database
        self._version = self._read_version()
        self._delay = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._delay.timeout.connect(self._look)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._look_soon)
        if database.path:
            self._watcher.addPath(f"{database.path}-wal")
        # Not every system tells of writes to a file that stays open.
        if isinstance(application := QGuiApplication.instance(), QGuiApplication):
            application.applicationStateChanged.connect(self._look_soon)
        self._is_watching = True

    def stop(self) -> None:
        self._is_watching = False
        self._delay.stop()
        self._watcher.deleteLater()

    def _look_soon(self) -> None:
        if self._is_watching and not self._delay.isActive():
            self._delay.start()

    def _look(self) -> None:
        if (version := self._read_version()) != self._version:
            self._version = version
            self.noticed.emit()

    def _read_version(self) -> int | None:
        """It changes with the commits of every connection but our own."""
        with suppress(StoreError):
            return int(self._database.rows("PRAGMA data_version")[0][0])
        return None
