"""Under a reply: how its documents were read, and the passages that the model was given."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from rushlight.chat.reading import Reading, SourcePassage
from rushlight.ui.controls.widgets import (
    CopyButton,
    ElidedLabel,
    Glyph,
    button,
    discard,
    frame,
    label,
    plain_tooltip,
    without_mnemonic,
)
from rushlight.ui.markdown.view import TextView
from rushlight.ui.transcript.folding import few_lines, one_line
from rushlight.ui.transcript.folds import Folds
from rushlight.ui.transcript.list_pager import ListPager

_GAP, _PADDING, _ICON = 6, 14, 15
_SHOWN_AT_FIRST, _SOURCES_ON_A_PAGE, _WIDEST = 8, 40, 260


class SourcesBlock(QWidget):
    reshaped = Signal()
    opened = Signal(QWidget)

    def __init__(
        self,
        reading: Reading | None,
        sources: Sequence[SourcePassage],
        folds: Folds,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.reading, self.sources = reading, sources
        self._folds, self._shown = folds, range(0)
        sentences = [str(reading), *reading.remarks] if reading else ["Sources"]
        self.way = label(few_lines("\n".join(filter(None, sentences))), "small", "muted", wrap=True)
        self._icon = Glyph("search" if reading and reading.search else "text", _ICON)
        self.buttons: list[QPushButton] = []
        self._more = button(f"Show all {len(sources):,}", self._show_all, "quiet")
        self._more.setFont(self.way.font())
        self._card = frame("card")
        self.title = ElidedLabel("small", "muted")
        self._copy = CopyButton("Copy the passage", lambda: self.sources[folds.source or 0].text)
        self.passage = TextView("Passage", markdown=False, size="normal")
        for part in (self.title, self._copy, self.passage):
            part.setParent(self._card)
        for each in (self.way, self._icon, self._more, self._card):
            each.setParent(self)
        self._pager = ListPager("sources", _SOURCES_ON_A_PAGE, folds.pages, "sources", self)
        self._pager.turned.connect(self._on_turned)
        self._show_buttons()
        self._show_passage()

    def fit(self, width: int) -> int:
        indent = _ICON + _GAP
        self.way.setGeometry(indent, 0, width - indent, self.way.heightForWidth(width - indent))
        self._icon.move(0, (self.way.fontMetrics().height() - _ICON) // 2)
        left, bottom = 0, self.way.height()
        top = self._pager.place(0, bottom + _GAP + 2, width)
        for each in (*self.buttons, *(() if self._more.isHidden() else (self._more,))):
            each.adjustSize()
            if left and left + each.width() > width:
                left, top = 0, bottom + _GAP
            each.move(left, top)
            left, bottom = left + each.width() + _GAP, top + each.height()
        if self._card.isHidden():
            return bottom
        inner, header = width - 2 * _PADDING, self._copy.sizeHint()
        self.title.setGeometry(_PADDING, _GAP, inner - header.width(), header.height())
        self._copy.setGeometry(width - header.width() - _GAP, _GAP, header.width(), header.height())
        self.passage.move(_PADDING, _GAP + header.height())
        height = self.passage.y() + self.passage.fit(inner) + _PADDING - 4
        self._card.setGeometry(0, bottom + _GAP + 2, width, height)
        return self._card.geometry().bottom() + 1

    def _show_buttons(self) -> None:
        count = len(self.sources)
        folded = count > _SHOWN_AT_FIRST + 2 and not self._folds.all_sources
        for gone in self.buttons:
            discard(gone)
        self._shown = self._pager.page(_SHOWN_AT_FIRST if folded else count)
        self.buttons = [self._make_button(index) for index in self._shown]
        self._more.setVisible(folded)

    def _make_button(self, index: int) -> QPushButton:
        source = self.sources[index]
        pill = button("", partial(self._toggle, index), "source")
        pill.setFont(self.way.font())
        words = source.citation
        if index > self._shown.start and self.sources[index - 1].name == source.name:
            words = words.removeprefix(f"{source.name}, ")
        # From the middle, so that the page stays.
        words = pill.fontMetrics().elidedText(
            one_line(words), Qt.TextElideMode.ElideMiddle, _WIDEST
        )
        pill.setText(without_mnemonic(words))
        pill.setAccessibleName(f"Source {index + 1}: {source.citation}")
        pill.setToolTip(plain_tooltip(_title(source)))
        pill.setCheckable(True)
        pill.setParent(self)
        pill.show()
        return pill

    def _show_passage(self) -> None:
        chosen = self._folds.source
        for index, pill in zip(self._shown, self.buttons, strict=True):
            pill.setChecked(index == chosen)
        self._card.setVisible(chosen in self._shown)
        if chosen is not None and chosen in self._shown:
            self.title.setText(_title(self.sources[chosen]))
            self.passage.show_text(self.sources[chosen].text)

    def _on_turned(self) -> None:
        self._show_buttons()
        self._show_passage()
        self.reshaped.emit()

    def _show_all(self) -> None:
        self._folds.all_sources = True
        self._on_turned()
        self.buttons[_SHOWN_AT_FIRST].setFocus()

    def _toggle(self, index: int) -> None:
        self._folds.source = None if index == self._folds.source else index
        self._show_passage()
        self.reshaped.emit()
        if self._folds.source is not None:
            self.opened.emit(self._card)


def _title(source: SourcePassage) -> str:
    citation = f"The model's notes on {source.citation}" if source.notes else source.citation
    return one_line(" · ".join(filter(None, (citation, source.heading))))
