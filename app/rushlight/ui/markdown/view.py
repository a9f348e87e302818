"""A read-only text widget that is as tall as its text, and takes that text as it grows."""

import math
import re
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QRect, Qt, QUrl
from PySide6.QtGui import (
    QDesktopServices,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QTextCursor,
    QWheelEvent,
)
from PySide6.QtWidgets import QTextBrowser

from rushlight.ui.controls.theme import TextSize, code_font, colors, font
from rushlight.ui.controls.widgets import CopyButton, discard, styled
from rushlight.ui.markdown.backdrop import Backdrop
from rushlight.ui.markdown.content import Content
from rushlight.ui.markdown.copying import selected_text
from rushlight.ui.markdown.dialect import is_safe_link
from rushlight.ui.markdown.document import DocumentWriter
from rushlight.ui.markdown.formats import CODE_HEADER, CODE_PADDING, Formats
from rushlight.ui.markdown.formulas.typesetter import shared_typesetter
from rushlight.ui.markdown.hits import Hits
from rushlight.ui.markdown.pacer import shared_pacer
from rushlight.ui.markdown.pager import NARROWEST_PAGER, PAGER_HEIGHT, Pager

_SCROLLING_KEYS = (
    *(Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown),
    *(Qt.Key.Key_Home, Qt.Key.Key_End, Qt.Key.Key_Space),
)
_FIRST_WIDTH = 720
_SMALL_ADDITION, _SMALL_WEIGHT = 1000, 3000


class Reshaped(QEvent):
    """A view has changed its height by itself. Each of its ancestors is told, innermost first."""

    TYPE = QEvent.Type(QEvent.registerEventType())

    def __init__(self, view: "TextView", reveal: QRect | None) -> None:
        super().__init__(self.TYPE)
        self.view, self.reveal = view, reveal
        """`reveal` is a part of the view that the user has asked to see."""


class TextView(QTextBrowser):
    """The document is built from blocks and never from HTML, so it has nothing to load.

    Work that does not fit into this turn of the event loop is done in later ones.
    """

    def __init__(
        self,
        name: str,
        *,
        markdown: bool = True,
        size: TextSize = "reading",
        muted: bool = False,
        code: bool = False,
    ) -> None:
        super().__init__()
        styled(self, "bare")
        self.setAccessibleName(name)
        self.setFont(code_font(size) if code else font(size))
        self.setOpenLinks(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setLineWrapMode(QTextBrowser.LineWrapMode.FixedPixelWidth)
        self.setLineWrapColumnOrWidth(_FIRST_WIDTH)
        self.setTabStopDistance(font(size).pixelSize() * 2.1)
        self.document().setDocumentMargin(0)
        self.document().setUndoRedoEnabled(False)
        self.anchorClicked.connect(_open_link)
        self._pacer, self._typesetter = shared_pacer(), shared_typesetter()
        self._typesetter.ready.connect(self._on_formula_set)
        formats = Formats(colors(), font(size).pixelSize(), muted=muted)
        self._content = Content(markdown=markdown)
        self._writer = DocumentWriter(self.document(), formats, self._typesetter, _FIRST_WIDTH)
        self._backdrop = Backdrop(self.document(), self._writer, formats)
        self._hits = Hits(self, self._writer)
        self._copy_buttons: list[CopyButton] = []
        self._pagers: list[Pager] = []
        self._is_written = True
        self._wanted_width, self._fitted_in_turn = _FIRST_WIDTH, -1
        self._hit_to_reveal: int | None = None

    @property
    def is_settled(self) -> bool:
        """All of its text is there, at the width that it was given, with its formulas set."""
        is_fitted = self._wanted_width == self.lineWrapColumnOrWidth()
        return self._is_written and is_fitted and not any(self._writer.awaited())

    def show_text(self, text: str, *, finished: bool = True) -> None:
        content = self._content
        if (content.text, content.finished) == (text, finished):
            return
        is_small = self._is_written and len(text) - len(content.text) <= _SMALL_ADDITION
        content.take(text, finished=finished)
        self._is_written = False
        self._write(small=is_small)

    def fit(self, width: int) -> int:
        """Lay the text out at this width, and return its height."""
        self._wanted_width = width
        with self._pacer.working():
            self._lay_out()
            height = math.ceil(self.document().size().height())
            if self._writer.written and self._writer.written[-1].block.kind == "code":
                height += CODE_PADDING + 1
            for button, region in zip(self._copy_buttons, self._writer.regions, strict=True):
                top = self._backdrop.line_area(region.first_line).top() - CODE_HEADER
                button.move(width - button.width() - 5, round(top) + 4)
            for pager, top in zip(self._pagers, (0, PAGER_HEIGHT + height), strict=False):
                pager.setGeometry(0, top, width, PAGER_HEIGHT)
            self.resize(width, height + PAGER_HEIGHT * len(self._pagers))
        return self.height()

    def needed_width(self) -> int:
        """How much of the width that it was last given it uses."""
        if self._pagers or not self.is_settled:
            return max(self._wanted_width, NARROWEST_PAGER * bool(self._pagers))
        return math.ceil(self.document().idealWidth()) + 1

    def highlight(self, pattern: re.Pattern[str] | None, current: int | None = None) -> None:
        """Marks the matches in `read_words` of its text, or in a plain text."""
        self._hits.pattern, self._hits.current = pattern, current
        self._mark_hits()

    def hit_rect(self, index: int) -> QRect:
        """Where that match is. If it has yet to be written, a `Reshaped` will reveal it."""
        content = self._content
        if self._is_written and len(content.page_starts) > 1 and index not in self._hits.on_page:
            page = content.page_of(self._hits.offset_in(content.text, index))
            if page != content.page:
                content.turn_to(page)
                self._is_written = False
                self._pacer.put_off(self._resume)
        self._hit_to_reveal = None if self.is_settled else index
        if not self._is_written:
            return QRect(0, 0, 1, 1)
        cursor = self._hits.cursor(index)
        end = self.cursorRect(cursor)
        cursor.setPosition(cursor.selectionStart())
        return self.cursorRect(cursor).united(end).translated(self.viewport().pos())

    def createMimeDataFromSelection(self) -> QMimeData:
        selection, data = self.textCursor(), QMimeData()
        length = selection.selectionEnd() - selection.selectionStart()
        if self._pagers and length == self.document().characterCount() - 1:
            data.setText(self._content.text)  # Select All means every page.
        else:
            data.setText(selected_text(selection, self._writer.written))
        return data

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _SCROLLING_KEYS:
            event.ignore()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._backdrop.paint(painter, event.rect(), self.width())
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            if not self._backdrop.paint_pictures(painter, event.rect(), self.devicePixelRatioF()):
                self._pacer.put_off(self._repaint)

    def _repaint(self) -> None:
        self.viewport().update()

    def _write(self, *, small: bool = False) -> None:
        content, writer = self._content, self._writer
        has_time = partial(self._pacer.has_time, small=small)
        with self._pacer.working():
            while not self._is_written and not content.is_current and has_time():
                content.step()
            if has_time():
                selection = self.textCursor()
                before = selection.anchor(), selection.position(), selection.selectedText()
                if not self._is_written and content.is_current:
                    blocks, finished = content.blocks, content.finished
                    writer.show(blocks, content.unchanged, has_time, finished=finished)
                    content.unchanged = len(writer.written)
                    self._is_written = len(writer.written) == len(blocks)
                    self._match_copy_buttons()
                    self._match_pagers()
                else:
                    writer.show_formulas(has_time)
                self._restore_selection(*before)
                self._mark_hits()
                self.document().size()  # Qt would put the layout off, and it would go uncounted.
        if self._ask_for_formulas() or not self._is_written:
            self._pacer.put_off(self._resume)

    def _ask_for_formulas(self) -> bool:
        """Returns whether any has been set, and is yet to be shown."""
        awaited = list(self._writer.awaited())
        unset = [formula for formula in awaited if formula not in self._typesetter]
        if unset:
            self._typesetter.ask(unset[0])
        return len(unset) < len(awaited)

    def _on_formula_set(self) -> None:
        if self._ask_for_formulas():
            self._pacer.put_off(self._resume)

    def _lay_out(self) -> None:
        if self._wanted_width == self.lineWrapColumnOrWidth():
            return
        # A bubble is fitted twice over, and would never get to the second time.
        has_begun = self._fitted_in_turn == self._pacer.turn
        if not (has_begun or self._pacer.has_time(small=self._content.weight < _SMALL_WEIGHT)):
            self._pacer.put_off(self._refit)
            return
        self._fitted_in_turn = self._pacer.turn
        self.document().setLayoutEnabled(False)
        self._writer.set_width(self._wanted_width)
        self.setLineWrapColumnOrWidth(self._wanted_width)
        self.document().setLayoutEnabled(True)

    def _resume(self) -> None:
        self._write()
        self._tell_ancestors()

    def _refit(self) -> None:
        self._fitted_in_turn = self._pacer.turn
        self._tell_ancestors()
        self.fit(self._wanted_width)

    def _tell_ancestors(self, reveal: QRect | None = None) -> None:
        if self._hit_to_reveal is not None and self._is_written:
            reveal = self.hit_rect(self._hit_to_reveal)
        ancestor = self.parentWidget()
        while ancestor is not None:
            QCoreApplication.sendEvent(ancestor, Reshaped(self, reveal))
            ancestor = ancestor.parentWidget()

    def _mark_hits(self) -> None:
        self._hits.mark(self._content.text_before_page if self._hits.pattern else "")

    def _restore_selection(self, anchor: int, position: int, selected: str) -> None:
        cursor, end = QTextCursor(self.document()), self.document().characterCount() - 1
        cursor.setPosition(min(anchor, end))
        cursor.setPosition(min(position, end), QTextCursor.MoveMode.KeepAnchor)
        if cursor.selectedText() != selected:
            # The selection moved: markup before it was closed, and its `*` left the text.
            found = self.document().find(selected, cursor.block().position())
            cursor = cursor if found.isNull() else found
        current = self.textCursor()
        if (cursor.anchor(), cursor.position()) != (current.anchor(), current.position()):
            self.setTextCursor(cursor)

    def _match_copy_buttons(self) -> None:
        while len(self._copy_buttons) > len(self._writer.regions):
            self._copy_buttons.pop().deleteLater()
        for index in range(len(self._copy_buttons), len(self._writer.regions)):
            button = CopyButton("Copy code", partial(self._code, index))
            button.setParent(self.viewport())
            button.adjustSize()
            button.show()
            self._copy_buttons.append(button)

    def _match_pagers(self) -> None:
        """One above a text that is past a limit, and one at each end of a text in pages."""
        content = self._content
        count = 2 if len(content.page_starts) > 1 else int(content.is_past_limit)
        if count != len(self._pagers):
            self.setViewportMargins(0, PAGER_HEIGHT * (count > 0), 0, PAGER_HEIGHT * (count > 1))
        while len(self._pagers) > count:
            discard(self._pagers.pop())
        while len(self._pagers) < count:
            self._pagers.append(pager := Pager(self))
            pager.turned.connect(self._turn_to)
            pager.show()
        for pager in self._pagers:
            pager.show_page(
                content.page, len(content.page_starts), past_limit=content.is_past_limit
            )

    def _turn_to(self, page: int) -> None:
        self.setTextCursor(QTextCursor(self.document()))
        self._content.turn_to(page)
        self._is_written, self._hit_to_reveal = False, None
        self._write()
        self._tell_ancestors(self._pagers[0].geometry())

    def _code(self, index: int) -> str:
        return "\n".join(self._writer.regions[index].lines)


def _open_link(address: QUrl) -> None:
    if is_safe_link(address.toString()):
        QDesktopServices.openUrl(address)
