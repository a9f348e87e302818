"""The control for one sampling option, made from its declaration."""

from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QLineEdit, QSlider, QWidget

from rushlight.engine.sampling import Option
from rushlight.errors import RushlightError
from rushlight.ui.controls.numbers import NumberBox
from rushlight.ui.controls.widgets import STRETCH, IconButton, column, label, plain_tooltip, row
from rushlight.ui.settings.notation import EXAMPLES, as_text, from_text

# A slider covers an option's whole range where that is 0 to 1, and here the part that is of use.
_USEFUL_TOPS = {"temperature": 2.0}
_STEPS_PER_UNIT = 100
_UNSET = {"max_tokens": "No limit", "seed": "Random"}


class OptionField(QWidget):
    edited = Signal(str, object)
    reset_requested = Signal(str)

    def __init__(self, option: Option) -> None:
        super().__init__()
        self._option = option
        self._settled: Any = option.default
        """The value before the typing that is going on."""
        is_number = option.kind in ("number", "integer")
        self.box: QLineEdit
        if is_number:
            self.box = NumberBox(option.label, option.unit, _UNSET.get(option.name, ""))
        else:
            self.box = QLineEdit(placeholderText=f"Such as {EXAMPLES[option.kind]}")
            self.box.setAccessibleName(option.label)
        self.box.setAccessibleDescription(option.help)
        self.box.textEdited.connect(self._on_typed)
        self.box.editingFinished.connect(self._settle)
        self.reset = IconButton(
            "regenerate",
            f"Reset {option.label}",
            lambda: self.reset_requested.emit(option.name),
            size=24,
        )
        self.problem = label("", "small", "danger", wrap=True)
        self.slider: QSlider | None = None
        self.setToolTip(plain_tooltip(option.help))
        line = row(label(option.label), STRETCH, self.reset, spacing=4)
        layout = column(line, spacing=2)
        if is_number:
            line.addWidget(self.box)
        else:
            line.addStrut(self.reset.sizeHint().height())
            layout.addWidget(self.box)
        if (top := _USEFUL_TOPS.get(option.name, option.high)) <= 2 and option.kind == "number":
            self.slider = _Slider(Qt.Orientation.Horizontal)
            self.slider.setAccessibleName(option.label)
            self.slider.setRange(round(option.low * _STEPS_PER_UNIT), round(top * _STEPS_PER_UNIT))
            self.slider.setTracking(False)
            self.slider.sliderMoved.connect(self._show_step)
            self.slider.valueChanged.connect(self._on_slid)
            layout.addWidget(self.slider)
        layout.addWidget(self.problem)
        self.setLayout(layout)

    def show_value(self, value: Any, *, changed: bool) -> None:
        self._settled = value
        self.box.setText(as_text(self._option, value))
        self._show_problem("")
        self._follow(value)
        self.reset.setVisible(changed)

    def _follow(self, value: Any) -> None:
        if self.slider:
            with QSignalBlocker(self.slider):
                self.slider.setValue(round(value * _STEPS_PER_UNIT))

    def _on_typed(self) -> None:
        """A value counts as it is typed. The start of a wrong one, as the 0 of 0x7, must not."""
        self._show_problem("")
        try:
            self._use(from_text(self._option, self.box.text()))
        except RushlightError:
            self._use(self._settled)

    def _settle(self) -> None:
        try:
            self._settled = from_text(self._option, self.box.text())
        except RushlightError as error:
            kept = as_text(self._option, self._settled) or "unset"
            if isinstance(self.box, NumberBox):
                self._show_problem(f"{str(error).rstrip('.')}. It stays {kept}.")
            else:  # A list is long to type again, so it is left to be mended.
                self._show_problem(f"{error} (The old list stays in force.)")
                return
        self.box.setText(as_text(self._option, self._settled))
        self._use(self._settled)

    def _use(self, value: Any) -> None:
        self._follow(value)
        self.edited.emit(self._option.name, value)

    def _show_problem(self, problem: str) -> None:
        self.problem.setText(problem)
        self.problem.setVisible(bool(problem))

    def _show_step(self, step: int) -> None:
        self.box.setText(as_text(self._option, step / _STEPS_PER_UNIT))

    def _on_slid(self, step: int) -> None:
        self._show_step(step)
        self._show_problem("")
        self._settle()


class _Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the panel must not change whatever passes under the pointer.
