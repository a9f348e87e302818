"""Markdown as a flat list of blocks: one for each paragraph, line of code or row of a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from markdown_it.token import Token

from rushlight.ui.markdown.dialect import ReplyMarkdown
from rushlight.ui.markdown.formulas.delimiters import Formula, match_formula

Kind = Literal["text", "heading", "code", "formula", "rule", "row"]

_ADDRESS = re.compile(
    r"https?://(?:[\w\-~:/?#@!$&*+,;=%.]|\([\w\-.%]*\))*(?:[\w/=#\-]|\(\w*\))", re.A
)
_BULLETS = "•◦▪"
_TASK = re.compile(r"\[([ xX])\](?: +|$)")
_LINE_BREAK_TAG = re.compile(r" ?<br ?/?> ?", re.IGNORECASE)
TO_DO, DONE = "☐", "☑"


class Span(NamedTuple):
    text: str
    styles: frozenset[str] = frozenset()
    """Any of `strong`, `em`, `s` and `code`. A `formula` is its source, and a `box` a task's."""
    link: str = ""


class TableCell(NamedTuple):
    spans: tuple[Span, ...]
    align: str

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass(frozen=True, slots=True)
class Block:
    kind: Kind
    spans: tuple[Span, ...] = ()
    containers: str = ""
    """What it lies in, from the outside: `>` for a quote and `-` for a list item."""
    marker: str = ""
    """The bullet, number or box, on the first block of a list item."""
    opens: bool = True
    """False for the later lines of a code block and the later rows of a table."""
    level: int = 0
    language: str = ""
    cells: tuple[TableCell, ...] = ()

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


class ParsePoint(NamedTuple):
    line: int
    block: int


@dataclass
class Parsed:
    blocks: list[Block] = field(default_factory=list)
    fresh_starts: list[ParsePoint] = field(default_factory=list)
    """Where parsing could begin anew and give the same blocks from there on."""
    run: ParsePoint | None = None
    """Where the blocks that end the list begin to stand for one line each, with no bearing on
    their neighbours: the later lines of a fence, or the later rows of a table."""
    last_words: int | None = None
    """The line on which the last block begins, unless that is code."""


def parse(source: str) -> Parsed:
    return _Flattener().flatten(_dialect().parse(source))


def plain_blocks(text: str) -> list[Block]:
    """Text that is not Markdown, a block to a line."""
    return [Block("text", (Span(line),), opens=False) for line in re.split(r"\r\n?|\n", text)]


@cache
def _dialect() -> ReplyMarkdown:
    return ReplyMarkdown()


class _Flattener:
    def __init__(self) -> None:
        self._parsed = Parsed()
        self._containers = ""
        self._marker = ""

    def flatten(self, tokens: Sequence[Token]) -> Parsed:
        parsed = self._parsed
        cells: list[TableCell] = []
        rows = line = 0
        for index, token in enumerate(tokens):
            line = token.map[0] if token.map else line
            if token.map and token.level == (token.type == "list_item_open"):
                parsed.fresh_starts.append(ParsePoint(line, len(parsed.blocks)))
            if token.type in ("inline", "formula", "fence", "code_block"):
                parsed.last_words = line if token.type in ("inline", "formula") else None
            match token.type:
                case "blockquote_open" | "list_item_open":
                    self._enter(token)
                case "blockquote_close" | "list_item_close":
                    self._show_waiting_marker()
                    self._containers = self._containers[:-1]
                case "paragraph_open":
                    self._add_paragraph(self._with_task_box(_spans(tokens[index + 1])))
                case "heading_open":
                    self._add("heading", _spans(tokens[index + 1]), level=int(token.tag[1]))
                case "formula":
                    self._add_formula(token.content)
                case "hr":
                    self._add("rule")
                case "fence" | "code_block":
                    self._add_code(token, line)
                case "table_open":
                    self._show_waiting_marker()
                    rows = 0
                case "th_open" | "td_open":
                    align = str(token.attrs.get("style", "")).removeprefix("text-align:")
                    cells.append(TableCell(_with_line_breaks(_spans(tokens[index + 1])), align))
                case "tr_close":
                    self._add_row(tuple(cells), rows, line)
                    cells, rows = [], rows + 1
        return parsed

    def _enter(self, token: Token) -> None:
        if token.type == "blockquote_open":
            self._containers += ">"
            return
        self._show_waiting_marker()
        bullet = _BULLETS[self._containers.count("-") % len(_BULLETS)]
        # An item keeps the number that was written, even out of sequence.
        self._marker = token.info + token.markup if token.info else bullet
        self._containers += "-"

    def _show_waiting_marker(self) -> None:
        if self._marker:
            self._add("text")

    def _add(self, kind: Kind, spans: tuple[Span, ...] = (), level: int = 0) -> None:
        self._parsed.blocks.append(Block(kind, spans, self._containers, self._marker, level=level))
        self._parsed.run, self._marker = None, ""

    def _with_task_box(self, spans: tuple[Span, ...]) -> tuple[Span, ...]:
        begins_plainly = self._marker and spans and spans[0] == Span(spans[0].text)
        task = _TASK.match(spans[0].text) if begins_plainly else None
        if task is None:
            return spans
        box, rest = TO_DO if task[1] == " " else DONE, spans[0].text[task.end() :]
        if self._marker not in _BULLETS:
            return Span(box, frozenset(["box"])), Span(f" {rest}"), *spans[1:]
        self._marker = box
        return Span(rest), *spans[1:]

    def _add_paragraph(self, spans: tuple[Span, ...]) -> None:
        """A displayed formula with a line to itself becomes a block of its own."""
        new_line, start = Span("\n"), 0
        padded = new_line, *spans, new_line
        for index, span in enumerate(spans):
            is_alone = padded[index] == new_line == padded[index + 2]
            if is_alone and "formula" in span.styles and Formula.of(span.text).displayed:
                if start < index - 1:
                    self._add("text", spans[start : index - 1])
                self._add("formula", (span,))
                start = index + 2
        if start < len(spans) or not start:
            self._add("text", spans[start:])

    def _add_formula(self, lines: str) -> None:
        lines = lines.strip()
        source = match_formula(lines, 0, len(lines))
        if not source:
            self._add("text", (Span(lines, frozenset(["code"])),))
            return
        self._add("formula", (Span(source, frozenset(["formula"])),))
        if rest := lines[len(source) :].strip():
            self._add("text", _spans(_dialect().parseInline(rest)[0]))

    def _add_code(self, token: Token, line: int) -> None:
        self._show_waiting_marker()
        blocks, language = self._parsed.blocks, token.info.strip()
        self._parsed.run = ParsePoint(line + 2, len(blocks) + 1) if token.type == "fence" else None
        blocks.extend(
            Block("code", (Span(text),), self._containers, opens=not number, language=language)
            for number, text in enumerate(token.content.removesuffix("\n").split("\n"))
        )

    def _add_row(self, cells: tuple[TableCell, ...], number: int, line: int) -> None:
        blocks = self._parsed.blocks
        if number <= 1:
            self._parsed.run = ParsePoint(line, len(blocks)) if number else None
        blocks.append(Block("row", (), self._containers, opens=not number, cells=cells))


def _spans(inline: Token) -> tuple[Span, ...]:
    spans: list[Span] = []
    styles: list[str] = []
    link = ""
    for token in inline.children or ():
        match token.type:
            case "strong_open" | "em_open" | "s_open":
                styles.append(token.tag)
            case "strong_close" | "em_close" | "s_close":
                styles.pop()
            case "link_open":
                link = str(token.attrs["href"])
            case "link_close":
                link = ""
            case "softbreak" | "hardbreak":
                spans.append(Span("\n"))
            case "code_inline":
                spans.append(Span(token.content, frozenset([*styles, "code"]), link))
            case "formula":
                spans.append(Span(token.content, frozenset([*styles, "formula"]), link))
            case "image":  # Never fetched: it is a link to the picture.
                address = str(token.attrs["src"])
                spans.append(Span(token.content or address or "![]()", frozenset(styles), address))
            case _ if token.content:
                spans += _with_bare_links(Span(token.content, frozenset(styles), link))
    return tuple(span for span in spans if span.text)


def _with_line_breaks(spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """A cell has no other way to hold two lines. Elsewhere the tag is text, like all HTML."""
    return tuple(
        span
        if span.styles & {"code", "formula"}
        else span._replace(text=_LINE_BREAK_TAG.sub("\n", span.text))
        for span in spans
    )


def _with_bare_links(span: Span) -> Iterator[Span]:
    done = 0
    for address in () if span.link else _ADDRESS.finditer(span.text):
        yield Span(span.text[done : address.start()], span.styles)
        yield Span(address.group(), span.styles, address.group())
        done = address.end()
    yield Span(span.text[done:], span.styles, span.link)
