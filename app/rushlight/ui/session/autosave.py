"""Writing drafts and streaming replies to disk soon after they change."""

from PySide6.QtCore import QObject, QTimer

from rushlight.history.errors import StoreError
from rushlight.history.store import Store
from rushlight.ui.controls.notices import Notices

_DELAY_MS, _RETRY_MS, _INDEXING_MS = 400, 3000, 20


class Autosave(QObject):
    def __init__(self, store: Store, notices: Notices, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._notices = store, notices
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.now)
        self._indexing = QTimer(self, singleShot=True, interval=_INDEXING_MS)
        self._indexing.timeout.connect(self._index_some)
        store.backlog.on_added = self._indexing.start

    def soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start(_DELAY_MS)

    def stop(self) -> None:
        self._timer.stop()
        self._indexing.stop()
        self._store.backlog.on_added = None

    def now(self) -> None:
        self._timer.stop()
        try:
            self._store.flush()
        except StoreError as error:
            self._notices.post(
                "saving", f"{error} Your text stays in this window, and is saved when it can be."
            )
            self._timer.start(_RETRY_MS)
        else:
            self._notices.clear("saving")

    def _index_some(self) -> None:
        self._store.backlog.step()
        if self._store.backlog:
            self._indexing.start()
