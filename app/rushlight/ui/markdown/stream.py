"""Parsing a growing text at a cost that does not grow with it."""

import re

from rushlight.ui.markdown.blocks import Block, Parsed, parse, plain_blocks
from rushlight.ui.markdown.formulas.delimiters import open_formula_start
from rushlight.ui.markdown.limits import check_open_block

# A last line such as `--` or two backticks may yet turn out to be a list, a fence or a rule.
_UNDECIDED_LINE = re.compile(r"[ \t`~*_=|:#>+-]{0,400}")


class BlockStream:
    """Keeps `blocks` equal to the parse of the whole text, and parses only its unsettled end."""

    def __init__(self, *, markdown: bool = True) -> None:
        self._markdown = markdown
        self._start_over()

    def _start_over(self) -> None:
        self.blocks: list[Block] = []
        self._text = ""
        self._tail = ""
        """The source still to be parsed. Settled lines are cut from its start and its middle."""
        self._settled = 0
        self._skipped = 0
        """How many of the tail's own first blocks are among the settled ones."""

    def update(self, text: str, *, finished: bool) -> int:
        """Take the whole text so far. Returns how many leading blocks cannot have changed.

        Raises `TooIntricate`, and is then of no more use.
        """
        if not finished:
            last_line = text.rfind("\n") + 1
            if text.endswith("\r"):
                text = text[:-1]
            if _UNDECIDED_LINE.fullmatch(text, last_line):
                text = text[:last_line]
        if not text.startswith(self._text):
            self._start_over()
        self._tail += re.sub(r"\r\n?", "\n", text[len(self._text) :])
        self._text, unchanged = text, self._settled
        if self._markdown:
            check_open_block(self._tail)
            parsed = parse(self._tail)
            shown = parsed if finished else self._without_open_formula(parsed)
            self.blocks[unchanged:] = shown.blocks[self._skipped :]
            if shown is parsed:
                self._settle(parsed)
        else:
            self.blocks[unchanged:] = plain_blocks(self._tail)
            self._settled, self._tail = len(self.blocks) - 1, self._tail.rpartition("\n")[2]
        return unchanged

    def _without_open_formula(self, parsed: Parsed) -> Parsed:
        """A formula appears once it is whole, so that its source does not flash by."""
        if parsed.last_words is None:
            return parsed
        last_words = self._tail.split("\n", parsed.last_words)[-1]
        if parsed.blocks[-1].kind == "row" and "\n" in last_words:
            return parsed
        start = open_formula_start(self._tail, len(self._tail) - len(last_words))
        return parsed if start is None else parse(self._tail[:start])

    def _settle(self, parsed: Parsed) -> None:
        lines = self._tail.split("\n")
        complete = len(lines) - 1
        if run := parsed.run:
            count = min(len(parsed.blocks) - run.block, complete - run.line)
            if count > 0:
                del lines[run.line : run.line + count]
                complete -= count
                self._settled += run.block + count - self._skipped
                self._skipped = run.block
        # What a line begins can depend on the next one, as with a table's header.
        certain = [start for start in parsed.fresh_starts if start.line + 2 <= complete]
        if certain and not (run and certain[-1].line >= run.line):
            start = certain[-1]
            del lines[: start.line]
            self._settled += max(0, start.block - self._skipped)
            self._skipped = max(0, self._skipped - start.block)
        self._tail = "\n".join(lines)
