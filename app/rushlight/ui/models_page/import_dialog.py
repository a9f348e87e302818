"""Asks what to import, and shows what the file is before anything is copied."""

from collections.abc import Callable

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QWidget,
)

from rushlight.engine.files import read_tokenizer_config
from rushlight.errors import RushlightError
from rushlight.models.catalogue import Catalogue
from rushlight.models.progress import format_size
from rushlight.models.records import Facts, ImportRequest
from rushlight.models.sources import (
    HubCheckpoint,
    HubProgram,
    LocalCheckpoint,
    LocalProgram,
    Source,
    default_name,
    parse_source,
)
from rushlight.ui.widgets import STRETCH, button, column, drop_down, label, row

_WIDTH = 540
_HINT = "A .pte with its tokenizer files beside it, a fine-tune's folder, or either on the hub."


class ImportDialog(QDialog):
    """`start` takes the request. If it raises, the dialog stays open and shows why."""

    def __init__(
        self, catalogue: Catalogue, start: Callable[[ImportRequest], object], parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import a model")
        self._catalogue, self._start = catalogue, start
        self.source = QLineEdit(placeholderText="A path, owner/repo or owner/repo/file.pte")
        self.source.setAccessibleName("Source")
        self.summary = label(_HINT, "small", "muted", wrap=True)
        self.name = QLineEdit()
        self.family = drop_down()
        self.family.addItem("Tell from its chat template", None)
        for family in catalogue.families.values():
            self.family.addItem(family.name, family.id)
        self.precision = drop_down()
        self.precision.addItem("int8, closest to the original", "int8")
        self.precision.addItem("int4, smaller", "int4")
        self.in_place = QCheckBox("Leave the file where it is, without a copy")
        self.problem = label(size="small", tone="danger", wrap=True)
        self.confirm = button("Import", self._submit, "primary")
        self.confirm.setDefault(True)

        self._form = QFormLayout(horizontalSpacing=16, verticalSpacing=8)
        self._form.addRow("Name", self.name)
        self._form.addRow("Family", self.family)
        self._form.addRow("Precision", self.precision)
        self._form.addRow("", self.in_place)
        title = label("Import a model", "title", strong=True)
        title.setMinimumWidth(_WIDTH)
        choose = button("File…", self._choose_file), button("Folder…", self._choose_folder)
        layout = column(
            title,
            4,
            row(self.source, *choose, spacing=6),
            self.summary,
            8,
            self.problem,
            8,
            row(STRETCH, button("Cancel", self.reject), self.confirm),
            margins=(24, 20, 24, 20),
        )
        layout.insertLayout(5, self._form)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        # Half a typed path is not yet a mistake, so a problem waits for the Import button.
        self.source.textChanged.connect(lambda: self._inspect(complain=False))
        self._inspect(complain=False)

    def set_source(self, text: str) -> None:
        self.source.setText(text)
        self._inspect(complain=bool(text))

    def _choose_file(self) -> None:
        kinds = "Models (*.pte *.safetensors);;All files (*)"
        if path := QFileDialog.getOpenFileName(self, "Choose a model", filter=kinds)[0]:
            self.set_source(path)

    def _choose_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Choose a model's folder"):
            self.set_source(path)

    def _inspect(self, *, complain: bool) -> bool:
        source, summary, problem = None, _HINT, ""
        try:
            source = parse_source(self.source.text())
            summary = self._describe(source)
        except RushlightError as error:
            problem = str(error)
        self.summary.setText(summary)
        self._show_problem(problem if complain else "")
        self.name.setPlaceholderText(default_name(source) if source else "")
        self._form.setRowVisible(self.in_place, isinstance(source, LocalProgram))
        self._form.setRowVisible(
            self.precision, isinstance(source, LocalCheckpoint | HubCheckpoint)
        )
        self.confirm.setEnabled(bool(self.source.text().strip()))
        return not problem

    def _describe(self, source: Source) -> str:
        match source:
            case LocalProgram(program, tokenizer_folder):
                facts = Facts.read(program)
                template = read_tokenizer_config(tokenizer_folder).chat_template
                family = self._catalogue.family_of_template(template)
                return (
                    f"{format_size(facts.size)}  ·  Context {facts.context:,}  ·  "
                    f"Takes {', '.join(facts.modalities)}  ·  Family: {family.name}"
                )
            case LocalCheckpoint():
                return "A fine-tune, which is quantized here if it matches a built model."
            case HubProgram(repo):
                return f"A file of {repo} on the hub, with the tokenizer nearest to it."
            case HubCheckpoint(repo):
                return f"{repo} on the hub, which is quantized here if it matches a built model."

    def _show_problem(self, problem: str) -> None:
        self.problem.setText(problem)
        self.problem.setVisible(bool(problem))

    def _submit(self) -> None:
        if not self._inspect(complain=True):
            return
        request = ImportRequest(
            source=self.source.text(),
            name=self.name.text().strip() or self.name.placeholderText(),
            family=self.family.currentData(),
            in_place=self.in_place.isChecked(),
            precision=self.precision.currentData(),
        )
        try:
            self._start(request)
        except RushlightError as error:
            self._show_problem(str(error))
        else:
            self.accept()
