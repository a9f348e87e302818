"""One message: a bubble for the user's, bare text for a reply. Its parts stack top to bottom."""

import re
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QEnterEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QPushButton, QWidget

from rushlight.ui.controls.theme import colors
from rushlight.ui.controls.widgets import button, discard, label
from rushlight.ui.markdown.view import Reshaped, TextView
from rushlight.ui.session.live_turn import THINKING
from rushlight.ui.transcript.editor import MessageEditor, OpenEdit
from rushlight.ui.transcript.folding import few_lines, one_line, opening
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.footer import Footer
from rushlight.ui.transcript.marks import FindHit, Markable
from rushlight.ui.transcript.paged_strip import PagedStrip
from rushlight.ui.transcript.places import Place, is_markdown
from rushlight.ui.transcript.probabilities import ChoiceProbabilities
from rushlight.ui.transcript.reasoning import ReasoningBlock
from rushlight.ui.transcript.round_view import RoundView
from rushlight.ui.transcript.rounds import RoundsBlock
from rushlight.ui.transcript.sources import SourcesBlock
from rushlight.ui.transcript.state import ICON_INSET, MessageRequests, RowState
from rushlight.ui.transcript.view import Row
from rushlight.ui.transcript.way_on import WayOnNote

_BUBBLE_SHARE, _BUBBLE_SIDE, _BUBBLE_TOP = 0.8, 16, 10
_FOLDED_CHARACTERS, _FOLDED_LINES = 1500, 16
_SUMMARY = "Summary  ·  The model reads this in place of the messages above"
_BODY, _REASONING = Place("content"), Place("reasoning")


class MessageRow(Row):
    def __init__(
        self,
        state: RowState,
        folds: Folds,
        requests: MessageRequests,
        make_strip: Callable[..., PagedStrip],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.state, self._folds, self._requests = state, folds, requests
        self._pattern: re.Pattern[str] | None = None
        self._current: FindHit | None = None
        self._marked: dict[Markable, tuple[re.Pattern[str], int | None]] = {}
        self._is_question = state.message.role == "user"
        self._bubble = QRect()
        self._fitted: tuple[int, int] | None = None
        self.mark = self._line("The context was full, so the model saw nothing above this line")
        self.mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._author = self._line("")
        self._make_strip = partial(make_strip, folds.pages)
        self.strip: PagedStrip | None = None
        if state.message.attachments:
            self.strip = self._make_strip("sent", sent=True)
            self.strip.reshaped.connect(self._reshape)
            self.strip.setParent(self)
            self.strip.show_items(state.message.attachments)
        self.unseen = self._line("")
        self._rounds: RoundsBlock | None = None
        self.reasoning: ReasoningBlock | None = None
        self.sources: SourcesBlock | None = None
        self.probabilities: ChoiceProbabilities | None = None
        name = "Your message" if self._is_question else "Reply"
        held_to = state.message.generation and state.message.generation.settings.format.kind
        as_code = held_to == "schema"
        self.body = TextView(
            name,
            markdown=is_markdown(state.message),
            size="normal" if as_code else "reading",
            code=as_code,
        )
        self.body.setParent(self)
        self.error = label(tone="danger", wrap=True)
        self.error.setParent(self)
        self.way_on: WayOnNote | None = None
        self.editor: MessageEditor | None = None
        self._unfold: QPushButton | None = None
        if self._is_question and _opening(state.message.content) != state.message.content:
            count = len(state.message.content)
            self._unfold = button(f"Show all {count:,} characters", self._show_all, "quiet")
            self._unfold.setParent(self)
        self.footer = Footer(state, requests)
        self.footer.setParent(self)
        self.setFocusProxy(self.strip.buttons[0] if self.strip else self.body)
        self._refresh()

    @property
    def is_in_use(self) -> bool:
        selected = (view.textCursor().hasSelection() for view in self.findChildren(TextView))
        return super().is_in_use or self.editor is not None or any(selected)

    @property
    def is_being_edited(self) -> bool:
        return self.editor is not None and self.editor.input.hasFocus()

    @property
    def rounds(self) -> list[RoundView]:
        """Those with a call on show."""
        return list(self._rounds.views.values()) if self._rounds else []

    def show_state(self, state: RowState) -> None:
        if state != self.state:
            self.state = state
            self._refresh()

    def show_marks(self, pattern: re.Pattern[str] | None, current: FindHit | None) -> None:
        self._pattern, self._current = pattern, current
        self._mark()

    def show_folds(self) -> None:
        """They were changed from outside the row."""
        self._refresh()

    def unfold(self, place: Place) -> None:
        self._folds.found.add(place)
        if self._rounds:
            self._rounds.turn_to(place)
        self._refresh()

    def area_of(self, hit: FindHit) -> QRect:
        """Where a match is, once the row is fitted. An editor stands for the text it hides."""
        view = self._texts().get(hit.place)
        if view is None or not view.isVisibleTo(self):
            return self.editor.geometry() if self.editor else QRect(0, 0, 1, 1)
        return view.hit_rect(hit.number).translated(view.mapTo(self, QPoint()))

    def open_editor(self, edit: OpenEdit) -> MessageEditor:
        if self.editor is None:
            strip = self._make_strip("edited", sent=False)
            self.editor = MessageEditor(edit, strip, self._requests, self)
            self.editor.reshaped.connect(self._reshape)
            self.editor.show()
            self._refresh()
        return self.editor

    def close_editor(self) -> None:
        if self.editor:
            discard(self.editor)
            self.editor = None
            self._refresh()

    def fit(self, width: int) -> int:
        if self._fitted is None or self._fitted[0] != width:
            self._fitted = width, self._stack(width)
        return self._fitted[1]

    def customEvent(self, event: QEvent) -> None:
        if isinstance(event, Reshaped):
            self._fitted = None

    def enterEvent(self, event: QEnterEvent) -> None:
        self.footer.reveal(True)

    def leaveEvent(self, event: QEvent) -> None:
        self.footer.reveal(self.state.is_last)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.state.context_starts_here:
                painter.fillRect(0, self.mark.y() - 6, self.width(), 1, QColor(colors().accent))
            if self.state.message.role == "summary":
                painter.fillRect(0, self._author.y() - 12, self.width(), 1, QColor(colors().accent))
            if self._is_question and not self.editor:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colors().surface))
                painter.drawRoundedRect(self._bubble, 18, 18)

    def _line(self, text: str) -> QLabel:
        line = label(text, "small", "muted", wrap=True)
        line.setParent(self)
        return line

    def _refresh(self) -> None:
        state, message, generation = self.state, self.state.message, self.state.message.generation
        self._fitted = None
        self.mark.setVisible(state.context_starts_here)
        author = generation and (generation.model_label or generation.model)
        if generation and generation.settings.match_phone:
            author = f"{author}  ·  Match phone"
        if message.role == "summary":
            author = _SUMMARY if message.is_summary else "Summary"
        self._author.setText(one_line(author or message.role.capitalize()))
        self._author.setVisible(not self._is_question)
        if self.strip:
            self.strip.setVisible(not self.editor)
        unseen = ", ".join(generation.unseen) if generation else ""
        self.unseen.setText(f"Left out, since this model cannot take it: {few_lines(unseen)}")
        self.unseen.setVisible(bool(unseen))
        self._refresh_rounds()
        self._refresh_reasoning()
        self._refresh_sources()
        if generation and generation.choice_probabilities and self.probabilities is None:
            self.probabilities = ChoiceProbabilities(generation.choice_probabilities, self)
            self.probabilities.show()
        folded = self._unfold is not None and not self._folds.is_open(_BODY)
        shown = _opening(message.content) if folded else message.content
        self.body.show_text(shown, finished=not state.phase)
        self.body.setVisible(bool(shown) and not self.editor)
        if self._unfold:
            self._unfold.setVisible(folded and not self.editor)
        self.error.setText(few_lines(generation.error) if generation and not state.phase else "")
        self.error.setVisible(bool(self.error.text()))
        self._refresh_way_on()
        self.footer.show_state(state)
        self.footer.reveal(state.is_last or self.underMouse())
        # While the model thinks, the reasoning's header shows the phase.
        self.footer.setVisible(not self.editor and state.phase != THINKING)
        self._mark()

    def _texts(self) -> dict[Place, Markable]:
        texts: dict[Place, Markable] = {_BODY: self.body}
        for part in (*self.rounds, self.reasoning):
            texts.update(part.texts() if part else ())
        return texts

    def _mark(self) -> None:
        if not (self._pattern or self._marked):
            return
        before, self._marked, hit = self._marked, {}, self._current
        for place, view in self._texts().items():
            is_here = hit and (hit.message_id, hit.place) == (self.state.message.id, place)
            current = hit.number if hit and is_here else None
            if self._pattern:
                self._marked[view] = self._pattern, current
            if before.get(view) != self._marked.get(view):
                view.highlight(self._pattern, current)

    def _refresh_way_on(self) -> None:
        state = self.state
        if self.way_on and self.way_on.outlook != state.outlook:
            discard(self.way_on)
            self.way_on = None
        if self.way_on is None and state.outlook.ways:
            self.way_on = WayOnNote(
                state.outlook, lambda way: self._requests.go_on.emit(self.state.message, way), self
            )
        if self.way_on:
            self.way_on.set_busy(state.busy and not state.phase)
            self.way_on.setVisible(not self.editor)

    def _refresh_rounds(self) -> None:
        if self._rounds is None and self.state.message.rounds:
            self._rounds = RoundsBlock(self.state, self._folds, self._make_strip, self)
            self._rounds.answered.connect(self._requests.call_answered)
            self._rounds.reshaped.connect(self._reshape)
            self._rounds.show()
        if self._rounds and self.state.message.rounds:
            self._rounds.show_state(self.state)

    def _refresh_reasoning(self) -> None:
        message, generation = self.state.message, self.state.message.generation
        if message.reasoning:
            if self.reasoning is None:
                self.reasoning = ReasoningBlock(_REASONING, self._folds, self)
                self.reasoning.toggled.connect(self._reshape)
                self.reasoning.show()
            seconds = generation.timings.reasoning_s if generation else 0.0
            live = bool(self.state.phase) and not message.content
            self.reasoning.show_text(message.reasoning, seconds, live=live)
        elif self.reasoning:  # It has moved into a round.
            discard(self.reasoning)
            self.reasoning = None
            self._folds.forget(_REASONING)

    def _refresh_sources(self) -> None:
        message = self.state.message
        reading = message.generation.reading if message.generation else None
        if self.sources and (self.sources.reading, self.sources.sources) != (
            reading,
            message.sources,
        ):
            discard(self.sources)
            self.sources = self._folds.source = None
        if self.sources is None and (
            message.sources or (reading and (str(reading) or reading.remarks))
        ):
            self.sources = SourcesBlock(reading, message.sources, self._folds, self)
            self.sources.reshaped.connect(self._reshape)
            self.sources.opened.connect(self.opened)
        if self.sources:
            self.sources.setVisible(not self.editor)

    def _stack(self, width: int) -> int:
        left, inner, top = ICON_INSET, width - 2 * ICON_INSET, 12

        def place(line: QLabel, above: int, below: int) -> int:
            if line.isHidden():
                return top
            line.setGeometry(left, top + above, inner, line.heightForWidth(inner))
            return line.geometry().bottom() + below

        top = place(self.mark, 8, 20)
        top = place(self._author, 14 * (self.state.message.role == "summary"), 7)
        if self._rounds:
            self._rounds.setGeometry(0, top, width, self._rounds.fit(width))
            top += self._rounds.height()
        if self.reasoning:
            top = self.reasoning.place(top, width)
        if self.editor:
            self.editor.setGeometry(0, top, width, self.editor.fit(width))
            return top + self.editor.height() + 12
        if self.strip:
            self.strip.setGeometry(left, top, inner, self.strip.fit(inner))
            top += self.strip.height()
        if self._is_question and not self.body.isHidden():
            top = self._place_bubble(top, width - left)
        elif not self.body.isHidden():
            self.body.move(left, top)
            top += self.body.fit(inner)
        if self.probabilities:
            self.probabilities.setGeometry(
                left, top + 6, inner, self.probabilities.sizeHint().height()
            )
            top += self.probabilities.height() + 10
        if self.sources:
            self.sources.setGeometry(left, top + 8, inner, self.sources.fit(inner))
            top += self.sources.height() + 10
        top = place(self.unseen, 6, 2)
        top = place(self.error, 6, 2)
        if self.way_on:
            self.way_on.setGeometry(left, top + 8, inner, self.way_on.fit(inner))
            top += self.way_on.height() + 10
        indent = left if self.state.phase else 0
        self.footer.setGeometry(indent, top + 4, width - indent - left, self.footer.height())
        return top + 4 + self.footer.height()

    def _place_bubble(self, top: int, right: int) -> int:
        self.body.fit(round(right * _BUBBLE_SHARE) - 2 * _BUBBLE_SIDE)
        needed = self.body.needed_width()
        unfold = self._unfold if self._unfold and not self._unfold.isHidden() else None
        height = self.body.fit(max(needed, 180 if unfold else 4)) + 2 * _BUBBLE_TOP
        width = self.body.width() + 2 * _BUBBLE_SIDE
        # A little lower than the middle, because lines trail their spacing.
        self.body.move(right - width + _BUBBLE_SIDE, top + _BUBBLE_TOP + 2)
        if unfold:
            unfold.adjustSize()
            unfold.move(self.body.x() - 9, top + height - 6)
            height += unfold.height()
        self.update(self._bubble)
        self._bubble = QRect(right - width, top, width, height)
        self.update(self._bubble)
        return top + height

    def _show_all(self) -> None:
        self._folds.choose(_BODY, True)
        self._refresh()
        self._reshape()

    def _reshape(self) -> None:
        self._fitted = None
        self._mark()
        self.reshaped.emit()


def _opening(text: str) -> str:
    return opening(text, _FOLDED_CHARACTERS, _FOLDED_LINES)
