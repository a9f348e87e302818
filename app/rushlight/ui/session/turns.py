"""A turn from the user's side: what is saved when, what phase it is in, and how it can end."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event

from msgspec.structs import replace
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from rushlight.chat.messages import (
    PermissionRequest,
    Prompted,
    RoundUpdate,
    TextDelta,
    TurnReply,
)
from rushlight.chat.reading import SourcesFound
from rushlight.chat.tools.permissions import Answer
from rushlight.errors import RushlightError
from rushlight.history.records import ChatSettings, Generation, StoredMessage
from rushlight.history.store import Store
from rushlight.media.attachment import Attachment
from rushlight.models.library import InstalledModel
from rushlight.service.folder_documents import already_read, with_documents
from rushlight.service.requests import RequestBuilder, new_generation
from rushlight.service.summarizing import summary_settings
from rushlight.service.ways_on import WayOn, against_repeats, before_repeats, settings_to_continue
from rushlight.ui.controls.notices import Notices
from rushlight.ui.session.autosave import Autosave
from rushlight.ui.session.batch_timer import BatchTimer
from rushlight.ui.session.indexing import Indexing
from rushlight.ui.session.live_turn import LiveEvent, LiveTurn
from rushlight.ui.session.model_host import ModelHost, chat_cache
from rushlight.ui.session.turn_work import MakeRequest, NoRoomToContinue, TurnWork
from rushlight.ui.session.worker import ModelTask


class Turns(QObject):
    """Runs one turn at a time. A turn writes to its own message by id, whichever chat is open."""

    started = Signal(int)
    progressed = Signal()
    ended = Signal(int)
    replied = Signal(object)
    """A reply as it was stored, just before `ended`."""
    stop_asked = Signal(int, bool)
    """The turn's chat, and whether messages that wait in other chats may still go."""
    withdrawing = Signal(object)
    """A question that is about to leave its chat for the draft."""
    draft_changed = Signal(int)
    _reported = Signal(object, object)
    """From the worker's thread: a turn's cancel flag, which identifies it, and an event."""

    def __init__(
        self,
        store: Store,
        host: ModelHost,
        autosave: Autosave,
        notices: Notices,
        requests: RequestBuilder,
        indexing: Indexing,
    ) -> None:
        super().__init__(host)
        self._store, self._host, self._autosave, self._notices = store, host, autosave, notices
        self._requests, self._indexing = requests, indexing
        self.current: LiveTurn | None = None
        self._batch = BatchTimer(self)
        self._batch.timeout.connect(self._publish)
        # Quick tools report faster than a long reply can be saved, so a burst is saved once.
        self._round_due = QTimer(self, singleShot=True, interval=0)
        self._round_due.timeout.connect(self._save_round)
        self._reported.connect(self._on_reported, Qt.ConnectionType.QueuedConnection)
        host.load_failed.connect(partial(notices.post, "model"))
        host.finished.connect(self._on_finished)
        host.changed.connect(self.progressed)
        host.load_progressed.connect(self.progressed)

    @property
    def phase(self) -> str:
        if self.current is None:
            return ""
        if self.current.stopping:
            return "Stopping…"
        if self.current.asking:
            return "Waiting for you to allow or deny the call"
        if not self.current.phase and (starting := self._starting_servers(self.current)):
            return f"Starting {', '.join(starting)}…"
        load = self._host.chosen_load
        loading = f"Loading {self.current.generation.model_label}{load.suffix if load else '…'}"
        return self.current.phase or ("Starting…" if self._host.is_ready else loading)

    def require_idle(self) -> None:
        if self.current:
            raise RushlightError("A reply is still being written. Stop it or let it finish.")

    def send(self, chat_id: int, text: str, attachments: tuple[Attachment, ...]) -> None:
        self._begin(
            chat_id,
            question=StoredMessage(0, chat_id, None, "user", 0, text, attachments=attachments),
        )

    def edit(self, question: StoredMessage, text: str) -> None:
        self._begin(question.chat_id, instead_of=question, question=replace(question, content=text))

    def regenerate(self, message: StoredMessage) -> None:
        """Write another version of it, or the first reply to a question that has none."""
        if message.role == "summary":
            self.summarize(message.chat_id, instead_of=message)
            return
        self._begin(message.chat_id, instead_of=message if message.role == "assistant" else None)

    def resume(self, reply: StoredMessage, settings: ChatSettings | None = None) -> None:
        """With these settings, or else the chat's."""
        if not reply.can_continue:
            raise RushlightError("There is no unfinished reply to continue.")
        self._carry_on(reply, settings or self._settings_to_continue(reply))

    def go_on(self, last: StoredMessage, way: WayOn) -> None:
        """A reply that repeated itself is kept, and what goes on from it is a new version."""
        if (turn := self.current) and turn.before.id == last.id and way == "Answer now":
            turn.answer_now.set()
            return
        settings = self._settings_to_continue(last)
        repeated = last.generation is not None and last.generation.finish_reason == "repeated"
        match way:
            case "Answer now":
                start = before_repeats(last) if repeated else None
                self._carry_on(last, settings, start, answer_now=True)
            case "Answer without thinking":
                self._begin(last.chat_id, instead_of=last, answer_now=True)
            case "Continue without repeating":
                self._carry_on(last, against_repeats(settings), before_repeats(last))
            case "Let it repeat":
                self._carry_on(last, settings, may_repeat=True)
            case "Summarize to carry on":
                self.summarize(last.chat_id)
            case "Summarize again" | "Regenerate":
                self.regenerate(last)

    def summarize(self, chat_id: int, instead_of: StoredMessage | None = None) -> None:
        """Add a summary of the chat, which takes the place of its messages in later prompts."""
        branch = self._branch_before(chat_id, instead_of)
        if not branch or not (instead_of or self._store.message(branch[-1]).role == "assistant"):
            raise RushlightError("There is no new reply to summarize.")
        settings = summary_settings(self._store.settings_in_force(chat_id))
        generation, make_request = self.prepare(
            chat_id, branch, settings=settings, summarizing=True
        )
        summary = self._store.add_message(chat_id, branch[-1], "summary", "", "", generation)
        turn = LiveTurn(summary, generation, summary, instead_of)
        self._launch(turn, partial(self._work(turn, make_request).summary, self._host.service))

    def answer(self, answer: Answer) -> None:
        """Allow or deny the call that the turn is waiting with."""
        if (turn := self.current) and (asking := turn.asking):
            turn.asking = None
            with self._notices.reporting():
                if answer == "chat":
                    self._store.permissions.allow(turn.chat_id, *asking.key)
                elif answer == "always":
                    self._requests.permissions.set_tool(asking.key, allowed=True)
            asking.answer.set_result(answer != "deny")
            self._publish()

    def stop(self, *, wait: bool = True, others_go_on: bool = False) -> None:
        """Without `wait`, the reply ends as it stands, with no ids or timings from the worker."""
        if (turn := self.current) is None:
            return
        self.stop_asked.emit(turn.chat_id, others_go_on)
        turn.cancel.set()
        if not turn.is_worth_keeping:
            self._withdraw(turn)
        elif wait:
            turn.stopping, turn.asking = True, None
            self._publish()
        else:
            self._end(turn, turn.reply_so_far(finish_reason="cancelled"))

    def _begin(
        self,
        chat_id: int,
        *,
        instead_of: StoredMessage | None = None,
        question: StoredMessage | None = None,
        answer_now: bool = False,
    ) -> None:
        store, branch = self._store, self._branch_before(chat_id, instead_of)
        generation, make_request = self.prepare(chat_id, branch, question)
        parent_id, added = branch[-1] if branch else None, None
        with store.transaction():
            if question is not None:
                added = store.add_message(
                    chat_id, parent_id, "user", question.content, attachments=question.attachments
                )
                parent_id = added.id
            reply = store.add_message(chat_id, parent_id, "assistant", "", "", generation)
        turn = LiveTurn(reply, generation, added or reply, instead_of, answer_now=answer_now)
        self._launch_reply(turn, make_request, place=len(branch) + (question is not None))

    def _carry_on(
        self,
        reply: StoredMessage,
        settings: ChatSettings,
        start: StoredMessage | None = None,
        *,
        answer_now: bool = False,
        may_repeat: bool = False,
    ) -> None:
        """Extend the reply or, given a `start`, a new version of it that begins with that."""
        chat_id, branch = reply.chat_id, self._branch_before(reply.chat_id, reply)
        generation, make_request = self.prepare(chat_id, branch, start or reply, True, settings)
        added = start and self._store.add_message(
            chat_id,
            start.parent_id,
            "assistant",
            start.content,
            start.reasoning,
            start.generation,
            rounds=start.rounds,
            sources=start.sources,
        )
        turn = LiveTurn(added or reply, generation, added, added and reply, answer_now=answer_now)
        self._launch_reply(turn, make_request, place=len(branch), may_repeat=may_repeat)

    def _branch_before(self, chat_id: int, message: StoredMessage | None) -> list[int]:
        """For a turn that is about to begin."""
        self.require_idle()
        branch = self._store.branch(chat_id)
        return branch[: branch.index(message.id)] if message else branch

    def _settings_to_continue(self, reply: StoredMessage) -> ChatSettings:
        return settings_to_continue(reply, self._store.settings_in_force(reply.chat_id))

    def _launch_reply(
        self, turn: LiveTurn, make_request: MakeRequest, *, place: int, may_repeat: bool = False
    ) -> None:
        write = partial(self._work(turn, make_request).reply, place=place, may_repeat=may_repeat)
        self._launch(turn, partial(write, self._indexing.documents, turn.answer_now))

    def _work(self, turn: LiveTurn, make_request: MakeRequest) -> TurnWork:
        report = partial(self._reported.emit, turn.cancel)
        return TurnWork(self._require_model(), turn.chat_id, make_request, turn.cancel, report)

    def _launch(self, turn: LiveTurn, work: Callable[[], None]) -> None:
        self._notices.clear("model", "action", "original model")
        model, cache = self._require_model(), chat_cache(turn.chat_id)
        turn.model_name = model.name
        self._host.submit(ModelTask(model, cache, lambda cancel: work(), turn.cancel))
        self.current = turn
        self.started.emit(turn.chat_id)

    def prepare(
        self,
        chat_id: int,
        branch: list[int],
        question: StoredMessage | None = None,
        continuing: bool = False,
        settings: ChatSettings | None = None,
        *,
        summarizing: bool = False,
    ) -> tuple[Generation, MakeRequest]:
        """The reply's record, and a function that builds its request off the GUI thread."""
        model = self._require_model()
        chosen = self._store.settings_in_force(chat_id)
        generation = new_generation(model, settings or chosen)
        settings = generation.settings.with_grant_of(chosen)
        messages = self._store.messages_by_id(branch)
        if question is not None:
            messages.append(question)
        make = partial(self._requests.make, messages, settings, continuing)
        documents = self._store.folders.documents_for(chat_id)
        if continuing or summarizing:
            documents = already_read(messages, documents)
        return generation, lambda cancel: with_documents(make(cancel), documents)

    def _require_model(self) -> InstalledModel:
        if self._host.model is None:
            raise RushlightError("Choose a model first.")
        return self._host.model

    def _on_reported(self, cancel: Event, event: LiveEvent | TurnReply | NoRoomToContinue) -> None:
        if (turn := self.current) is None or cancel is not turn.cancel:
            return
        if isinstance(event, NoRoomToContinue):
            self._end(turn, turn.without_room(self._host.facts[turn.model_name].context_length))
            return
        if isinstance(event, TurnReply):
            if event.finish_reason == "error" and not turn.has_written:
                self._fail(turn, event.error)
            else:
                self._end(turn, turn.finished_reply(event))
            return
        if isinstance(event, PermissionRequest) and self._is_allowed(turn.chat_id, event):
            event.answer.set_result(True)
            return
        is_first_text = isinstance(event, TextDelta) and not turn.has_written
        turn.take(event)
        if isinstance(event, Prompted):
            loaded = self._host.facts[turn.model_name]
            turn.generation = replace(turn.generation, context_length=loaded.context_length)
        if isinstance(event, SourcesFound) and event.reading.search == "words":
            self._indexing.offer_embedder()
        if isinstance(event, RoundUpdate):
            self._round_due.start()
        elif isinstance(event, PermissionRequest):
            self._save_round()
        elif is_first_text:
            self._publish()
        else:
            self._batch.schedule()

    def _is_allowed(self, chat_id: int, request: PermissionRequest) -> bool:
        with suppress(RushlightError):  # If the history cannot be read, the user is asked.
            if request.key in self._store.permissions.allowed(chat_id):
                return True
        return request.key in self._requests.permissions.tools

    def _starting_servers(self, turn: LiveTurn) -> list[str]:
        servers = map(self._requests.servers.latest, turn.generation.settings.tools.servers)
        return [each.config.name for each in servers if each and each.state == "starting"]

    def _publish(self) -> None:
        if (turn := self.current) is None:
            return
        if turn.has_written:
            self._store.hold_reply(turn.reply_so_far())
            self._autosave.soon()
        self.progressed.emit()

    def _save_round(self) -> None:
        self._publish()
        self._autosave.now()

    def _on_finished(self, task: ModelTask, error: str) -> None:
        if (turn := self.current) and task.cancel is turn.cancel:
            self._fail(turn, error or "The model ended without a reply.")

    def _fail(self, turn: LiveTurn, error: str) -> None:
        if turn.is_worth_keeping:
            self._end(turn, turn.reply_so_far(finish_reason="error", error=error))
        else:
            self._withdraw(turn)
            task = "summarize the chat" if turn.is_summary else "reply"
            self._notices.post("model", f"{turn.generation.model_label} could not {task}. {error}")

    def _withdraw(self, turn: LiveTurn) -> None:
        self.current = None
        with self._notices.reporting():
            if turn.added and turn.added.role == "user":
                self.withdrawing.emit(turn.added)
                # Into the draft before out of the chat, so that the words are always somewhere.
                self._store.add_to_draft(turn.chat_id, turn.added.content, turn.added.attachments)
                self._autosave.now()
                self.draft_changed.emit(turn.chat_id)
            if turn.added:
                self._store.withdraw(turn.added, turn.shown_before)
        self.ended.emit(turn.chat_id)

    def _end(self, turn: LiveTurn, reply: StoredMessage) -> None:
        self.current = None
        self._store.hold_reply(reply)
        self._autosave.now()
        self.replied.emit(reply)
        self.ended.emit(turn.chat_id)
