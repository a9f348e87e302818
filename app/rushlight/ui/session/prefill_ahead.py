"""While the user types, the model is loaded and prefills what comes before their message."""

from contextlib import suppress
from threading import Event

from PySide6.QtCore import QObject, QTimer

from rushlight.errors import RushlightError
from rushlight.history.store import Store
from rushlight.service.folder_documents import not_attached
from rushlight.ui.session.indexing import Indexing
from rushlight.ui.session.model_host import ModelHost, chat_cache
from rushlight.ui.session.turns import Turns
from rushlight.ui.session.worker import ModelTask

_DELAY_MS = 300


class PrefillAhead(QObject):
    """Its failures are silent: the turn meets the same ones, and reports them."""

    def __init__(self, store: Store, host: ModelHost, turns: Turns, indexing: Indexing) -> None:
        super().__init__(host)
        self._store, self._host, self._turns = store, host, turns
        self._indexing, self._chat_id = indexing, 0
        self._task: ModelTask | None = None
        self._prefilled: object = None
        """What the last task was for, so that further typing does not repeat it."""
        self._due = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._due.timeout.connect(self._begin)
        turns.started.connect(self._due.stop)
        turns.started.connect(self._invalidate)
        host.unloaded.connect(self._invalidate)

    def typed_in(self, chat_id: int) -> None:
        self._chat_id = chat_id
        if not self._due.isActive():
            self._due.start()

    def _begin(self) -> None:
        host, model, chat_id = self._host, self._host.model, self._chat_id
        # Without facts, it has not loaded in this run: it failed, or it crashed the last one.
        if not (model and host.chosen_facts and (host.is_idle or host.is_doing(self._task))):
            return
        if self._task and self._task.cancel.is_set():
            self._invalidate()
        with suppress(RushlightError):
            branch = self._store.branch(chat_id)
            texts = [item for item in self._store.draft_attachments(chat_id) if item.is_text]
            shared = self._store.folders.documents_for(chat_id)
            wanted = model, chat_id, branch, self._store.settings_in_force(chat_id), texts, shared
            if wanted != self._prefilled and (texts or self._store.draft(chat_id)):
                _, make_request = self._turns.prepare(chat_id, branch)
                cache, documents = chat_cache(chat_id), self._indexing.documents

                def prefill(cancel: Event) -> None:
                    request = make_request(cancel)
                    attached = [*not_attached(request, shared), *texts]
                    documents.prefill_ahead(model, request, attached, cancel, cache=cache)

                self._prefilled, self._task = wanted, ModelTask(model, cache, prefill)
                host.submit(self._task)

    def _invalidate(self) -> None:
        self._prefilled = None
