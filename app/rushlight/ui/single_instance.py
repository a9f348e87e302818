"""One window for each data folder. A second launch brings the first one forward."""

import hashlib
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

_STALE_MS = 100


class SingleInstance(QObject):
    launched_again = Signal()

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._name = f"rushlight-{hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]}"
        self._lock = QLockFile(str(home / "window.lock"))
        # A kill or a power cut can leave the file empty, and then only its age shows it stale.
        # However old it is, the system keeps it from being taken while its process lives.
        self._lock.setStaleLockTime(_STALE_MS)
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._on_knock)

    def claim(self) -> bool:
        """False if another window has the folder. That one has then been told."""
        # A lock that cannot be written at all is no reason not to open: SQLite has its own.
        if self._lock.tryLock(0) or self._lock.error() != QLockFile.LockError.LockFailedError:
            QLocalServer.removeServer(self._name)
            self._server.listen(self._name)
            return True
        knock = QLocalSocket()
        knock.connectToServer(self._name)
        knock.waitForConnected(1000)
        return False

    def release(self) -> None:
        self._server.close()
        self._lock.unlock()

    def _on_knock(self) -> None:
        self._server.nextPendingConnection().deleteLater()
        self.launched_again.emit()
