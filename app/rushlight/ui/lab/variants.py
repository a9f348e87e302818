"""Variants: the size, speed and quality of each, and which one to ship."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent, QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QFileDialog, QHeaderView, QMenu, QPushButton, QWidget

from rushlight.chat.session import Chat
from rushlight.engine.files import ModelFiles
from rushlight.errors import RushlightError
from rushlight.lab.evaluation.dataset import builtin_set, read_set
from rushlight.lab.evaluation.plan import (
    BUILT_IN_SET,
    BUILT_IN_TEXT,
    EvalPlan,
    largest_first,
)
from rushlight.lab.evaluation.plot import plot_of
from rushlight.lab.evaluation.results import Evaluation, write_output
from rushlight.lab.evaluation.running import evaluate
from rushlight.lab.evaluation.table import MAX_KL, columns, recommend
from rushlight.lab.evaluation.texts import builtin_text, read_scored_text
from rushlight.lab.replay import OnProgress
from rushlight.models.catalogue.memory import SystemMemory
from rushlight.ui.controls.theme import font
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    EmptyState,
    add_choice,
    button,
    column,
    frame,
    label,
    popup_menu,
    row,
)
from rushlight.ui.lab.parts import Activity, card, table
from rushlight.ui.lab.quality_plot import QualityPlot
from rushlight.ui.lab.tasks import LabTasks
from rushlight.ui.lab.workbench import Workbench

# Bytes that a model needs besides its weights.
_HEADROOM = 10**9
_FILTERS = {
    "text": "Text (*.txt *.md *.raw);;Any file (*)",
    "set": "Sets (*.jsonl *.json *.csv *.tsv)",
}


class VariantsPage(QWidget):
    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._ticked: set[str] | None = None
        self._files: dict[str, Path] = {}
        self._found: Evaluation | None = None
        self.activity = Activity()
        self._tasks = LabTasks(bench, self.activity)
        self.models = button("Models", self._show_model_menu)
        self.data = button("Text and set", self._show_data_menu)
        self.run = button("Run", self._start, "primary")
        self.save = button("Save the report…", self._save_report)
        self.chosen = ElidedLabel(tone="muted")
        self.verdict, self.reason = label("", "title", strong=True, wrap=True), label(wrap=True)
        self.notes = label("", "small", "muted", wrap=True)
        self.table, self.cells, self.plot = (
            table("Variants"),
            QStandardItemModel(self),
            QualityPlot(),
        )
        self.table.setModel(self.cells)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setStretchLastSection(True)
        self._plot_card = card(self.plot)
        figures = frame("card", column(self.table, margins=(6, 4, 6, 6)))
        advice = column(self.verdict, self.reason, spacing=2)
        shown = column(advice, figures, self._plot_card, self.notes, STRETCH, spacing=12)
        shown.setStretch(2, 1000)
        self._results = frame("bare", shown)
        self._empty = EmptyState(
            "gauge",
            "Which one do I ship?",
            "Sets a model's variants side by side: size, memory, speed, KL and accuracy.",
        )
        top, status = (
            row(self.models, self.data, self.chosen, self.run),
            row(self.activity, self.save),
        )
        top.setStretch(2, 1)
        status.setStretch(0, 1)
        layout = column(top, self._empty, self._results, status, spacing=12)
        layout.setStretch(1, 1)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.run)
        self.activity.changed.connect(self._enable)
        self._results.hide()
        self.save.hide()

    def showEvent(self, event: QShowEvent) -> None:
        self._describe_choice()

    def _names(self) -> list[str]:
        """Until the user ticks any, the variants of the chat's model."""
        installed = list(self._bench.picker.installed())
        if self._ticked is not None:
            return [name for name in installed if name in self._ticked]
        model_id = (self._bench.chosen_name or next(iter(installed), "")).partition(":")[0]
        return [name for name in installed if name.partition(":")[0] == model_id]

    def _describe_choice(self) -> None:
        files = [path.name for path in self._files.values()]
        self.chosen.setText(" · ".join([", ".join(self._names()) or "No model is ticked", *files]))

    def _show_model_menu(self) -> None:
        menu, names = popup_menu(self), set(self._names())
        for name, text in self._bench.picker.installed().items():
            add_choice(menu, text, partial(self._tick, names ^ {name}), name in names)
        _open_below(menu, self.models)

    def _tick(self, names: set[str]) -> None:
        self._ticked = names
        self._describe_choice()

    def _show_data_menu(self) -> None:
        menu = popup_menu(self)
        for kind in _FILTERS:
            own = kind in self._files
            menu.addSeparator()
            add_choice(menu, f"The built-in {kind}", partial(self.take_file, kind, None), not own)
            add_choice(menu, f"Open a {kind}…", partial(self._choose_file, kind), own)
        _open_below(menu, self.data)

    def _choose_file(self, kind: str) -> None:
        path, _ = QFileDialog.getOpenFileName(self, f"Open a {kind}", "", _FILTERS[kind])
        if path:
            self.take_file(kind, Path(path))

    def take_file(self, kind: str, path: Path | None) -> None:
        self._files.pop(kind, None)
        if path:
            self._files[kind] = path
        self._describe_choice()

    def _start(self) -> None:
        bench, text_file, set_file = self._bench, self._files.get("text"), self._files.get("set")
        with bench.notices.reporting():
            if not (names := self._names()) and bench.picker.installed():
                raise RushlightError("Tick a model first.")
            models = largest_first([bench.model(name) for name in names or [""]])

            def work(
                load: Callable[[ModelFiles], Chat], cancel: Event, on_progress: OnProgress
            ) -> Evaluation:
                plan = EvalPlan(
                    models,
                    read_scored_text(text_file) if text_file else builtin_text(),
                    read_set(set_file) if set_file else builtin_set(),
                    text_name=text_file.name if text_file else BUILT_IN_TEXT,
                    set_name=set_file.name if set_file else BUILT_IN_SET,
                )
                return evaluate(plan, bench.home, cancel, on_progress, load)

            bench.workspace.turns.require_idle()
            if models[0].record.facts.size + _HEADROOM > SystemMemory.measure().available:
                bench.workspace.host.unload()
            self._tasks.run_with_own_models(work, self._show)

    def _enable(self, busy: bool) -> None:
        for control in (self.models, self.data, self.run, self.save):
            control.setEnabled(not busy)

    def _show(self, found: Evaluation) -> None:
        self._found, rows = found, found.rows
        advice, plot = recommend(rows), plot_of(rows, MAX_KL)
        undecided = "These cannot be ranked by KL" if len(rows) > 1 else rows[0].name
        self.verdict.setText(f"Ship {advice.name}" if advice.name else undecided)
        alone = "Tick another variant under Models to compare it with."
        self.reason.setText(advice.reason if len(rows) > 1 else alone)
        self.notes.setText("\n".join(found.notes()))
        self.cells.clear()
        for number, each in enumerate(shown := columns(rows)):
            # The last column takes the room that is left.
            inner = 0 < number < len(shown) - 1
            side = Qt.AlignmentFlag.AlignRight if inner else Qt.AlignmentFlag.AlignLeft
            heading, *items = map(QStandardItem, [f"{each.title}\n{each.unit}", *each.cells])
            for item, variant in zip(items, rows, strict=True):
                item.setFont(font(strong=variant.name == advice.name))
            for item in (heading, *items):
                item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
            self.cells.appendColumn(items)
            self.cells.setHorizontalHeaderItem(number, heading)
        bars = self.table.horizontalHeader(), self.table.horizontalScrollBar()
        height = self.table.verticalHeader().length() + sum(bar.sizeHint().height() for bar in bars)
        self.table.setFixedHeight(height)
        self.plot.show_plot(plot, advice.name)
        self._plot_card.setVisible(plot is not None)
        self._empty.hide()
        self._results.show()
        self.save.show()

    def _save_report(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, "Save the report", "eval.html", "HTML (*.html)")
        if path and self._found:
            with self._bench.notices.reporting():
                write_output(Path(path), self._found.as_html(MAX_KL))
                self.activity.end(f"Saved {Path(path).name}")


def _open_below(menu: QMenu, control: QPushButton) -> None:
    menu.popup(control.mapToGlobal(control.rect().bottomLeft()))
