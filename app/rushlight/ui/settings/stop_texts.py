"""The list of texts that end a reply, with a box to add one."""

import re
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from rushlight.history.records import LONGEST_STOP_TEXT, MOST_STOP_TEXTS
from rushlight.ui.controls.theme import code_font
from rushlight.ui.controls.widgets import (
    ElidedLabel,
    IconButton,
    column,
    discard,
    frame,
    label,
    plain_tooltip,
    row,
)

_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}
_HELP = r"The answer ends before the first of these. Write \n for a new line, and \t for a tab."


def _unescaped(typed: str) -> str:
    return re.sub(r"\\([nt\\])", lambda escape: _ESCAPES[escape[1]], typed)


def _quoted(text: str) -> str:
    """So that a space at either end can be seen."""
    return "“" + text.replace("\\", r"\\").replace("\n", r"\n").replace("\t", r"\t") + "”"


class StopTextsField(QWidget):
    edited = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._texts: tuple[str, ...] = ()
        self._rows: list[QWidget] = []
        self.box = QLineEdit(placeholderText=r"Type one, such as \n\n, and press Enter")
        self.box.setAccessibleName("Add a stop text")
        self.box.setAccessibleDescription(_HELP)
        self.box.editingFinished.connect(self._add)
        self.problem = label("", "small", "danger", wrap=True)
        self._list = column(spacing=4)
        self.setToolTip(plain_tooltip(_HELP))
        parts = label("Stop texts"), self.box, self.problem, self._list
        self.setLayout(column(*parts, spacing=4, margins=(0, 4, 0, 0)))

    def show_texts(self, texts: tuple[str, ...]) -> None:
        self._texts = texts
        self.box.clear()
        self.problem.hide()
        self._list_texts()

    def _list_texts(self) -> None:
        for old in self._rows:
            discard(old)
        self._rows = [self._row(text) for text in self._texts]
        for new in self._rows:
            self._list.addWidget(new)

    def _row(self, text: str) -> QWidget:
        words = ElidedLabel()
        words.setFont(code_font("small"))
        words.setText(_quoted(text))
        remove = IconButton("close", f"Remove {words.text()}", partial(self._remove, text), size=24)
        line = row(words, remove, spacing=4, margins=(10, 1, 2, 1))
        line.setStretch(0, 1)
        return frame("notice", line)

    def _add(self) -> None:
        text = _unescaped(self.box.text())
        if not text or text in self._texts:
            self.show_texts(self._texts)
        elif len(text) > LONGEST_STOP_TEXT:
            self._refuse(f"A stop text can have {LONGEST_STOP_TEXT} characters, not {len(text):,}.")
        elif len(self._texts) >= MOST_STOP_TEXTS:
            self._refuse(f"A chat can have {MOST_STOP_TEXTS} stop texts. Remove one first.")
        else:
            self.show_texts((*self._texts, text))
            self.edited.emit(self._texts)

    def _remove(self, text: str) -> None:
        self._texts = tuple(each for each in self._texts if each != text)
        self.box.setFocus()
        self._list_texts()
        self.edited.emit(self._texts)

    def _refuse(self, why: str) -> None:
        self.problem.setText(why)
        self.problem.show()
