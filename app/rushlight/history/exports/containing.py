"""Markdown from a user or a model, made safe to put among other Markdown.

What comes out renders as it would alone, reaches nothing after it, and holds no HTML. Blocks are
found by a parser. Within a paragraph, renderers disagree on where some code spans begin, so there
only the spans that all would agree on are trusted.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

_OFF = ["inline", "reference", "html_block"]
_PLAIN = MarkdownIt("commonmark").disable(_OFF)
_WITH_TABLES = MarkdownIt("commonmark").enable("table").disable(_OFF)
_PROBE = "\n\n# end"
# The title and the speakers have the two levels above.
_TOP_LEVEL = 3

_ENTITY = r"&(?=#?\w{1,32};)"
# Not `a<b$` in a formula, nor `<https://…>`.
_TAG = r"<(?=[!?/]|(?!mailto:)[A-Za-z][A-Za-z0-9-]*(?:[\s/>]|:(?!//)|$))"
_HTML = re.compile(f"{_TAG}|{_ENTITY}")
_HARM = re.compile(f"{_TAG}|```|~~~")
_OUTSIDE_CODE = re.compile(rf"\\?(?:{_TAG}|{_ENTITY})|\\.|`")
_SPAN = re.compile(r"\\.|(`{1,16})(?!`)(.{0,2000}?[^`\n])\1(?!`)|`+")
_UNCLEAR_LINK = re.compile(r"""\]\((?![^\s()<>"'\\]*\))""")
_ADDRESS = re.compile(r"://|www\.|<")
_DELIMITER_ROW = re.compile(r"^[ \t>|:]*-[-|: \t]*$", re.MULTILINE)
_DEFINITION = re.compile(r"\[(?:[^\[\]\\]|\\.)*\]:", re.DOTALL)
_MARK = re.compile(rf"[\\`*\[\]~$<]|(?<![^\W_])_|_(?![^\W_])|#$|{_ENTITY}")
_REFERENCES = {"<": "&lt;", "&": "&amp;"}


def literal(text: str) -> str:
    """One line that renders as exactly these words."""
    line = " ".join(text.split())
    return _MARK.sub(lambda mark: _REFERENCES.get(mark[0], "\\" + mark[0]), line)


def fenced(text: str, language: str = "") -> str:
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def contained(text: str) -> str:
    """Text whose structure is in doubt goes whole into a fence."""
    lines = re.split("\r\n?|\n", text.replace("\0", "\ufffd").rstrip("\r\n"))
    tokens = _blocks(lines)
    if not _is_read_alike(lines, tokens):
        return fenced(text)
    if tokens[-1].type == "fence":
        lines.append(tokens[-1].markup)
        tokens = _blocks(lines)
    if lowered := _with_lower_headings(lines, tokens[:-3]):
        lines, tokens = lowered, _blocks(lowered)
        if not _is_read_alike(lines, tokens) or _with_lower_headings(lines, tokens[:-3]):
            return fenced(text)
    for token in tokens[:-3]:
        if token.type == "inline" and token.map:
            start, end = token.map
            source = "\n".join(lines[start:end])
            if _DEFINITION.match(token.content):  # It would vanish, and make links elsewhere.
                source = source.replace("[", "\\[", 1)
            lines[start:end] = _without_html(source).split("\n")
    return "\n".join(lines)


def _blocks(lines: Sequence[str], parser: MarkdownIt = _PLAIN) -> list[Token]:
    return parser.parse("\n".join(lines) + _PROBE)


def _is_read_alike(lines: Sequence[str], tokens: Sequence[Token]) -> bool:
    """Whether every renderer finds its code where this parser does."""
    if any(each.level >= _PLAIN.options["maxNesting"] - 1 for each in tokens):
        return False
    text = "\n".join(lines)
    if not _HARM.search(text):
        return True
    for before, token in pairwise(tokens):
        start = token.map[0] if token.map else 0
        if token.type == "code_block" and start and lines[start - 1].strip(" \t>"):
            return False  # To some it is more of a quoted paragraph.
        if before.type == "list_item_open" and token.type == "list_item_close":
            return False  # To some, an indented line after a blank one is still in the empty item.
    return "|" not in text or _code_lines(tokens) == _code_lines(_blocks(lines, _WITH_TABLES))


def _code_lines(tokens: Sequence[Token]) -> list[list[int] | None]:
    return [token.map for token in tokens if token.type in ("fence", "code_block")]


def _with_lower_headings(lines: Sequence[str], tokens: Sequence[Token]) -> list[str] | None:
    """So that none can be taken for the start of a message. None if they are low enough."""
    headings = [(each, words) for each, words in pairwise(tokens) if each.type == "heading_open"]
    shift = _TOP_LEVEL - min((int(each.tag[1]) for each, _ in headings), default=_TOP_LEVEL)
    if shift <= 0:
        return None
    lowered = list(lines)
    for heading, words in headings:
        start, end = heading.map or (0, 0)
        marks = "#" * min(6, int(heading.tag[1]) + shift)
        if heading.markup[0] == "#":
            lowered[start] = lines[start].replace(heading.markup, marks, 1)
            continue
        margin = lines[end - 1].rstrip().rstrip("=-")
        if end - start == 2:
            before, _, after = lines[start].rpartition(words.content)
            lowered[start:end] = f"{before}{marks} {words.content}{after}", margin.rstrip()
        else:
            lowered[end - 1] = f"{margin}***"
    return lowered


def _without_html(paragraph: str) -> str:
    if not _HTML.search(paragraph):
        return paragraph
    stretches = list(_stretches(paragraph))
    in_table = _DELIMITER_ROW.search(paragraph)
    if any(
        _UNCLEAR_LINK.search(words)
        or (span and _ADDRESS.search(words.rpartition(" ")[2]))
        or (in_table and "|" in span.replace("\\|", ""))
        for words, span in stretches
    ):
        stretches = [(paragraph, "")]
    return "".join(_OUTSIDE_CODE.sub(_escaped, words) + span for words, span in stretches)


def _stretches(paragraph: str) -> Iterator[tuple[str, str]]:
    """Each code span, with the words before it."""
    start = 0
    for found in _SPAN.finditer(paragraph):
        if found[1]:
            yield paragraph[start : found.start()], found[0]
            start = found.end()
    yield paragraph[start:], ""


def _escaped(found: re.Match[str]) -> str:
    return "\\`" if found[0] == "`" else _REFERENCES.get(found[0][-1], found[0])
