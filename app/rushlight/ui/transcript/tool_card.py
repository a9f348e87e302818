"""One call of a tool: exactly what was asked, what came back, and the choice to allow it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import get_args

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QWidget

from rushlight.chat.messages import Outcome, ToolInvocation
from rushlight.chat.tools.tool import ToolProgress
from rushlight.ui.controls.widgets import (
    STRETCH,
    ElidedLabel,
    Glyph,
    Tone,
    button,
    discard,
    label,
    restyle,
    row,
    styled,
)
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.folding import one_line, opening
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.marks import Markable, MarkedTitle
from rushlight.ui.transcript.paged_strip import PagedStrip
from rushlight.ui.transcript.places import Field, Place, fields_of

_SIDE, _GAP, _HEADER_HEIGHT = 14, 6, 38
_FOLDED_CHARACTERS, _FOLDED_LINES = 500, 6
_OUTCOMES: dict[Outcome, tuple[str, Tone]] = {
    "pending": ("No result", "muted"),
    "done": ("Done", "success"),
    "failed": ("Failed", "danger"),
    "denied": ("Denied", "danger"),
    "repeated": ("Repeated, so not run again", "muted"),
    "stopped": ("Stopped", "muted"),
}


class ToolCard(QFrame):
    answered = Signal(str)
    """An `Answer`."""
    reshaped = Signal()

    def __init__(
        self, place: Place, folds: Folds, make_strip: Callable[..., PagedStrip], parent: QWidget
    ) -> None:
        """`place` is its title's."""
        super().__init__(parent)
        styled(self, "card")
        self._place, self._folds, self._make_strip = place, folds, make_strip
        self.fields: dict[Field, TextView] = {}
        self._call: ToolInvocation | str | None = None
        self._texts: dict[Field, str] = {}
        self._captions: dict[Field, QWidget] = {}
        self.title = MarkedTitle()
        self.status = label("", "small")
        self._header = QWidget(self)
        self._header.setLayout(row(Glyph("tool", 16), self.title, STRETCH, self.status))
        self._unfold: QPushButton | None = None
        self._question: QWidget | None = None
        self.pictures: PagedStrip | None = None
        self.bar = QProgressBar(self, textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.progress = ElidedLabel("small", "muted")
        self.progress.setParent(self)
        self.show_progress(None)

    def show_use(self, use: ToolInvocation, *, live: bool, asking: bool, queued: bool) -> None:
        status, tone = _OUTCOMES[use.outcome]
        if asking:
            status, tone = "Asks to run", "accent"
        elif live and use.outcome == "pending":
            status = "Waiting" if queued else "Running…"
        if use.attachments and self.pictures is None:
            self.pictures = self._make_strip(self._place, sent=True, leftward=True)
            self.pictures.setParent(self)
            self.pictures.reshaped.connect(self.reshaped)
            self.pictures.show_items(use.attachments)
            self.pictures.show()
        self._show(use, one_line(use.call.name), status, tone, asking)

    def show_progress(self, progress: ToolProgress | None) -> None:
        self.bar.setVisible(progress is not None)
        self.progress.setVisible(progress is not None)
        if progress:
            self.progress.setText(one_line(str(progress)))
            self.bar.setMaximum(0 if progress.share is None else 1000)
            self.bar.setValue(round(1000 * (progress.share or 0)))

    def show_malformed(self, text: str) -> None:
        self._show(text, "Malformed call", "Not run", "danger", False)

    def texts(self) -> Iterator[tuple[Place, Markable]]:
        if isinstance(self._call, ToolInvocation):
            yield self._place, self.title
        for name, view in self.fields.items():
            yield self._place._replace(kind=name), view

    def fit(self, width: int) -> int:
        self._header.setGeometry(_SIDE, 2, width - 2 * _SIDE, _HEADER_HEIGHT)
        left = _SIDE + self.fontMetrics().horizontalAdvance("Arguments") + _SIDE
        top = _HEADER_HEIGHT + 2
        for name, view in self.fields.items():
            self._captions[name].move(_SIDE, top)
            view.move(left, top)
            top += view.fit(width - left - _SIDE) + _GAP
        if self._unfold:
            self._unfold.adjustSize()
            self._unfold.move(left - 9, top - _GAP)
            top += self._unfold.height() - 2
        inner = width - left - _SIDE
        if self.pictures:
            self.pictures.setGeometry(left, top + 2, inner, self.pictures.fit(inner))
            top += self.pictures.height() + _GAP
        if not self.bar.isHidden():
            self.bar.setGeometry(left, top + 4, inner, 6)
            self.progress.setGeometry(left, top + 14, inner, self.progress.sizeHint().height())
            top += 14 + self.progress.height() + _GAP
        if self._question:
            height = self._question.sizeHint().height()
            self._question.setGeometry(_SIDE - 9, top, width - 2 * _SIDE + 9, height)
            top += height + _GAP + 4
        return top + 2

    def _show(
        self, call: ToolInvocation | str, title: str, status: str, tone: Tone, asking: bool
    ) -> None:
        if call != self._call:
            self._call, self._texts = call, fields_of(call)
        self.title.setText(title)
        self.status.setText(status)
        restyle(self.status, "tone", tone)
        restyle(self, "asking", "yes" if asking else "no")
        self.setAccessibleName(f"{title}: {status}")
        if asking and self._question is None:
            self._question = self._ask()
        elif self._question and not asking:
            discard(self._question)
            self._question = None
        self._show_texts()

    def _ask(self) -> QWidget:
        question = QWidget(self)
        always = button("Always allow", partial(self.answered.emit, "always"), "quiet")
        always.setToolTip("Never ask about this tool again. The MCP servers page takes that back.")
        in_chat = button("Allow in this chat", partial(self.answered.emit, "chat"), "quiet")
        deny = button("Deny", partial(self.answered.emit, "deny"))
        allow = button("Allow", partial(self.answered.emit, "once"), "primary")
        question.setLayout(row(in_chat, always, STRETCH, deny, 8, allow, spacing=0))
        question.show()
        return question

    def _show_texts(self) -> None:
        folded = False
        for name, text in self._texts.items():
            if name not in self.fields:
                self.fields[name] = TextView(name, markdown=False, size="small", code=True)
                self._captions[name] = label(name, "small", "muted")
                for part in (self.fields[name], self._captions[name]):
                    part.setParent(self)
                    part.show()
            # Arguments are shown in full while they wait to be allowed.
            whole = self._question or self._folds.is_open(self._place._replace(kind=name))
            shown = text if whole else opening(text, _FOLDED_CHARACTERS, _FOLDED_LINES)
            self.fields[name].show_text(shown)
            folded |= shown != text
        if folded and self._unfold is None:
            self._unfold = button("Show all", self._show_all, "quiet")
            self._unfold.setParent(self)
            self._unfold.show()
        elif self._unfold and not folded:
            discard(self._unfold)
            self._unfold = None

    def _show_all(self) -> None:
        for name in get_args(Field):
            self._folds.choose(self._place._replace(kind=name), True)
        self._show_texts()
        self.reshaped.emit()
