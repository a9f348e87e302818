"""Parity: a reply from elsewhere, pasted or as records, and the verdicts."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Event

from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from rushlight.chat.session import Chat
from rushlight.lab.parity.folder_run import FolderRun, RecordResult, judge_named
from rushlight.lab.parity.loading import NamedRecord, RecordLoader
from rushlight.lab.parity.record import Record, pasted_record
from rushlight.lab.parity.report import results_as_junit, standing_of, summary_of
from rushlight.lab.parity.settings import with_settings
from rushlight.lab.parity.suspects import Suspects, variants_of
from rushlight.lab.replay import OnProgress
from rushlight.models.library import InstalledModel
from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.controls.theme import font
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    IconButton,
    button,
    column,
    frame,
    label,
    restyle,
    row,
)
from rushlight.ui.lab.parity_results import ParityResults
from rushlight.ui.lab.parts import Activity, ModelChoice, Sides, card, plain_text
from rushlight.ui.lab.tasks import LabTasks
from rushlight.ui.lab.token_view import TokenSpan, TokenView, probability_key, wash_of
from rushlight.ui.lab.workbench import Workbench
from rushlight.ui.saving import ask_for_folder, ask_for_json, ask_where, save
from rushlight.ui.settings.phone_version import PhoneVersionChoice

_FORM_WIDTH = 300
_TONES = {"agrees": "success", "differs": "danger", "error": "danger", "undecided": "ink"}
_INVITATION = (
    "Paste what a phone was asked and what it answered, or open a record of the run, or a folder "
    "of them. The reply is replayed here, token by token, to find where and why it differs."
)


class ParityPage(QWidget):
    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._path: Path | None = None
        """The record or the folder that is open."""
        self.activity = Activity()
        self._tasks = LabTasks(bench, self.activity)
        self.model = ModelChoice("Model to replay with", bench.picker, bench.chosen_name)
        self.version = PhoneVersionChoice()
        self.version.setToolTip("For pasted text, and for records that do not show their release.")
        self.suspect = QLineEdit(placeholderText="Another system prompt to try")
        self.suspect.setAccessibleName("Another system prompt to try")
        self.system, self.prompt, self.reply = (
            TextInput(name, lines=lines, size="normal", submits=False)
            for name, lines in (("System prompt", (2, 2)), ("Prompt", (4, 4)), ("Reply", (6, 6)))
        )
        self._fields = QWidget()
        self._fields.setLayout(fields := column(spacing=6))
        for box in (self.system, self.prompt, self.reply):
            box.refused.connect(partial(bench.notices.post, "action"))
            fields.addWidget(label(box.accessibleName(), strong=True))
            fields.addWidget(frame("field", column(box, margins=(8, 6, 4, 6))))
            fields.addSpacing(4)
        self.system.setPlaceholderText("If there was one")
        self._file_name = ElidedLabel()
        close = IconButton("close", "Put the record away", partial(self._hold, None))
        self._file = frame("notice", row(self._file_name, close, margins=(12, 6, 6, 6)))
        self.summary = label("", "title", strong=True, wrap=True)
        self.evidence = plain_text("Evidence")
        self.evidence.setFont(font())
        self.tokens = TokenView("The replayed tokens")
        self._replayed = card(
            row(label("The reply, replayed", strong=True), STRETCH, probability_key()), self.tokens
        )
        self.folder = ParityResults(self._export)
        self.folder.chosen.connect(self._show)
        results = column(self.folder, card(self.summary, self.evidence), self._replayed, spacing=12)
        for index, share in enumerate((3, 3, 2)):
            results.setStretch(index, share)
        layout = column(
            Sides(self._form(), frame("bare", results), (0, 1)), self.activity, spacing=12
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.model)
        self._hold(None)

    def _form(self) -> QFrame:
        opening = row(
            button("Open a record…", self._open), button("Open a folder…", self._open_folder)
        )
        parts = self.model, self.version, opening, self._file, self._fields, self.suspect
        check = row(STRETCH, button("Check", self._check, "primary"))
        form = frame("bare", column(*parts, check, STRETCH, spacing=10))
        form.setFixedWidth(_FORM_WIDTH)
        return form

    def _open(self) -> None:
        if file := ask_for_json(self, "Open a record"):
            self._load(file, on_own_model=True)

    def _open_folder(self) -> None:
        if folder := ask_for_folder(self, "Open a folder of records"):
            self._load(folder, on_own_model=True)

    def _load(self, path: Path, *, on_own_model: bool) -> None:
        bench, chosen = self._bench, self.model.name

        def model_for(record: Record) -> InstalledModel:
            # On any model but its own, a reply would differ.
            return bench.model(record.model if on_own_model and record.model else chosen)

        # The newest release is left open, so that a record with the marks of 0.10 is taken as such.
        loader = RecordLoader(
            model_for, self.version.version if self.version.currentIndex() else None
        )

        def read() -> list[NamedRecord]:
            return (
                loader.from_folder(path) if path.is_dir() else [loader.from_file(path, path.name)]
            )

        bench.workspace.background.run(read, partial(self._on_read, path))

    def _on_read(self, path: Path, outcome: Future[list[NamedRecord]]) -> None:
        with self._bench.notices.reporting():
            records = outcome.result()
            self._hold(path)
            if path.is_dir():
                run = FolderRun(self._bench.library, self._bench.home, self.suspect.text())
                self._tasks.run_with_own_models(
                    partial(run.judge, records), self.folder.show_results
                )
            else:
                self.model.choose(records[0].model.name)
                self._judge(records[0])

    def _hold(self, path: Path | None) -> None:
        self._path = path
        self._file_name.setText(path.name if path else "")
        self._file.setVisible(path is not None)
        self._fields.setVisible(path is None)
        self.activity.stop()
        self._clear()

    def _check(self) -> None:
        if self._path:
            self._load(self._path, on_own_model=self._path.is_dir())
            return
        with self._bench.notices.reporting():
            model = self._bench.model(self.model.name)
            texts = self.prompt.text(), self.reply.text(), self.system.text()
            record = pasted_record(*texts, self.version.version)
            self._judge(NamedRecord("", with_settings(record, model, {}), model))

    def _judge(self, named: NamedRecord) -> None:
        library, system_prompt = self._bench.library, self.suspect.text()

        def judge(chat: Chat, cancel: Event, on_progress: OnProgress) -> RecordResult:
            suspects = Suspects(variants_of(library, named.model), system_prompt)
            return judge_named(chat, named, suspects, cancel, on_progress)

        self._tasks.run(named.model, judge, self._show)
        self._clear()

    def _export(self) -> None:
        if path := ask_where(self, "JUnit", "parity", "xml"):
            document = results_as_junit(self.folder.results)
            save(self._bench.workspace, self._bench.notices, path, [document])

    def _clear(self) -> None:
        self.summary.setText("Does the phone agree?")
        restyle(self.summary, "tone", "ink")
        self.evidence.setPlainText(_INVITATION)
        self._replayed.hide()
        self.folder.hide()

    def _show(self, result: RecordResult) -> None:
        verdict = result.verdict
        self.summary.setText(summary_of(result))
        restyle(self.summary, "tone", _TONES[standing_of(result)])
        self.evidence.setPlainText("\n\n".join(verdict.evidence if verdict else ()))
        self._replayed.setVisible(verdict is not None)
        if verdict is None:
            self.activity.end()
            return
        self.tokens.show_pieces([TokenSpan(s.token, wash_of(s.probability)) for s in verdict.steps])
        self.tokens.mark(verdict.first_difference)
        marked = "" if verdict.first_difference is None else " The first difference is marked."
        self.activity.end(f"Replayed with {result.model}.{marked}")
