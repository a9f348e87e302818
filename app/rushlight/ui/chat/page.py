"""The open chat: a header, the transcript or a welcome, notices, and the composer."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QStackedWidget, QWidget

from rushlight.history.records import StoredMessage
from rushlight.ui.attachments.strip import Strip
from rushlight.ui.chat.composer import Composer
from rushlight.ui.chat.context_watch import ContextWatch
from rushlight.ui.chat.draft import DraftAttachments, holds_files
from rushlight.ui.chat.draft_chips import folder_chips, work_chips
from rushlight.ui.chat.header import ChatHeader
from rushlight.ui.chat.model_picker import ModelPicker
from rushlight.ui.chat.outbox import Outbox
from rushlight.ui.chat.stray_input import StrayInput
from rushlight.ui.chat.welcome import ChatWelcome
from rushlight.ui.controls.text_input import gap_between
from rushlight.ui.controls.widgets import (
    button,
    column,
    counted,
)
from rushlight.ui.documents.chat_folders import ChatFolders
from rushlight.ui.settings.editing import SettingsEditor
from rushlight.ui.settings.format_page import KINDS
from rushlight.ui.speech.microphone import Microphone
from rushlight.ui.transcript.conversation import Conversation
from rushlight.ui.transcript.deleting import MessageDeleter
from rushlight.ui.transcript.find_bar import FindBar
from rushlight.ui.transcript.view import COLUMN_WIDTH
from rushlight.ui.workspace import Workspace

_STARTERS = (
    "Explain in plain words why the sky is blue",
    "Write a Python function that reverses a string",
    "Suggest three simple dinners for a busy week",
)


class ChatPage(QWidget):
    opened = Signal(int)

    def __init__(self, workspace: Workspace, picker: ModelPicker) -> None:
        super().__init__()
        self._store, self._turns, self._host = workspace.store, workspace.turns, workspace.host
        self._notices, self._autosave, self._picker = workspace.notices, workspace.autosave, picker
        self._preferences, self._playback = workspace.preferences, workspace.playback
        self._indexing, self._idle = workspace.indexing, workspace.idle
        self._prefill_ahead = workspace.prefill_ahead
        self._preference_editor = workspace.preference_editor
        self.conversation = Conversation(workspace, self)
        self.attached = DraftAttachments(workspace, self)
        strip = Strip(workspace.inspector, workspace.playback, sent=False, transcribes=True)
        microphone = Microphone(workspace.inspector, workspace.transcriber)
        self.composer = Composer(strip, microphone, self.attached.take)
        self.outbox = Outbox(workspace, self.attached, self.send, self)
        self.context = ContextWatch(workspace, self.conversation, self.composer, self.attached)
        self.settings = SettingsEditor(workspace, self)
        self.folders = ChatFolders(workspace, self.settings, self)
        self.header = ChatHeader(workspace, picker, self.settings)
        self.welcome = ChatWelcome(
            "flame",
            "What's on your mind?",
            "The model runs on this computer, and your words stay on it.",
            *(button(text, partial(self._start_with, text), "starter") for text in _STARTERS),
        )
        self.no_model = ChatWelcome(
            "models",
            "No model yet",
            "Install one to begin. The smallest is ready in a minute or so.",
            button("Browse models", picker.manager_requested.emit, "primary"),
        )
        self._middle = QStackedWidget()
        for page in (self.welcome, self.no_model, self.conversation.view):
            self._middle.addWidget(page)
        self.find_bar = FindBar(workspace, self.conversation)
        self._stray_input = StrayInput(self, self.composer.input, self.conversation.view)
        MessageDeleter(workspace, self.conversation)
        self._lay_out()
        self._connect()

    @property
    def chat_id(self) -> int:
        return self.conversation.chat_id

    def has_content(self) -> bool:
        """Whether the chat is more than the blank one, which is not listed."""
        return bool(
            self.conversation.view.keys or self.composer.input.text() or self.attached.items
        )

    def open(self, chat_id: int, message_id: int | None = None) -> None:
        self.composer.microphone.finish()  # First: a recording belongs to the chat it began in.
        self._playback.stop()
        self.conversation.open(chat_id, message_id)
        self.settings.open(chat_id)
        self._show_draft(chat_id)
        self._offer_original_model()
        self.opened.emit(chat_id)

    def send(self) -> None:
        """A message that has to wait, for a reply, a file or dictation, goes as soon as it can."""
        self.composer.microphone.finish()
        text, attached = self.composer.input.text(), self.attached
        has_message = bool(text.strip() or attached.items or attached.incoming)
        must_wait = self._turns.current is not None or attached.is_busy
        (self.outbox.add if has_message and must_wait else self.outbox.discard)(self.chat_id)
        if has_message and not must_wait:
            if attached.objection:
                attached.explain(attached.objection)
            else:
                with self._notices.reporting():
                    self._turns.send(self.chat_id, text, attached.items)
                    self.composer.input.clear()
                    attached.replace(())
                    self._autosave.now()
        self.refresh()

    def choose_files(self) -> None:
        paths, _ = QFileDialog.getOpenFileNames(self, "Attach documents, pictures or sound")
        self.attached.add_files([Path(path) for path in paths])
        self.composer.setFocus()

    def stop(self) -> None:
        """Only this chat's reply. A message that waits here stays in its box."""
        self.outbox.discard(self.chat_id)
        if self.conversation.is_being_answered():
            self._turns.stop(others_go_on=True)
        self.refresh()

    def focus_message(self, step: int) -> None:
        if not self.conversation.focus_neighbour(step):
            self.composer.setFocus()

    def keep_unsent(self) -> None:
        """The window is closing, so open edits, a recording and files being read go to drafts."""
        self.composer.microphone.finish()
        self.attached.intake.finish()
        self.conversation.move_edits_to_drafts()
        self._show_draft(self.chat_id)

    def shut_down(self) -> None:
        self.context.shut_down()
        self.composer.microphone.shut_down()
        self.attached.intake.shut_down()
        self.folders.background.shut_down()

    def refresh(self) -> None:
        host, composer = self._host, self.composer
        empty = self.welcome if host.model or not self._picker.has_looked else self.no_model
        view = self.conversation.view
        self._middle.setCurrentWidget(view if view.keys else empty)
        self.header.show_model()
        composer.input.setPlaceholderText(
            f"Message {host.model.display_name}" if host.model else "Message"
        )
        composer.set_stops(self.conversation.is_being_answered())
        self._update_hint()
        self._update_switches()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(holds_files(event.mimeData()))

    def dropEvent(self, event: QDropEvent) -> None:
        # Accepted as a move, it would let the file manager delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(self.attached.take(event.mimeData()))
        self.composer.setFocus()

    def _lay_out(self) -> None:
        bottom = QWidget()
        bottom.setMaximumWidth(COLUMN_WIDTH + 20)
        bottom.setLayout(column(self._notices, self.composer, spacing=0))
        centred = QHBoxLayout()
        centred.setContentsMargins(14, 0, 14, 16)
        centred.addStretch()
        centred.addWidget(bottom, 1)
        centred.addStretch()
        layout = column(self.header, self.find_bar, self._middle, centred, spacing=0)
        layout.setStretchFactor(self._middle, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.composer)
        self.setAcceptDrops(True)

    def _connect(self) -> None:
        composer, conversation = self.composer, self.conversation
        composer.send_requested.connect(self.send)
        composer.stop_requested.connect(self.stop)
        composer.think.clicked.connect(lambda on: self._set_thinking(not on))
        composer.phone.clicked.connect(lambda: self.settings.set_match_phone(False))
        composer.attach.clicked.connect(self.choose_files)
        composer.folders.clicked.connect(lambda: self.folders.open_menu(composer.folders))
        for request, act in (
            (composer.strip.remove_requested, self.attached.remove),
            (composer.strip.exchange_requested, self.attached.exchange),
            (composer.strip.transcript_requested, self.attached.transcribe),
            (composer.microphone.recorded, self.attached.add_recording),
            (composer.microphone.cancelled, self.attached.cancel_dictation),
        ):
            request.connect(act)
            request.connect(lambda: composer.setFocus())
        composer.microphone.refused.connect(lambda why: self.attached.explain(why, "action"))
        self.attached.changed.connect(self._on_attachments_changed)
        self.attached.intake.arrived.connect(lambda: self._prefill_ahead.typed_in(self.chat_id))
        self.attached.progressed.connect(self._show_chips)
        self.outbox.changed.connect(self._update_hint)
        self.outbox.open_requested.connect(self.open)
        self.attached.dictated.connect(self._take_dictation)
        self.attached.folder_given.connect(self.folders.add_folder)
        self.folders.changed.connect(self._show_chips)
        self._indexing.progressed.connect(self._show_chips)
        self.settings.changed.connect(self._update_switches)
        self.settings.changed.connect(self.context.soon)
        composer.input.textChanged.connect(self._on_typed)
        composer.input.textChanged.connect(self._offer_starters)
        composer.input.refused.connect(conversation.requests.refused)
        composer.input.recall_requested.connect(self._recall_last_question)
        conversation.changed.connect(self.refresh)
        conversation.branch_changed.connect(self._offer_original_model)
        self.find_bar.closed.connect(composer.setFocus)
        self._stray_input.escaped.connect(self.find_bar.dismiss)
        conversation.finished_editing.connect(composer.setFocus)
        conversation.requests.regenerate_with_other.connect(self._regenerate_with_other)
        self._host.changed.connect(self.refresh)
        self._host.load_progressed.connect(self.header.show_model)
        self._turns.draft_changed.connect(self._show_draft)

    def _set_thinking(self, thinking: bool) -> None:
        self.settings.change(thinking=thinking)
        self._preference_editor.change(thinking=thinking)

    def _update_switches(self) -> None:
        composer, settings, facts = self.composer, self.settings.settings, self._host.chosen_facts
        default = facts.thinking_default if facts else None
        thinking = default if settings.thinking is None else settings.thinking
        composer.think.show_state("Think" if thinking else "", shown=default is not None)
        kind, plain = settings.format.kind, self._preferences.plain
        chosen = (len(settings.tools.names), "tool"), (len(settings.tools.servers), "server")
        offered = [counted(number, noun) for number, noun in chosen if number]
        for pill, in_force in (
            (
                composer.tools,
                " + ".join(offered) if settings.offers_tools else "",
            ),
            (composer.format, KINDS[kind].name if kind else ""),
        ):
            pill.show_state(in_force, shown=bool(in_force) or not plain)
            pill.setEnabled(not plain)
        composer.phone.show_state(
            "Phone" if settings.match_phone else "", shown=settings.match_phone
        )

    def _update_hint(self) -> None:
        hint = "Sent when the reply ends" if self._turns.current else "Sent when it is ready"
        self.composer.hint.setText(hint if self.chat_id in self.outbox else "")

    def _show_chips(self) -> None:
        attached, indexing = self.attached, self._indexing.progress is not None
        statuses = [*folder_chips(self.folders, indexing=indexing), *work_chips(attached)]
        coming = bool(attached.incoming or attached.transcribing)
        self.composer.show_attachments(attached.settled, statuses, coming=coming)
        self.composer.microphone.show_transcribing(attached.is_dictating)

    def _on_attachments_changed(self) -> None:
        self._show_chips()
        self._update_hint()
        # Only with the model in memory: opening a chat with such a draft must load nothing.
        if self._host.is_ready and any(item.is_text for item in self.attached.items):
            self._prefill_ahead.typed_in(self.chat_id)

    def _take_dictation(self, chat_id: int, words: str) -> None:
        if chat_id == self.chat_id:
            self.composer.input.insert_words(words)
            return
        with self._notices.reporting():
            draft = self._store.draft(chat_id)
            self._store.hold_draft(chat_id, draft + gap_between(draft, words) + words)
        self._notices.post(
            "action",
            "Your words are in the message box of the chat where you spoke them.",
            ("Go there", partial(self._go_to_dictation, chat_id)),
            error=False,
            seconds=12,
        )

    def _go_to_dictation(self, chat_id: int) -> None:
        self._notices.clear("action")
        with self._notices.reporting():
            if self._store.chat(chat_id):
                self.open(chat_id)

    def _show_draft(self, chat_id: int) -> None:
        if chat_id != self.chat_id:
            return
        draft = ""
        with self._notices.reporting():
            draft = self._store.draft(chat_id)
        self.composer.input.fill(draft)
        self._offer_starters()
        self.attached.open(chat_id)

    def _on_typed(self) -> None:
        self._store.hold_draft(self.chat_id, self.composer.input.text())
        self._autosave.soon()
        self._idle.restart()
        self._prefill_ahead.typed_in(self.chat_id)

    def _offer_starters(self) -> None:
        """Only while one can take the draft's place with nothing of the user's lost."""
        self.welcome.offer_buttons(self.composer.input.text().strip() in ("", *_STARTERS))

    def _start_with(self, text: str) -> None:
        self.composer.input.selectAll()
        self.composer.input.insertPlainText(text)
        self.composer.setFocus()

    def _recall_last_question(self) -> None:
        if question := self.conversation.last("user"):
            self.composer.input.set_text(question.content)

    def _regenerate_with_other(self, reply: StoredMessage, place: QPoint) -> None:
        self._picker.choose_then(partial(self.conversation.regenerate, reply), place)

    def _offer_original_model(self) -> None:
        self._notices.clear("original model")
        last, current = self.conversation.last_generation, self._host.model
        if (
            not last
            or not current
            or (last.model, last.variant) == (current.model_id, current.variant)
        ):
            return
        if name := self._picker.name_if_installed(last.model, last.variant):
            self._notices.post(
                "original model",
                f"This chat was with {last.model_label}, and will go on with the model above.",
                ("Switch back", partial(self._picker.choose, name)),
                error=False,
            )
