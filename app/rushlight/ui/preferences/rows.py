"""How the dialog lays a preference out: its name and a sentence, with the control beside them."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QWidget

from rushlight.ui.controls.widgets import Tone, column, frame, label, restyle, row

_NARROWEST_WORDS = 190


class PreferenceRow(QWidget):
    def __init__(self, name: str, about: str) -> None:
        super().__init__()
        self.about = label(about, "small", "muted", wrap=True)
        self.note = label("", "small", "muted", wrap=True)
        self.note.hide()
        for words in (self.about, self.note):
            words.setMinimumWidth(1)
        self._beside: QWidget | None = None
        self._line = row(column(label(name, wrap=True), self.about, spacing=2), spacing=12)
        self._line.setStretch(0, 1)
        self._body = column(self._line, self.note, margins=(16, 12, 16, 12))
        self.setLayout(self._body)
        self.setMinimumWidth(1)

    def put_beside(self, control: QWidget) -> None:
        self._beside = control
        control.setAccessibleDescription(self.about.text())
        side = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        self._line.addWidget(control, 0, side)

    def put_below(self, control: QWidget) -> None:
        self._body.insertWidget(self._body.indexOf(self.note), control)

    def show_note(self, text: str, tone: Tone = "muted") -> None:
        restyle(self.note, "tone", tone)
        self.note.setText(text)
        self.note.setVisible(bool(text))

    def refresh(self) -> None:
        """Shows the present state: the dialog has opened, or a preference has changed."""

    def finish(self) -> None:
        """The user is leaving the row, so what has been typed counts."""

    def submit(self) -> bool:
        """Done was pressed. False keeps the dialog open, for the user to see what came of it."""
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        if control := self._beside:
            width = min(
                control.sizeHint().expandedTo(control.minimumSize()).width(), control.maximumWidth()
            )
            cramped, way = self.width() - width < _NARROWEST_WORDS + 44, QBoxLayout.Direction
            self._line.setDirection(way.TopToBottom if cramped else way.LeftToRight)


def card(*rows: PreferenceRow) -> QFrame:
    layout = column(rows[0], spacing=0)
    for each in rows[1:]:
        layout.addLayout(row(frame("hairline"), margins=(16, 0, 16, 0)))
        layout.addWidget(each)
    return frame("card", layout)
