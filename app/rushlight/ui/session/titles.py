"""Gives a chat the model's title after its first reply, once the model has nothing else to do."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Event

from PySide6.QtCore import QObject, Signal

from rushlight.errors import RushlightError
from rushlight.history.records import StoredMessage
from rushlight.history.store import Store
from rushlight.models.library import InstalledModel
from rushlight.service.titling import CACHE, write_title
from rushlight.ui.session.model_host import ModelHost
from rushlight.ui.session.preferences import Preferences
from rushlight.ui.session.turns import Turns
from rushlight.ui.session.worker import ModelTask


@dataclass
class _Untitled:
    question: StoredMessage
    reply: StoredMessage
    title: str | None = None
    """Set on the worker's thread, and read once its task has finished."""


class Titles(QObject):
    """Any other work cancels it, and it tries again afterwards. It never loads a model."""

    written = Signal(int)

    def __init__(
        self, store: Store, host: ModelHost, turns: Turns, preferences: Preferences
    ) -> None:
        super().__init__(host)
        self._store, self._host, self._preferences = store, host, preferences
        self._untitled: dict[int, _Untitled] = {}
        self._running: tuple[ModelTask, _Untitled] | None = None
        turns.replied.connect(self._on_replied)
        host.finished.connect(self._on_finished)
        host.changed.connect(self._begin)

    def _on_replied(self, reply: StoredMessage) -> None:
        if not (self._preferences.write_titles and reply.content and reply.parent_id):
            return
        with suppress(RushlightError):  # The chat keeps its opening words.
            question = self._store.message(reply.parent_id)
            if question.parent_id is None and self._store.titles.is_wanted(reply.chat_id):
                self._untitled[question.id] = _Untitled(question, reply)

    def _begin(self) -> None:
        host = self._host
        while self._untitled and host.is_idle and host.model and host.is_ready:
            untitled = next(iter(self._untitled.values()))
            if self._is_wanted(untitled.question.chat_id):
                task = ModelTask(host.model, CACHE, partial(self._write, host.model, untitled))
                self._running = task, untitled
                host.submit(task)
            else:
                del self._untitled[untitled.question.id]

    def _is_wanted(self, chat_id: int) -> bool:
        with suppress(RushlightError):
            wanted = self._store.chat(chat_id) and self._store.titles.is_wanted(chat_id)
            return bool(wanted) and self._preferences.write_titles
        return False

    def _write(self, model: InstalledModel, untitled: _Untitled, cancel: Event) -> None:
        service = self._host.service
        untitled.title = write_title(service, model, untitled.question, untitled.reply, cancel)

    def _on_finished(self, task: ModelTask, error: str) -> None:
        if not self._running or task is not self._running[0]:
            return
        untitled, self._running = self._running[1], None
        question = untitled.question
        if error or untitled.title is not None:
            self._untitled.pop(question.id, None)
        if untitled.title and self._preferences.write_titles:
            with suppress(RushlightError):
                if self._store.titles.suggest(question.id, untitled.title):
                    self.written.emit(question.chat_id)
