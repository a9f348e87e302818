"""Writing one of the document's own blocks: a paragraph, a line of code or a table's cell."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QFontMetricsF,
    QImage,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
)

from rushlight.ui.markdown.blocks import DONE, TO_DO, Block, Span
from rushlight.ui.markdown.formats import Formats
from rushlight.ui.markdown.formulas.delimiters import Formula
from rushlight.ui.markdown.formulas.outline import Outline
from rushlight.ui.markdown.formulas.typesetter import Typesetter
from rushlight.ui.markdown.pictures import FormulaPicture, Gap, Picture, TaskBox

# Qt starts a new block at most of these, and a Markdown block must stay one block.
_WITHIN_ONE_BLOCK = str.maketrans(
    dict.fromkeys("\n\r\u2029", "\u2028") | dict.fromkeys("\ufdd0\ufdd1\ufffc", "\ufffd")
)
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc]")
_WORD = re.compile(r"[\u2e80-\u9fff\uff00-\uffef]|[^\s\u2e80-\u9fff\uff00-\uffef]+")
_BLANK = "blank"
# The mathematical font has smaller letters than an interface font of the same size.
_FORMULA_SCALE = 1.15
_SMALLEST_SHRINK = 0.55
_MOST_MEASURED = 300


def units(text: str) -> int:
    """Its length as Qt counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


class Run(NamedTuple):
    text: str
    start: int
    length: int
    """In the document, where each piece of a picture is one character."""
    picture: Picture | None = None

    @property
    def first_piece(self) -> int:
        return self.start + (self.length - len(self.picture.widths)) // 2 if self.picture else 0


@dataclass(eq=False)
class Line:
    number: int
    block: Block
    spans: tuple[Span, ...]
    room: float
    """The width that it has."""
    runs: list[Run] = field(default_factory=list)
    """Two for the marker if there is one, and then one for each span."""
    outlines: dict[Formula, Outline | None] = field(default_factory=dict)
    awaited: list[Formula] = field(default_factory=list)
    widest_picture: float = 0
    """Before any shrinking."""

    def position(self, offset: int, *, is_end: bool = False) -> int:
        """Where a place in its words is. A picture is taken whole."""
        for run in self.runs[len(self.runs) - len(self.spans) :]:
            if offset < len(run.text) + is_end:
                within = run.length * is_end if run.picture else units(run.text[:offset])
                return run.start + within
            offset -= len(run.text)
        return self.runs[-1].start + self.runs[-1].length if self.runs else 0

    def text_between(self, start: int, end: int) -> str:
        return "".join(
            run.text if run.picture else _cut(run.text, max(0, start - run.start), end - run.start)
            for run in self.runs
            if run.start < end and start < run.start + run.length
        )


def _cut(text: str, start: int, end: int) -> str:
    encoded = text.encode("utf-16-le", "surrogatepass")
    return encoded[2 * start : 2 * end].decode("utf-16-le", "surrogatepass")


class LineWriter:
    def __init__(self, document: QTextDocument, formats: Formats, typesetter: Typesetter) -> None:
        self._document, self._formats, self._typesetter = document, formats, typesetter
        blank = QImage(1, 1, QImage.Format.Format_ARGB32_Premultiplied)
        blank.fill(Qt.GlobalColor.transparent)
        document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(_BLANK), blank)

    def write(self, cursor: QTextCursor, line: Line) -> None:
        line.runs, line.awaited, line.widest_picture = [], [], 0
        spans, start = line.spans, 0
        if marker := line.block.marker:
            styles = frozenset(["box"] if marker in (TO_DO, DONE) else [])
            spans = Span(marker, styles), Span("\t"), *spans
        # Among right-to-left words, the pieces of a formula would be put in reverse.
        is_mixed = len(spans) > 1 and any(_RIGHT_TO_LEFT.search(span.text) for span in spans)
        mark = "\N{LEFT-TO-RIGHT MARK}" if is_mixed else ""
        for span in spans:
            picture = self._fitted_picture(line, span)
            if picture is None:
                text = span.text.translate(_WITHIN_ONE_BLOCK)
                cursor.insertText(text, self._formats.span(line.block, span))
            else:
                cursor.insertText(mark, QTextCharFormat())
                for width in picture.widths:
                    cursor.insertImage(self._blank(width, picture))
                cursor.insertText(mark, QTextCharFormat())
            length = len(picture.widths) + 2 * len(mark) if picture else units(span.text)
            line.runs.append(Run(span.text, start, length, picture))
            start += length

    def rewrite(self, line: Line) -> None:
        cursor = QTextCursor(self._document.findBlockByNumber(line.number))
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        self.write(cursor, line)

    def measure(self, line: Line) -> tuple[float, float]:
        """The width of its longest word, and that of its longest line if nothing wraps."""
        word = longest_word = whole = longest_line = 0.0
        for width, is_space, ends_line in self._pieces(line):
            word, whole = 0 if is_space else word + width, 0 if ends_line else whole + width
            longest_word, longest_line = max(longest_word, word), max(longest_line, whole)
        return math.ceil(longest_word) + 1, math.ceil(longest_line) + 1

    def _pieces(self, line: Line) -> Iterator[tuple[float, bool, bool]]:
        left = _MOST_MEASURED
        for span in line.spans:
            if picture := self._picture(line, span, 1):
                for index, width in enumerate(picture.widths):
                    if index:
                        yield 0, True, False
                    yield width, False, False
            elif left > 0:
                style = self._formats.span(line.block, span).font()
                metrics = QFontMetricsF(style.resolve(self._document.defaultFont()))
                text, left, done = span.text[:left], left - len(span.text), 0
                for word in _WORD.finditer(text + "\0"):
                    gap, done = text[done : word.start()], word.end()
                    if gap or word.group() >= "\u2e80":
                        yield metrics.horizontalAdvance(gap), True, "\n" in gap
                    yield metrics.horizontalAdvance(word.group().rstrip("\0")), False, False

    def _fitted_picture(self, line: Line, span: Span) -> Picture | None:
        """A formula that is too wide shrinks. Before it becomes illegible, its source is shown."""
        picture = self._picture(line, span, 1)
        if isinstance(picture, Gap):
            line.awaited.append(Formula.of(span.text))
        if not isinstance(picture, FormulaPicture):
            return picture
        widest = max(picture.widths)
        line.widest_picture = max(line.widest_picture, widest)
        if widest <= line.room:
            return picture
        shrink = (line.room - 2) / widest
        if shrink < _SMALLEST_SHRINK:
            return None
        return self._picture(line, span, shrink)

    def _picture(self, line: Line, span: Span, shrink: float) -> Picture | None:
        em = self._formats.text_size(line.block)
        if "box" in span.styles:
            return TaskBox(em, self._formats.colors, done=span.text == DONE)
        if "formula" not in span.styles:
            return None
        formula = Formula.of(span.text)
        if formula not in line.outlines:
            if formula not in self._typesetter:
                return Gap((round(em * min(4, 0.4 + len(formula.tex) / 4)),))
            line.outlines[formula] = self._typesetter[formula]
        if (outline := line.outlines[formula]) is None:
            return None
        color = self._formats.color(line.block, span)
        return FormulaPicture(outline, em * _FORMULA_SCALE * shrink, color)

    def _blank(self, width: int, picture: Picture) -> QTextImageFormat:
        # Qt lowers an image by the descent of its font, so the font is sized to lower it enough.
        font = self._document.defaultFont()
        font.setPixelSize(100)
        font.setPixelSize(max(1, round(100 * picture.descent / QFontMetricsF(font).descent())))
        result = QTextImageFormat()
        result.setName(_BLANK)
        result.setProperty(QTextCharFormat.Property.FontPixelSize, font.pixelSize())
        result.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignBaseline)
        result.setWidth(width)
        result.setHeight(picture.ascent + picture.descent)
        return result
