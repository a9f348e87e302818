"""A row for each kind of control that a preference can declare."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec.inspect
from PySide6.QtCore import QEvent, QObject, Qt, QTimer

from rushlight.errors import RushlightError
from rushlight.ui.controls.numbers import NumberBox, number_text, read_number, read_whole_number
from rushlight.ui.controls.tabs import Tabs
from rushlight.ui.controls.text_input import TextInput
from rushlight.ui.controls.toggle import Toggle
from rushlight.ui.controls.widgets import column, drop_down, frame
from rushlight.ui.preferences.rows import PreferenceRow
from rushlight.ui.session.preference_editor import PreferenceEditor
from rushlight.ui.session.preferences import declarations, shown

_LIST_WIDTH, _NUMBER_WIDTH = 220, 148
_TYPING_PAUSE_MS = 400


class DeclaredRow(PreferenceRow):
    def __init__(self, editor: PreferenceEditor, name: str) -> None:
        self.editor, self.name, self.shown = editor, name, shown(name)
        super().__init__(self.shown.label, self.shown.about)

    @property
    def value(self) -> Any:
        return self.editor.value(self.name)

    def change(self, value: Any) -> None:
        self.editor.change(**{self.name: value})


class SwitchRow(DeclaredRow):
    def __init__(self, editor: PreferenceEditor, name: str) -> None:
        super().__init__(editor, name)
        self.toggle = Toggle(self.shown.label)
        self.toggle.clicked.connect(self.change)
        self.put_beside(self.toggle)

    def refresh(self) -> None:
        self.toggle.setChecked(self.value)


class SegmentsRow(DeclaredRow):
    def __init__(self, editor: PreferenceEditor, name: str) -> None:
        super().__init__(editor, name)
        self._values = {words: value for value, words in self.shown.choices.items()}
        self._tabs = Tabs(self._values, self._choose, f"({self.shown.label})")
        self._tabs.setMinimumWidth(_LIST_WIDTH)
        self.put_beside(self._tabs)

    def refresh(self) -> None:
        self._tabs.mark(self.shown.choices[self.value])

    def _choose(self, words: str) -> None:
        self.change(self._values[words])
        self.refresh()


class ListRow(DeclaredRow):
    def __init__(
        self,
        editor: PreferenceEditor,
        name: str,
        listing: Callable[[], Mapping[Any, str]] | None = None,
    ) -> None:
        """`listing` gives the choices where they depend on the moment."""
        super().__init__(editor, name)
        self._listing = listing or (lambda: self.shown.choices)
        self._values: list[Any] = []
        self.box = drop_down()
        self.box.setAccessibleName(self.shown.label)
        self.box.setFixedWidth(_LIST_WIDTH)
        self.box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.box.installEventFilter(self)
        self.box.activated.connect(lambda index: self.change(self._values[index]))
        self.put_beside(self.box)

    def refresh(self) -> None:
        try:
            self.show_note("")
            self.list_choices(self._listing())
        except RushlightError as error:
            self.list_choices(self.shown.choices)
            self.show_note(str(error), "danger")

    def list_choices(self, choices: Mapping[Any, str]) -> None:
        if (value := self.value) not in choices:
            words = f"{value} (missing)" if isinstance(value, str) else f"{value}{self.shown.unit}"
            choices = {**choices, value: words}
        self._values = list(choices)
        self.box.clear()
        self.box.addItems(list(choices.values()))
        self.box.setCurrentIndex(self._values.index(value))
        view = self.box.view()
        view.setMinimumWidth(min(view.sizeHintForColumn(0) + 16, 2 * _LIST_WIDTH))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()  # Scrolling the page must not change whatever passes under the pointer.
        return True


class NumberRow(DeclaredRow):
    def __init__(self, editor: PreferenceEditor, name: str) -> None:
        super().__init__(editor, name)
        self.box = NumberBox(
            self.shown.label, self.shown.unit, self.shown.choices[None], _NUMBER_WIDTH
        )
        self.box.editingFinished.connect(self.finish)
        self.put_beside(self.box)

    def show_automatic(self, amount: str) -> None:
        self.box.setPlaceholderText(f"{self.shown.choices[None]} ({amount})")

    def refresh(self) -> None:
        self.box.setText(number_text(self.value))
        self.show_note("")

    def finish(self) -> None:
        self.submit()

    def submit(self) -> bool:
        if not self.box.isModified():
            return True
        typed, kind = self.box.text().casefold().strip(), self._kind()
        whole = isinstance(kind, msgspec.inspect.IntType)
        read = read_whole_number if whole else read_number
        try:
            self.change(read(typed.removesuffix(self.shown.unit.casefold())) if typed else None)
        except ValueError:
            self.refresh()
            self.show_note(
                f"{self.shown.label} must be a {'whole ' * whole}number from {kind.ge:,g} to "
                f"{kind.le:,g}. It stays {self.box.text() or self.shown.choices[None].lower()}.",
                "danger",
            )
            return False
        self.refresh()
        return True

    def _kind(self) -> Any:
        either = msgspec.inspect.type_info(declarations()[self.name].annotation)
        assert isinstance(either, msgspec.inspect.UnionType)
        return either.types[0]


class TextRow(DeclaredRow):
    def __init__(self, editor: PreferenceEditor, name: str) -> None:
        super().__init__(editor, name)
        self.input = TextInput(self.shown.label, lines=(3, 10), size="normal", submits=False)
        self.input.setPlaceholderText(self.shown.choices[""])
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._store)
        self.input.textChanged.connect(lambda: self._pause.start())
        self.input.refused.connect(lambda why: self.show_note(why, "danger"))
        self.put_below(frame("field", column(self.input, margins=(8, 6, 4, 6))))

    def refresh(self) -> None:
        if not self._pause.isActive() and self.input.text() != self.value:
            self.input.fill(self.value)

    def finish(self) -> None:
        if self._pause.isActive():
            self._store()

    def _store(self) -> None:
        self._pause.stop()
        try:
            self.change(self.input.text())
            self.show_note("")
        except ValueError as error:
            self.show_note(f"This was not saved: {error}", "danger")
