"""CommonMark with tables, changed wherever the standard would lose a character of a reply.

Backslashes, entities, HTML and link definitions are text. So are the stars in `2*3*4`, and the
cells of a row that has more of them than its header. Formulas are kept whole.
"""

import re
from collections.abc import Callable
from itertools import chain, pairwise, repeat

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from rushlight.ui.markdown.formulas.delimiters import match_formula
from rushlight.ui.markdown.limits import MOST_CELLS, MOST_COLUMNS, TooIntricate

_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_LITERAL = re.compile(
    r"""\\[!-/:-@\[-_{-~]
    | (?<=[A-Za-z0-9)\]])\*+(?=[A-Za-z0-9(]) | (?<=\w)\*(?=-\w)
    | __[a-z]\w*__""",
    re.VERBOSE,
)
_DISPLAY_OPENING = re.compile(r"\$\$(?=\s|\\|$)|\\\[|\\begin\{[a-z]+\*?\}")
_CELL_MARK = re.compile(r"`[^`]*`|\\.|[$|]")
# The parser would search the rest of the paragraph again from every opening bracket.
_LINK_LABEL = re.compile(r"!?\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]\(")
EAST_ASIAN = re.compile(
    r"[\u1100-\u11ff\u2e80-\u2fff\u3001-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f"
    r"\uff00-\uffef\U00020000-\U0003ffff]"
)
_DEEPEST_LEVEL = 24


def is_safe_link(address: str) -> bool:
    return _SAFE_LINK.match(address) is not None


class ReplyMarkdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("js-default", {"html": False})
        self.disable(["escape", "entity", "reference"])
        self.inline.ruler.after("text", "formula", _inline_formula)
        self.inline.ruler.after("formula", "literal", _literal)
        self.inline.ruler.at("emphasis", _emphasis)
        self.inline.ruler.at("link", _link)
        self.inline.ruler.disable(["image", "strikethrough"])
        interrupts = ["paragraph", "blockquote"]
        self.block.ruler.at("table", _table, {"alt": ["paragraph"]})
        self.block.ruler.before("table", "too_deep", _too_deep)
        self.block.ruler.after("fence", "formula", _display_formula, {"alt": interrupts})

    def validateLink(self, url: str) -> bool:
        return is_safe_link(url)


def _inline_formula(state: StateInline, silent: bool) -> bool:
    source = match_formula(state.src, state.pos, state.posMax)
    if source and not silent:
        state.push("formula", "", 0).content = source
    state.pos += len(source)
    return bool(source)


def _literal(state: StateInline, silent: bool) -> bool:
    found = _LITERAL.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        # A model that writes formulas escapes its prices.
        is_price = found.group() == "\\$" and state.src[found.end() : found.end() + 1].isdigit()
        state.push("text", "", 0).content = "$" if is_price else found.group()
    state.pos = found.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space outside a mark that has punctuation inside. CJK has no spaces."""
    start, known = state.pos, len(state.delimiters)
    kinds = rules_inline.emphasis, rules_inline.strikethrough
    if not any(kind.tokenize(state, silent) for kind in kinds):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    if state.src[start] != "_" and EAST_ASIAN.search(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open |= not after.isspace()
            delimiter.close |= not before.isspace()
    return True


def _link(state: StateInline, silent: bool) -> bool:
    if not _LINK_LABEL.match(state.src, state.pos, state.posMax):
        return False
    return rules_inline.link(state, silent) or rules_inline.image(state, silent)


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _display_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A formula over several lines, where `- b` is no list and `=` makes no heading."""
    first = _line(state, start)
    opening = _DISPLAY_OPENING.match(first)
    if opening is None:
        return False
    closing = opening.group().replace("[", "]").replace("begin", "end")
    if closing in first[opening.end() :]:
        return False
    if silent:
        return True
    stop = start + 1
    # TeX allows no blank line in a formula, so one ends a formula that is never closed.
    while stop < end and not state.isEmpty(stop) and state.sCount[stop] >= state.blkIndent:
        stop += 1
        if closing in _line(state, stop - 1):
            break
    token = state.push("formula", "", 0)
    token.content = state.getLines(start, stop, state.blkIndent, False)
    token.map = [start, stop]
    state.line = stop
    return True


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser drops whatever is nested past its limit, so stop nesting before that."""
    return state.level > _DEEPEST_LEVEL and rules_block.paragraph(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    first_token = len(state.tokens)
    is_table = rules_block.table(state, start, end, True)
    if silent or not is_table:
        return is_table
    # The parser fills short rows with empty cells, so a few characters can make very many.
    columns, room = (
        _line(state, start + 1).strip("| \t").count("|") + 1,
        state.env.get("room", MOST_CELLS),
    )
    if columns > MOST_COLUMNS:
        raise TooIntricate
    rules_block.table(state, start, min(end, start + 2 + room // columns), False)
    state.env["room"] = room - columns * (state.line - start - 1)
    if state.env["room"] < 0:
        raise TooIntricate
    cells = []
    for token in state.tokens[first_token:]:
        if token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and cells[0].map:
            texts = _split_row(_line(state, cells[0].map[0]), len(cells))
            for cell, text in zip(cells, chain(texts, repeat("")), strict=False):
                cell.content = text.strip()
            cells = []
    return True


def _split_row(line: str, columns: int) -> list[str]:
    """A `|` in code or a formula does not end a cell. Extra cells join the last one."""
    line = line.strip().removeprefix("|")
    line = line if line.endswith("\\|") else line.removesuffix("|")
    bars = _bars(line, keeps_whole=bool)
    if len(bars) < columns - 1:  # What looked like a formula was two cells, each with a `$`.
        bars = _bars(line, keeps_whole=lambda piece: any(map(str.isalpha, piece)))
    edges = [-1, *bars[: columns - 1], len(line)]
    return [line[left + 1 : right] for left, right in pairwise(edges)]


def _bars(line: str, keeps_whole: Callable[[str], bool]) -> list[int]:
    bars, start = [], 0
    while found := _CELL_MARK.search(line, start):
        piece = match_formula(line, found.start(), len(line)) or found.group()
        if piece == "|":
            bars.append(found.start())
        start = found.start() + (len(piece) if piece == "\\|" or keeps_whole(piece) else 1)
    return bars
