"""Keeps the transcript equal to the open chat's branch, and acts on what its rows ask."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from PySide6.QtCore import QObject, Signal

from rushlight.history.errors import StoreError
from rushlight.history.records import Generation, StoredMessage
from rushlight.service.ways_on import NO_OUTLOOK, WHILE_THINKING, Outlook, WayOn, outlook
from rushlight.ui.session.live_turn import THINKING, LiveTurn
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.message_row import MessageRow
from rushlight.ui.transcript.open_edits import OpenEdits
from rushlight.ui.transcript.paged_strip import PagedStrip
from rushlight.ui.transcript.state import MessageRequests, RowState
from rushlight.ui.transcript.view import Row, Transcript
from rushlight.ui.workspace import Workspace

_KEPT_MESSAGES = 16


class Conversation(QObject):
    changed = Signal()
    """Another chat or another branch is on show, or a turn has begun or ended."""
    branch_changed = Signal()
    """The open chat has other messages on show, and no turn is the cause."""
    row_made = Signal(MessageRow)
    finished_editing = Signal()
    open_requested = Signal(int)

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._store, self._turns = workspace.store, workspace.turns
        self._notices, self._preferences = workspace.notices, workspace.preferences
        self._make_strip = partial(PagedStrip, workspace.inspector, workspace.playback)
        self._host, self._context = workspace.host, 0
        self.chat_id = 0
        self.view = Transcript(self._make_row)
        self.last_generation: Generation | None = None
        self._context_start = 0
        # The last messages are asked for many times at each change, and a long one is slow to read.
        self._stored = lru_cache(maxsize=_KEPT_MESSAGES)(self._read_message)
        self.folds: dict[int, Folds] = defaultdict(Folds)
        """Of the open chat's messages."""
        self._edits = OpenEdits(workspace)
        self.requests = requests = MessageRequests(self)
        requests.edit_began.connect(self.begin_edit)
        requests.edit_changed.connect(self._edits.save)
        requests.edit_submitted.connect(self._submit_edit)
        requests.edit_ended.connect(self._end_edit)
        requests.regenerate.connect(self.regenerate)
        requests.resume.connect(self.resume)
        requests.go_on.connect(self.go_on)
        requests.step_version.connect(self._step_version)
        requests.call_answered.connect(self._turns.answer)
        requests.refused.connect(lambda why: self._notices.post("action", why))
        self._turns.started.connect(self._on_turn_started)
        self._turns.progressed.connect(self._on_turn_progressed)
        self._turns.withdrawing.connect(self._move_edit_to_draft)
        self._turns.ended.connect(self.reload)
        self._host.changed.connect(self._on_host_changed)

    def open(self, chat_id: int, message_id: int | None = None) -> None:
        if chat_id != self.chat_id:
            self.folds.clear()
        self.chat_id = chat_id
        if message_id and not self.is_being_answered():
            with self._notices.reporting():
                self._store.reveal(message_id)
        wanted = [message_id] if message_id else []
        with self._notices.reporting():
            wanted += self._edits.recover(chat_id)
        self._read_branch()
        if key := next((key for key in wanted if key in self.view.keys), None):
            self.view.scroll_to(key)
        else:
            self.view.scroll_to_end()

    def reload(self) -> None:
        self._read_branch()
        self.view.arrange()

    def show_other_branch(self) -> None:
        """The user has changed it, and what they clicked stays where it is."""
        self._read_branch()
        self.view.hold_still()
        self.branch_changed.emit()

    def repaint_rows(self) -> None:
        """Documents hold their colours, so a new theme needs new rows."""
        typing = next((key for key, row in self.rows.items() if row.is_being_edited), None)
        self.view.discard_rows()
        self.view.arrange()
        if typing in self.rows and (editor := self.rows[typing].editor):
            editor.setFocus()

    @property
    def rows(self) -> dict[int, MessageRow]:
        """Those that exist, by their messages' ids."""
        return {key: row for key, row in self.view.rows.items() if isinstance(row, MessageRow)}

    def message(self, key: int) -> StoredMessage:
        """As it is on show, which for a live reply is ahead of the history."""
        turn = self._turns.current
        return turn.reply_so_far() if turn and turn.before.id == key else self._stored(key)

    def last(self, role: str | None = None) -> StoredMessage | None:
        messages = map(self.message, reversed(self.view.keys))
        return next((message for message in messages if role in (None, message.role)), None)

    def regenerate(self, message: StoredMessage) -> None:
        with self._notices.reporting():
            self._turns.regenerate(message)

    def resume(self, message: StoredMessage) -> None:
        ahead = self.outlook()
        if "Let it repeat" in ahead.ways:
            self.go_on(message, ahead.ways[0])
        elif ahead.note:  # The shortcut works whatever the menu last showed.
            self._notices.post("action", ahead.note)
        else:
            with self._notices.reporting():
                self._turns.resume(message)

    def go_on(self, message: StoredMessage, way: WayOn) -> None:
        with self._notices.reporting():
            self._turns.go_on(message, way)
        self.finished_editing.emit()  # The button is about to go, perhaps with the focus.

    def is_being_answered(self) -> bool:
        return self._turns.current is not None and self._turns.current.chat_id == self.chat_id

    def can_continue(self) -> bool:
        ahead = self.outlook()
        return not self._turns.current and (ahead.continues or "Let it repeat" in ahead.ways)

    def can_answer_now(self) -> bool:
        is_free = self.is_being_answered() or not self._turns.current
        return is_free and "Answer now" in self.outlook().ways

    def can_summarize(self) -> bool:
        last = self.last()
        is_reply = last is not None and last.role == "assistant" and last.parent_id is not None
        return is_reply and not self._turns.current

    def answer_now(self) -> None:
        if (last := self.last()) and self.can_answer_now():
            self.go_on(last, "Answer now")

    def summarize(self) -> None:
        with self._notices.reporting():
            self._turns.summarize(self.chat_id)

    def outlook(self) -> Outlook:
        """How the user can go on from the last message."""
        if self.is_being_answered():
            return WHILE_THINKING if self._turns.phase == THINKING else NO_OUTLOOK
        last = self.last()
        return outlook(last, len(self.view.keys) - 1, self._context) if last else NO_OUTLOOK

    def begin_edit(self, message: StoredMessage) -> None:
        edit = self._edits.begin(message)
        row = self.view.bring_into_view(message.id)
        assert isinstance(row, MessageRow)
        row.open_editor(edit)
        self.view.arrange()
        self.view.bring_into_view(message.id)
        if row.editor:
            row.editor.setFocus()

    def move_edits_to_drafts(self) -> None:
        for edit in list(self._edits.by_message.values()):
            self._move_edit_to_draft(edit.message)

    def focus_neighbour(self, step: int) -> bool:
        """Move the keyboard to the next or previous message. False past the last one."""
        keys, rows = self.view.keys, self.view.rows
        focused = self.view.window().focusWidget()
        held = (keys.index(key) for key, row in rows.items() if row.isAncestorOf(focused))
        index = max(0, next(held, len(keys)) + step)
        if index < len(keys):
            self.view.bring_into_view(keys[index]).setFocus()
        return index < len(keys)

    def _read_branch(self) -> None:
        self._stored.cache_clear()
        keys: list[int] = []
        with self._notices.reporting():
            keys = self._store.branch(self.chat_id)
        self.view.show_rows(keys)
        latest = (self.message(key).generation for key in keys[:-5:-1])
        self.last_generation = next((each for each in latest if each and each.prompt_tokens), None)
        self._context_start = self.last_generation.dropped_messages if self.last_generation else 0
        self._update_rows(lambda row: self._state(row.state.message.id))
        self._point_to_waiting_call()
        self.changed.emit()

    def _update_rows(self, state: Callable[[MessageRow], RowState]) -> None:
        for row in self.rows.values():
            row.show_state(state(row))

    def _read_message(self, key: int) -> StoredMessage:
        try:
            return self._store.message(key)
        except StoreError as error:
            self._notices.post("history", str(error))
            return StoredMessage(key, self.chat_id, None, "system", 0, "*This cannot be read.*")

    def _state(self, key: int) -> RowState:
        message, turn, keys = self.message(key), self._turns.current, self.view.keys
        versions = [key]
        with self._notices.reporting():
            versions = self._store.versions(message)
        state = RowState(
            message,
            tuple(versions) if key in versions else (key,),
            is_last=key == keys[-1],
            busy=turn is not None,
            plain=self._preferences.plain,
            outlook=self.outlook() if key == keys[-1] else NO_OUTLOOK,
            context_starts_here=0 < self._context_start < len(keys)
            and keys[self._context_start] == key,
        )
        return self._with_progress(state, turn) if turn and turn.before.id == key else state

    def _with_progress(self, state: RowState, turn: LiveTurn) -> RowState:
        asking = (turn.asking.round_index, turn.asking.use_index) if turn.asking else None
        return replace(
            state,
            message=turn.reply_so_far(),
            phase=self._turns.phase,
            asking=asking,
            progress=turn.progress,
            outlook=self.outlook(),
        )

    def _make_row(self, key: int) -> Row:
        state, parent = self._state(key), self.view.viewport()
        row = MessageRow(state, self.folds[key], self.requests, self._make_strip, parent)
        if edit := self._edits.by_message.get(key):
            row.open_editor(edit)
        self.row_made.emit(row)
        return row

    def _submit_edit(self, message: StoredMessage, text: str) -> None:
        with self._notices.reporting():
            if message.role == "user":
                self._turns.edit(message, text)
            elif text != message.content:
                self._turns.require_idle()
                self._store.add_message(
                    message.chat_id,
                    self._store.message(message.id).parent_id,  # Its parent may have gone since.
                    message.role,
                    text,
                    message.reasoning,
                    rounds=message.rounds,
                    sources=message.sources,
                )
                self.reload()
                self.branch_changed.emit()
            self._end_edit(message)

    def _move_edit_to_draft(self, message: StoredMessage) -> None:
        """Keep the text of an unsent edit, whose editor is about to close."""
        if message.id in self._edits.by_message:
            self._edits.add_to_draft(message)
            self._end_edit(message)

    def _end_edit(self, message: StoredMessage) -> None:
        self._edits.end(message)
        if isinstance(row := self.view.rows.get(message.id), MessageRow):
            row.close_editor()
            self.view.arrange()
        self.finished_editing.emit()

    def _step_version(self, message: StoredMessage, step: int) -> None:
        had_focus = self.view.rows[message.id].is_in_use
        with self._notices.reporting():
            versions = self._store.versions(message)
            other = versions[versions.index(message.id) + step]
            self._store.choose_version(self._store.message(other))
            self.show_other_branch()
            if had_focus and isinstance(row := self.view.rows.get(other), MessageRow):
                row.footer.focus_version_switch(step)

    def _on_host_changed(self) -> None:
        """A model with a longer context can continue what another could not."""
        facts = self._host.chosen_facts
        if (context := facts.context_length if facts else 0) != self._context:
            self._context = context
            self._update_rows(lambda row: self._state(row.state.message.id))
            self.view.arrange()

    def _on_turn_started(self, chat_id: int) -> None:
        self._read_branch()
        if chat_id == self.chat_id:
            self.view.scroll_to_end()

    def _point_to_waiting_call(self) -> None:
        turn = self._turns.current
        if not turn or not turn.asking or turn.chat_id == self.chat_id:
            self._notices.clear("permission")
        elif not self._notices.text("permission"):
            self._notices.post(
                "permission",
                f"In another chat, the model asks to run {turn.asking.call.name}.",
                ("Go there", partial(self.open_requested.emit, turn.chat_id)),
                error=False,
            )

    def _on_turn_progressed(self) -> None:
        turn = self._turns.current
        self._point_to_waiting_call()
        if turn and isinstance(row := self.view.rows.get(turn.before.id), MessageRow):
            row.show_state(self._with_progress(row.state, turn))
            self.view.arrange()
