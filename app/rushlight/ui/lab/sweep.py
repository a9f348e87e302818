"""The sweep: choose models and checks, watch the matrix fill, and read what is behind a cell."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QHeaderView, QLineEdit, QWidget

from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.sweep.folder import PAGE_FILE
from rushlight.lab.sweep.results import Cell, Heading, Run, read_run
from rushlight.lab.sweep.running import Plan, run_sweep
from rushlight.lab.sweep.selection import choose_models
from rushlight.lab.sweep.suite import Suite, load_suite
from rushlight.ui.controls.background import Background
from rushlight.ui.controls.widgets import (
    add_item,
    button,
    column,
    frame,
    label,
    popup_menu,
    restyle,
    row,
)
from rushlight.ui.lab.parts import Activity, Sides, card, plain_text, table
from rushlight.ui.lab.sweep_matrix import LOOKS, CheckTitleDelegate, SweepMatrix
from rushlight.ui.lab.workbench import Workbench

FOLDER_NAME = "sweeps"


@dataclass(frozen=True)
class _Shelf:
    """A suite, and the latest run of it."""

    suite: Suite
    folder: Path | None = None
    run: Run | None = None


class SweepPage(QWidget):
    _cell_found = Signal(str, object, object)

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._library, self._notices = bench.library, bench.notices
        self._root = bench.home / FOLDER_NAME
        self._thread = Background(self)  # Not the shared thread: a sweep takes minutes.
        self._shelf: _Shelf | None = None
        self._cells_due = 0
        self.names = QLineEdit(placeholderText="Every installed model, or names and patterns")
        self.names.setAccessibleName("Models to check")
        self.names.returnPressed.connect(self._start)
        self._suite = button("Suite", self._show_suite_menu)
        self._run = button("Run", self._start, "primary")
        self._resume = button("Resume", partial(self._start, resume=True))
        self._report = button("Open the report", self._open_report)
        self.activity = Activity()
        self.matrix, self.table = SweepMatrix(), table("Checks by model")
        self.table.setModel(self.matrix)
        self.table.setItemDelegateForColumn(0, CheckTitleDelegate(self.table))
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setStretchLastSection(True)
        self._title = label(strong=True, wrap=True)
        self._outcome = label("", "small", wrap=True)
        self.evidence = plain_text("The check's message, prompts and replies")
        details = card(self._title, self._outcome, self.evidence)
        body = Sides(frame("card", column(self.table, margins=(6, 4, 6, 6))), details, (2, 1))
        status = row(self.activity, self._resume, self._report)
        status.setStretch(0, 1)
        self.notes = label("", "small", "accent", wrap=True)
        self.notes.hide()
        top = row(self.names, self._suite, self._run)
        layout = column(top, body, self.notes, status, spacing=12)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.names)
        self._cell_found.connect(self._on_cell, Qt.ConnectionType.QueuedConnection)
        self.table.selectionModel().currentChanged.connect(self._show_cell)
        self.matrix.dataChanged.connect(self._show_cell)
        self.matrix.modelReset.connect(self._show_cell)
        self.activity.changed.connect(self._enable)
        self._take_suite(None)

    def shut_down(self) -> None:
        self.activity.stop()
        self._thread.shut_down()

    def _show_suite_menu(self) -> None:
        every = {heading.id for heading in self.matrix.headings}
        menu = popup_menu(self)
        add_item(menu, "The built-in suite", partial(self._take_suite, None))
        add_item(menu, "Open a suite…", self._choose_suite)
        menu.addSeparator()
        add_item(menu, "Tick every check", partial(self.matrix.choose, every))
        add_item(menu, "Tick none", partial(self.matrix.choose, set()))
        menu.popup(self._suite.mapToGlobal(self._suite.rect().bottomLeft()))

    def _choose_suite(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "Open a suite", "", "TOML (*.toml)")
        if path:
            self._take_suite(Path(path))

    def _take_suite(self, path: Path | None) -> None:
        self._notices.clear("action")
        self.activity.begin("Reading the suite…", lambda: None)
        self._thread.run(lambda: _with_latest_run(load_suite(path), self._root), self._on_suite)

    def _on_suite(self, outcome: Future[_Shelf]) -> None:
        with self._notices.reporting():
            self._shelf = shelf = outcome.result()
            headings, run = Plan((), shelf.suite, self._root).headings, shelf.run
            self.matrix.lay_out(headings, [model.name for model in run.models] if run else (), run)
            self.matrix.choose({heading.id for heading in (run.checks if run else headings)})
        self._show_summary()

    def _start(self, *, resume: bool = False) -> None:
        if not (shelf := self._shelf) or self.activity.is_busy:
            return
        self._notices.clear("action")
        with self._notices.reporting():
            if resume and shelf.run and shelf.folder:
                suite = shelf.suite.only([check.id for check in shelf.run.checks])
                plan = Plan([each.name for each in shelf.run.models], suite, shelf.folder, True)
            else:
                plan = Plan(
                    choose_models(self._library, self.names.text().replace(",", " ").split()),
                    shelf.suite.only(
                        [c.id for c in shelf.suite.checks if c.id in self.matrix.chosen]
                    ),
                    self._root / datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S-%f"),
                    baseline=shelf.run,
                )
            self.matrix.lay_out(self.matrix.headings, plan.models, None)
            self._cells_due, cancel = len(plan.models) * len(plan.headings), Event()
            self.activity.begin(f"Loading {plan.models[0]}…", cancel.set)
            sweep = partial(run_sweep, self._library, plan, self._cell_found.emit, cancel)
            self._thread.run(sweep, self._on_ended)
            self._thread.run(partial(_with_latest_run, shelf.suite, self._root), self._on_shelved)

    def _on_cell(self, model: str, heading: Heading, cell: Cell) -> None:
        self.matrix.put(model, heading, cell)
        done = len(self.matrix.cells)
        self.activity.status.setText(f"Checking {model}: {done} of {self._cells_due} done…")

    def _on_ended(self, outcome: Future[Run]) -> None:
        with self._notices.reporting(), suppress(Cancelled):
            outcome.result()

    def _on_shelved(self, outcome: Future[_Shelf]) -> None:
        self._shelf = outcome.result()
        self._show_summary()

    def _show_summary(self) -> None:
        if self._shelf is None:
            self.activity.end()
            return
        run = self._shelf.run
        parts = [f"Suite: {self._shelf.suite.name}", run.summary if run else "Not run yet"]
        if run and run.baseline:
            parts.append(f"{len(run.baseline.changes)} changed since the run before")
        self.activity.end("  ·  ".join(parts))

    def _enable(self) -> None:
        free, run = not self.activity.is_busy, self._shelf.run if self._shelf else None
        self._run.setEnabled(free and self._shelf is not None)
        self._suite.setEnabled(free)
        self._resume.setVisible(free and run is not None and not run.finished)
        self._report.setVisible(free and run is not None)
        self.notes.setText(" ".join(run.notes) if free and run else "")
        self.notes.setVisible(bool(self.notes.text()))

    def _show_cell(self) -> None:
        index = self.table.currentIndex()
        text, outcome, tone = "", "Choose a cell to read its prompt and reply.", "muted"
        if cell := self.matrix.cell(index):
            word, _, tone = LOOKS[cell.outcome]
            model = self.matrix.models[index.column() - 1]
            text, outcome = _evidence(cell), f"{word}  ·  {model}  ·  {cell.seconds:.1f} s"
        self._title.setText(self.matrix.headings[index.row()].title if cell else "Details")
        self._outcome.setText(outcome)
        restyle(self._outcome, "tone", tone)
        if text != self.evidence.toPlainText():
            self.evidence.setPlainText(text)

    def _open_report(self) -> None:
        assert self._shelf and self._shelf.folder
        if (page := self._shelf.folder / PAGE_FILE).exists():
            QDesktopServices.openUrl(QUrl.fromLocalFile(page))
        else:
            self._notices.post("action", "That sweep ended before its report. Resume it first.")


def _with_latest_run(suite: Suite, root: Path) -> _Shelf:
    for folder in sorted(root.glob("*/"), reverse=True):
        with suppress(RushlightError):  # One damaged folder should not hide the others.
            if (run := read_run(folder)).suite == suite.name:
                return _Shelf(suite, folder, run)
    return _Shelf(suite)


def _evidence(cell: Cell) -> str:
    parts = [cell.message]
    for each in cell.exchanges:
        about = f" ({each.label})" if each.label else ""
        parts += [
            f"── Prompt{about}\n{each.prompt}",
            f"── Reply ({each.finish_reason})\n{each.reply}",
        ]
    return "\n\n".join(filter(None, parts))
