"""Keeps the meter equal to what Send would take, and warns before messages are left out."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import QObject, QTimer

from rushlight.chat.messages import TurnRequest
from rushlight.errors import RushlightError
from rushlight.history.records import ChatSettings, StoredMessage
from rushlight.media.attachment import Attachment
from rushlight.models.library import InstalledModel
from rushlight.service.context_use import ContextUse
from rushlight.ui.chat.composer import Composer
from rushlight.ui.chat.draft import DraftAttachments
from rushlight.ui.controls.background import Background
from rushlight.ui.transcript.conversation import Conversation
from rushlight.ui.workspace import Workspace

if TYPE_CHECKING:
    from rushlight.service.prompt_counter import PromptCounter

# New text in the meter lays the whole composer out again, so it changes seldom.
_OPENING_MS, _TYPING_MS, _STREAMING_MS = 50, 250, 1000
_BYTES_PER_TOKEN = 4

_Warning = Literal["", "nearly full", "full", "phone", "too long"]
_WARNINGS: dict[_Warning, str] = {
    "nearly full": "The context is nearly full. Soon the oldest messages will be left out.",
    "full": "The context is full, so the model will not see the oldest messages.",
    "phone": "The context is running out, and the phone leaves no message out.",
    "too long": "This message is too long for the model's context.",
}


class ContextWatch(QObject):
    def __init__(
        self,
        workspace: Workspace,
        conversation: Conversation,
        composer: Composer,
        attached: DraftAttachments,
    ) -> None:
        super().__init__(conversation)
        self._store, self._turns, self._host = workspace.store, workspace.turns, workspace.host
        self._notices, self._inspector = workspace.notices, workspace.inspector
        self._conversation, self._composer, self._attached = conversation, composer, attached
        # Of its own, since a request may wait for an MCP server.
        self._background, self._cancel = Background(self), Event()
        self._speeds = workspace.indexing.documents.speeds
        self._counter: PromptCounter | None = None
        """For the background thread only."""
        self._asked: object = None
        self._prepared: tuple[object, Callable[[Event], TurnRequest]] | None = None
        """The chat as a request, so that typing does not read the history each time."""
        self._warned: tuple[int, _Warning] | None = None
        self._dismissed: set[tuple[int, _Warning]] = set()
        self._miscounted: set[int] = set()
        """Replies whose own count may include messages that have been deleted since."""
        self._due = QTimer(self, singleShot=True)
        self._due.timeout.connect(self._update)
        self._turns.progressed.connect(self._on_progressed)
        composer.input.textChanged.connect(self.soon)
        attached.changed.connect(self.soon)
        conversation.changed.connect(self._start_afresh)
        conversation.branch_changed.connect(self._on_branch_changed)

    def soon(self) -> None:
        """At the next pause in typing."""
        self._due.start(_TYPING_MS)

    def shut_down(self) -> None:
        self._due.blockSignals(True)
        self._cancel.set()
        self._background.shut_down()

    def _on_progressed(self) -> None:
        if not self._turns.current:
            self._update()  # The model has been chosen, loaded or unloaded.
        elif not self._due.isActive():
            self._due.start(_STREAMING_MS)

    def _on_branch_changed(self) -> None:
        self._miscounted.update(self._conversation.view.keys[-1:])
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._asked = self._prepared = None
        self._update()

    def _update(self) -> None:
        turn, chat_id, host = self._turns.current, self._conversation.chat_id, self._host
        if not chat_id:
            return
        with suppress(RushlightError):  # The transcript says so if the history cannot be read.
            if turn and turn.chat_id == chat_id:
                self._asked, known = None, self._estimate(self._draft())
                self._show(ContextUse(turn.used_tokens or known.tokens, known.context))
                return
            draft, settings = self._draft(), self._store.settings_in_force(chat_id)
            documents = self._store.folders.documents_for(chat_id)
            asked = host.model, host.is_ready, draft, settings, documents
            if asked == self._asked:
                return
            is_new, self._asked = self._asked is None, asked
            self._cancel.set()
            model = host.model if host.is_ready and self._needs_count(draft, settings) else None
            if is_new or not model:
                self._show(self._estimate(draft), warn=not model)
            if model and is_new:
                # Later: the count's thread would take the GIL from the rows that are being made.
                self._asked = ()
                self._due.start(_OPENING_MS)
            elif model:
                self._count(model, draft, settings)

    def _draft(self) -> StoredMessage:
        """Without the attachments that could not be sent."""
        items = self._attached.settled
        sound = tuple(item for item in items if isinstance(self._inspector.cost(item), int))
        chat_id, text = self._conversation.chat_id, self._composer.input.text()
        return StoredMessage(0, chat_id, None, "user", 0, text, attachments=sound)

    def _needs_count(self, draft: StoredMessage, settings: ChatSettings) -> bool:
        """Not while the last turn's own count is right, nor just to run a chat's tool files."""
        if draft.content or draft.attachments:
            return True
        if settings.offers_tools or not (last := self._conversation.last()):
            return False
        if last.id in self._miscounted or self._store.folders.documents_for(last.chat_id):
            return True
        made, model = last.generation, self._host.model
        return not (
            made
            and model
            and last.role == "assistant"
            and not last.reasoning  # Most templates leave it out of the next prompt.
            and (made.model, made.variant) == (model.model_id, model.variant)
            and made.settings.system_prompt == settings.system_prompt
        )

    def _estimate(self, draft: StoredMessage) -> ContextUse:
        """From the last turn's counts, for as long as there is no model in memory to ask."""
        last, made = self._conversation.last(), self._conversation.last_generation
        known = self._host.chosen_facts or made
        tokens = _roughly(draft.content) + sum(map(self._cost, draft.attachments))
        context = known.context_length if known else 0
        if last and last.is_summary:
            return ContextUse(tokens + _roughly(last.content), context)
        if not made:
            return ContextUse(tokens, context)
        tokens += made.prompt_tokens + len(made.tokens)
        return ContextUse(tokens, context, made.dropped_messages * (context <= made.context_length))

    def _cost(self, item: Attachment) -> int:
        cost, estimate = self._inspector.cost(item), self._inspector.estimate(item)
        is_whole = estimate is None or estimate.way in ("whole", None)
        return cost if is_whole and isinstance(cost, int) else 0

    def _count(self, model: InstalledModel, draft: StoredMessage, settings: ChatSettings) -> None:
        chat_id = draft.chat_id
        wanted = model, settings, draft.attachments, self._store.folders.documents_for(chat_id)
        if self._prepared is None or self._prepared[0] != wanted:
            _, make = self._turns.prepare(chat_id, self._store.branch(chat_id), draft)
            self._prepared = wanted, make
        self._cancel = cancel = Event()
        work = partial(self._measure, model, self._prepared[1], draft.content, cancel)
        self._background.run(work, partial(self._on_counted, self._asked, draft))

    def _measure(
        self, model: InstalledModel, make: Callable[[Event], TurnRequest], text: str, cancel: Event
    ) -> ContextUse | None:
        """Off the GUI thread. Its failures are silent: the turn meets them too, and says so."""
        # Imported late: it brings in the whole runtime.
        from rushlight.service.prompt_counter import PromptCounter

        if self._counter is None or self._counter.model_name != model.name:
            self._counter = PromptCounter(model.name)
        with suppress(RushlightError):
            request = None if cancel.is_set() else make(cancel)
            if request and (chat := self._host.service.spare(model)):
                *history, question = request.messages
                request = replace(request, messages=(*history, replace(question, content=text)))
                return self._counter.count(chat, request, self._speeds.of(model))
        return None

    def _on_counted(
        self, asked: object, draft: StoredMessage, outcome: Future[ContextUse | None]
    ) -> None:
        if asked is self._asked:
            self._show(outcome.result() or self._estimate(draft))

    def _show(self, use: ContextUse, *, warn: bool = True) -> None:
        self._composer.meter.set_use(use)
        chat_id = self._conversation.chat_id
        if warn or (self._warned and self._warned[0] != chat_id):
            self._warn(chat_id, self._warning(use) if warn else "")

    def _warning(self, use: ContextUse) -> _Warning:
        last, has_draft = self._conversation.last(), bool(self._composer.input.text())
        if self._turns.current or not use.is_nearly_full:
            return ""
        # An unfinished reply has its own note.
        can_summarize = last and last.role == "assistant" and (has_draft or not last.can_continue)
        with suppress(RushlightError):
            if can_summarize and self._store.settings(self._conversation.chat_id).match_phone:
                return "phone"
        if use.too_long and has_draft:
            return "too long"
        if not can_summarize:
            return ""
        return "full" if use.left_out else "nearly full"

    def _warn(self, chat_id: int, warning: _Warning) -> None:
        if self._warned and not self._notices.text("context"):
            self._dismissed.add(self._warned)
        if (last := self._conversation.last()) and last.is_summary:
            self._dismissed -= {(chat_id, each) for each in _WARNINGS}
        wanted = (chat_id, warning) if warning else None
        if wanted is None or wanted in self._dismissed:
            self._warned = None
            self._notices.clear("context")
        elif wanted != self._warned:
            self._warned = wanted
            remedy = None if warning == "too long" else ("Summarize", self._conversation.summarize)
            self._notices.post("context", _WARNINGS[warning], remedy, error=False)


def _roughly(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)
