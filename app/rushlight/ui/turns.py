"""A turn from the user's side: what is saved when, what phase it is in, and how it can end."""

import dataclasses
import time
from dataclasses import dataclass, field

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from rushlight.chat.messages import (
    Message,
    Prompted,
    Reading,
    Reply,
    TextDelta,
    Timings,
    TurnEvent,
    TurnRequest,
)
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError
from rushlight.history.records import ChatSettings, Generation, StoredMessage
from rushlight.history.store import Store
from rushlight.ui.autosave import Autosave
from rushlight.ui.model_host import ModelHost
from rushlight.ui.notices import Notices
from rushlight.ui.worker import Job

THINKING = "Thinking…"

_BATCH_MS = 50


@dataclass
class Turn:
    job: Job
    before: StoredMessage
    """The reply as it was when the turn began: empty, unless it is being continued."""
    generation: Generation
    added: StoredMessage | None
    """The first message that the turn added, which goes again if it is withdrawn."""
    shown_before: int | None
    """The version that `added` took the place of."""
    phase: str = ""
    stopping: bool = False
    used_tokens: int = 0
    written: dict[str, str] = field(default_factory=dict)
    thinking_since: float | None = None
    reasoning_s: float = 0.0

    @property
    def chat_id(self) -> int:
        return self.before.chat_id

    def timings(self, measured: Timings) -> Timings:
        earlier = self.before.generation.timings.reasoning_s if self.before.generation else 0.0
        return dataclasses.replace(measured, reasoning_s=earlier + self.reasoning_s)

    def reply_so_far(self, **changes: object) -> StoredMessage:
        return replace(
            self.before,
            content=self.before.content + self.written.get("content", ""),
            reasoning=self.before.reasoning + self.written.get("reasoning", ""),
            generation=replace(self.generation, timings=self.timings(Timings()), **changes),
        )


class Turns(QObject):
    """Runs one turn at a time. A turn writes to its own message by id, whichever chat is open."""

    started = Signal(int)
    progressed = Signal()
    ended = Signal(int)
    draft_changed = Signal(int)

    def __init__(self, store: Store, host: ModelHost, autosave: Autosave, notices: Notices) -> None:
        super().__init__(host)
        self._store, self._host, self._autosave, self._notices = store, host, autosave, notices
        self.current: Turn | None = None
        self._batch = QTimer(self, singleShot=True, interval=_BATCH_MS)
        self._batch.timeout.connect(self._publish)
        host.reported.connect(self._on_reported)
        host.finished.connect(self._on_finished)
        host.changed.connect(self.progressed)

    @property
    def phase(self) -> str:
        if self.current is None:
            return ""
        if self.current.stopping:
            return "Stopping…"
        loading = f"Loading {self.current.generation.model_label}…"
        return self.current.phase or ("Starting…" if self._host.is_ready else loading)

    def require_idle(self) -> None:
        if self.current:
            raise RushlightError("A reply is still being written. Stop it or let it finish.")

    def send(self, chat_id: int, text: str) -> None:
        self._begin(chat_id, question=text)

    def edit(self, question: StoredMessage, text: str) -> None:
        self._begin(question.chat_id, instead_of=question, question=text)

    def regenerate(self, message: StoredMessage) -> None:
        """Write another version of a reply, or the first reply to a question that has none."""
        self._begin(message.chat_id, instead_of=message if message.role == "assistant" else None)

    def resume(self, reply: StoredMessage) -> None:
        if not reply.can_continue:
            raise RushlightError("There is no unfinished reply to continue.")
        self._begin(reply.chat_id, unfinished=reply)

    def stop(self, *, wait: bool = True) -> None:
        """Without `wait`, the reply ends as it stands, with no ids or timings from the worker."""
        if (turn := self.current) is None:
            return
        self._host.stop(turn.job)
        if not turn.written:
            self._withdraw(turn)
        elif wait:
            turn.stopping = True
            self._publish()
        else:
            self._end(turn, turn.reply_so_far(finish_reason="cancelled"))

    def _begin(
        self,
        chat_id: int,
        *,
        instead_of: StoredMessage | None = None,
        question: str | None = None,
        unfinished: StoredMessage | None = None,
    ) -> None:
        store = self._store
        self.require_idle()
        branch = store.branch(chat_id)
        if instead_of:
            branch = branch[: branch.index(instead_of.id)]
        generation, request = self._prepare(chat_id, branch, question, unfinished is not None)
        parent_id, added, reply = branch[-1] if branch else None, None, unfinished
        if reply is None:
            with store.transaction():
                if question is not None:
                    added = store.add_message(chat_id, parent_id, "user", question)
                    parent_id = added.id
                reply = store.add_message(chat_id, parent_id, "assistant", "", "", generation)
            added = added or reply
        self._notices.clear("model", "action", "original model")
        shown_before = instead_of.id if instead_of else None
        self.current = Turn(self._host.start_turn(request), reply, generation, added, shown_before)
        self.started.emit(chat_id)

    def _prepare(
        self, chat_id: int, branch: list[int], question: str | None, continuing: bool
    ) -> tuple[Generation, TurnRequest]:
        if (model := self._host.model) is None:
            raise RushlightError("Choose a model first.")
        settings = self._store.settings(chat_id)
        sampling = SamplingOptions().changed(model.sampling).changed(settings.sampling)
        stored = self._store.messages(chat_id)
        messages = [_as_message(stored[key]) for key in branch]
        if settings.system_prompt.strip():
            messages.insert(0, Message("system", settings.system_prompt))
        if question is not None:
            messages.append(Message("user", question))
        used = ChatSettings(settings.system_prompt, dataclasses.asdict(sampling), settings.thinking)
        return (
            Generation(model.model_id, model.variant, model.display_name, used),
            TurnRequest(tuple(messages), sampling, settings.thinking, continuing),
        )

    def _on_reported(self, job: Job, event: TurnEvent) -> None:
        if (turn := self.current) is None or job is not turn.job:
            return
        match event:
            case Reply():
                self._on_reply(turn, event)
                return
            case Prompted():
                turn.used_tokens = event.prompt_tokens
                turn.generation = replace(
                    turn.generation,
                    seed=event.seed,
                    prompt_tokens=event.prompt_tokens,
                    dropped_messages=event.dropped_messages,
                    context_length=self._host.loaded.context_length if self._host.loaded else 0,
                )
            case Reading():
                turn.phase = f"Reading {event.done:,} of {event.total:,} tokens…"
            case TextDelta():
                turn.written[event.part] = turn.written.get(event.part, "") + event.text
                turn.used_tokens += 1  # Near enough for the meter, until the reply has its ids.
                turn.phase = THINKING if event.part == "reasoning" else "Writing…"
                if event.part == "reasoning":
                    turn.thinking_since = turn.thinking_since or time.monotonic()
                    turn.reasoning_s = time.monotonic() - turn.thinking_since
        if not self._batch.isActive():
            self._batch.start()

    def _publish(self) -> None:
        if (turn := self.current) is None:
            return
        if turn.written:
            self._store.hold_reply(turn.reply_so_far())
            self._autosave.soon()
        self.progressed.emit()

    def _on_reply(self, turn: Turn, reply: Reply) -> None:
        if reply.finish_reason == "error" and not turn.written:
            self._fail(turn, reply.error)
            return
        turn.reasoning_s = reply.timings.reasoning_s
        generation = replace(
            turn.generation,
            finish_reason=reply.finish_reason,
            error=reply.error,
            tokens=reply.tokens,
            prompt_tokens=len(reply.prompt_tokens),
            timings=turn.timings(reply.timings),
        )
        texts = {"content": reply.content, "reasoning": reply.reasoning}
        self._end(turn, replace(turn.before, generation=generation, **texts))

    def _on_finished(self, job: Job, error: str) -> None:
        if (turn := self.current) and job is turn.job:
            self._fail(turn, error or "The model ended without a reply.")
        elif error and job.request is None and job.model and job.model == self._host.model:
            self._notices.post("model", f"{job.model.display_name} did not load. {error}")

    def _fail(self, turn: Turn, error: str) -> None:
        if turn.written:
            self._end(turn, turn.reply_so_far(finish_reason="error", error=error))
        else:
            self._withdraw(turn)
            self._notices.post("model", f"{turn.generation.model_label} could not reply. {error}")

    def _withdraw(self, turn: Turn) -> None:
        self.current = None
        with self._notices.reporting():
            if turn.added and turn.added.role == "user":
                # Into the draft before out of the chat, so that the words are always somewhere.
                parts = turn.added.content, self._store.draft(turn.chat_id)
                self._store.hold_draft(turn.chat_id, "\n\n".join(filter(None, parts)))
                self._autosave.now()
                self.draft_changed.emit(turn.chat_id)
            if turn.added:
                self._store.withdraw(turn.added, turn.shown_before)
        self.ended.emit(turn.chat_id)

    def _end(self, turn: Turn, reply: StoredMessage) -> None:
        self.current = None
        self._store.hold_reply(reply)
        self._autosave.now()
        self.ended.emit(turn.chat_id)


def _as_message(stored: StoredMessage) -> Message:
    tokens = stored.generation.tokens if stored.generation else ()
    return Message(stored.role, stored.content, stored.reasoning, tokens)
