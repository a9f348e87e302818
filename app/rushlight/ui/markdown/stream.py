"""Parsing a growing text at a cost that does not grow with it."""

import re

from rushlight.ui.markdown.blocks import Block, Parsed, parse, plain_blocks

# A last line such as `--` or two backticks may yet turn out to be a list, a fence or a rule.
_UNDECIDED_LINE = re.compile(r"[ \t`~*_=|:#>+-]*")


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
        """Take the whole text so far. Returns how many leading blocks cannot have changed."""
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
            parsed = parse(self._tail)
            self.blocks[unchanged:] = parsed.blocks[self._skipped :]
            self._settle(parsed)
        else:
            self.blocks[unchanged:] = plain_blocks(self._tail)
            self._settled, self._tail = len(self.blocks) - 1, self._tail.rpartition("\n")[2]
        return unchanged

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
