"""One window for each data folder. A second launch brings the first one forward."""

import hashlib
import os
import time
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from rushlight.errors import RushlightError
from rushlight.history.window_lock import lock_folder

# A window that is starting or closing holds the lock and does not answer yet.
_PATIENCE_S = 20.0
_RETRY_S = 0.1


class SingleInstance(QObject):
    """The lock is the system's, so it ends with its process and needs no room on the disk."""

    launched_again = Signal()

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home = home
        self._name = f"rushlight-{hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]}"
        self._descriptor: int | None = None
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)

    def claim(self, patience: float = _PATIENCE_S) -> bool:
        """False if another window has the folder, and has come forward."""
        deadline = time.monotonic() + patience
        while (left := deadline - time.monotonic()) > 0:
            free, other = self._lock(), QLocalSocket()
            other.connectToServer(self._name)
            if other.waitForConnected(1000):
                if other.waitForReadyRead(int(1000 * left)):
                    self.release()
                    return False
            elif free:
                QLocalServer.removeServer(self._name)
                self._server.listen(self._name)
                return True
            time.sleep(_RETRY_S)
        self.release()
        raise RushlightError(
            f"Another Rushlight is using {self._home}, and its window does not answer. "
            "Close it or end its process, then try again."
        )

    def release(self) -> None:
        self._server.close()
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _lock(self) -> bool:
        """False only if another process has it. Where nothing can be locked, the socket decides."""
        try:
            if self._descriptor is None:
                self._descriptor = lock_folder(self._home)
        except BlockingIOError:
            return False
        except OSError:
            pass
        return True

    def _answer(self) -> None:
        launch = self._server.nextPendingConnection()
        launch.disconnected.connect(launch.deleteLater)
        launch.write(b"\n")
        launch.disconnectFromServer()
        self.launched_again.emit()
