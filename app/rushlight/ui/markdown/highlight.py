"""Colours for code, laid over the text a few milliseconds at a time."""

import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType
from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QColor, QTextBlock, QTextCharFormat, QTextDocument, QTextLayout

from rushlight.ui.controls.theme import Colors
from rushlight.ui.markdown.pacer import shared_pacer

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_SLICE_SECONDS = 0.003
_MOST_SECONDS_A_LINE = 0.02
_MOST_LINES_RELEXED = 12
_LONGEST_COLORED_LINE = 2000
_MEANINGS = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "number"),
    (Keyword.Constant, "number"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Builtin, "name"),
    (Name.Decorator, "name"),
    (Name.Tag, "name"),
    (Name.Attribute, "number"),
    (Generic.Inserted, "success"),
    (Generic.Deleted, "danger"),
)


class CodeRegion:
    """One code block of a document."""

    def __init__(self, index: int, first_line: int, language: str, indent: float) -> None:
        self.index = index
        """Its place among the Markdown blocks."""
        self.first_line = first_line
        """Its place among the document's own blocks."""
        self.language, self.indent = language, indent
        self.lines: list[str] = []
        self.relex_from = 0
        self.is_exact = False


class Highlighter(QObject):
    """Growing code is lexed from a recent line, which is a guess. Finished code is lexed whole."""

    def __init__(self, document: QTextDocument, colors: Colors) -> None:
        super().__init__(document)
        self._document, self._colors = document, colors
        self._jobs: dict[CodeRegion, Iterator[QTextBlock]] = {}
        self._timer = QTimer(self, interval=1)
        self._timer.timeout.connect(self._work)

    def forget(self, region: CodeRegion) -> None:
        self._jobs.pop(region, None)

    def color(self, region: CodeRegion, *, finished: bool) -> None:
        region.is_exact = finished
        self._jobs[region] = self._color_lines(region, 0 if finished else region.relex_from)
        if finished:
            self._timer.start()
        else:
            self._work()  # At once, or the line being written would flicker.

    def _work(self) -> None:
        if shared_pacer().is_paused:  # Making a lexer would hold up the window's first frame.
            self._timer.stop()
            shared_pacer().put_off(self._work)
            return
        deadline = time.perf_counter() + _SLICE_SECONDS
        for region, job in list(self._jobs.items()):
            colored = []
            for line in job:
                colored.append(line)
                if time.perf_counter() > deadline:
                    break
            else:
                del self._jobs[region]
            if colored:
                start, end = colored[0].position(), colored[-1].position() + colored[-1].length()
                self._document.markContentsDirty(start, end - start)
            if time.perf_counter() > deadline:
                break
        if self._jobs:
            self._timer.start()
        else:
            self._timer.stop()

    def _color_lines(self, region: CodeRegion, start: int) -> Iterator[QTextBlock]:
        lexer = _lexer(region.language.partition(" ")[0].lower())
        if lexer is None:
            return
        line = self._document.findBlockByNumber(region.first_line + start)
        for number, (ranges, ends_plainly) in enumerate(
            _lex(lexer, region.lines[start:], self._colors), start + 1
        ):
            line.layout().setFormats(ranges)
            overdue = number - region.relex_from > _MOST_LINES_RELEXED
            if number < len(region.lines) and (ends_plainly or overdue):
                region.relex_from = number
            yield line
            line = line.next()


def _lex(
    lexer: "Lexer", lines: Sequence[str], colors: Colors
) -> Iterator[tuple[list[QTextLayout.FormatRange], bool]]:
    """Each line's colours, and whether it ends outside any string or comment."""
    source = "".join(f"{line if len(line) < _LONGEST_COLORED_LINE else ''}\n" for line in lines)
    ranges: list[QTextLayout.FormatRange] = []
    column, began, overruns = 0, time.thread_time(), 0
    for _, kind, text in lexer.get_tokens_unprocessed(source):
        # Odd code can make a lexer read all the rest for each word. One overrun is let pass,
        # since a lexer may load another.
        if time.thread_time() - began > _MOST_SECONDS_A_LINE:
            if overruns:
                return
            began, overruns = time.thread_time(), 1
        for number, piece in enumerate(text.split("\n")):
            if number:
                yield ranges, not _is_a(kind, String) and not _is_a(kind, Comment.Multiline)
                ranges, column, began, overruns = [], 0, time.thread_time(), 0
            length = len(piece.encode("utf-16-le", "surrogatepass")) // 2
            if meaning := _meaning(kind):
                colored = QTextLayout.FormatRange()
                colored.start, colored.length = column, length
                colored.format = _format(getattr(colors, meaning))
                ranges.append(colored)
            column += length


@cache
def _meaning(kind: _TokenType) -> str | None:
    return next((meaning for family, meaning in _MEANINGS if _is_a(kind, family)), None)


def _is_a(kind: _TokenType, family: _TokenType) -> bool:
    return kind[: len(family)] == family


@cache
def _format(color: str) -> QTextCharFormat:
    result = QTextCharFormat()
    result.setForeground(QColor(color))
    return result


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    # Imported late, so that a window with no code in it starts sooner.
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    # Asking for an unknown name would search every installed package for a plug-in.
    known = any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False))
    return get_lexer_by_name(language) if known else None
