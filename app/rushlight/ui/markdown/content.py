"""What a view shows of a text: all of it as Markdown or, past a limit, a page of it plain."""

import bisect

from rushlight.ui.markdown import limits
from rushlight.ui.markdown.blocks import Block, Span
from rushlight.ui.markdown.stream import BlockStream

_SLICE = 1024
_SHORTEST_PAGE, _LONGEST_PAGE = 625, 80_000
_SPAN_WEIGHT, _FORMULA_WEIGHT, _CELL_WEIGHT, _CODE_PANEL_WEIGHT = 4, 10, 60, 250


class Content:
    """It is worked out in steps, each of them short whatever the text is."""

    def __init__(self, *, markdown: bool) -> None:
        self._wants_markdown = markdown
        self.text, self.finished = "", True
        self._start_over()

    def _start_over(self) -> None:
        self.is_markdown = self._wants_markdown
        self.page_starts = [0]
        self._scripts: set[int] = set()
        self.page = 0
        self._follows_last_page = False
        self.is_current = False
        self._restart_stream()

    def _restart_stream(self) -> None:
        self._stream = BlockStream(markdown=self.is_markdown)
        self._parsed = self.unchanged = 0
        """`unchanged` counts the leading blocks that are as they were when it was last set."""
        self._weights = [0.0]

    @property
    def blocks(self) -> list[Block]:
        return self._stream.blocks

    @property
    def weight(self) -> float:
        return self._weights[-1]

    @property
    def is_past_limit(self) -> bool:
        return self._wants_markdown and not self.is_markdown

    @property
    def text_before_page(self) -> str:
        return self.text[: self.page_starts[self.page]]

    def page_of(self, offset: int) -> int:
        return bisect.bisect(self.page_starts, offset) - 1

    def take(self, text: str, *, finished: bool) -> None:
        if not text.startswith(self.text):
            self._start_over()
        if not finished and self.page == len(self.page_starts) - 1:
            self._follows_last_page = True
        self.text, self.finished, self.is_current = text, finished, False

    def turn_to(self, page: int) -> None:
        self._follows_last_page = False
        self._open(page)

    def step(self) -> None:
        try:
            if self.is_markdown:
                self._parse_slice()
            else:
                self._find_page()
        except limits.TooIntricate:
            self.is_markdown = False
            self._restart_stream()

    def _open(self, page: int) -> None:
        self.page, self.is_current = page, False
        self._restart_stream()

    def _parse_slice(self) -> None:
        if len(self.text) > limits.LONGEST_MARKDOWN:
            raise limits.TooIntricate
        self._scripts |= limits.rare_scripts(self.text[self._parsed : self._parsed + _SLICE])
        if len(self._scripts) > limits.MOST_RARE_SCRIPTS:
            raise limits.TooIntricate
        self._parsed = min(len(self.text), self._parsed + _SLICE)
        is_last = self._parsed == len(self.text)
        self._feed(self.text[: self._parsed], finished=is_last and self.finished)
        if self.weight > limits.HEAVIEST_MARKDOWN:
            raise limits.TooIntricate
        self.is_current = is_last

    def _find_page(self) -> None:
        end = _page_end(self.text, self.page_starts[-1])
        if end < len(self.text):
            self.page_starts.append(end)
            if self._follows_last_page:
                self._open(self.page + 1)
            return
        start, end, *_ = *self.page_starts[self.page : self.page + 2], end
        is_last = end == len(self.text)
        text = self.text[start:end]
        self._feed(
            text if is_last else text.removesuffix("\n"), finished=self.finished or not is_last
        )
        self.is_current = True

    def _feed(self, text: str, *, finished: bool) -> None:
        unchanged = self._stream.update(text, finished=finished)
        self.unchanged = min(self.unchanged, unchanged)
        del self._weights[unchanged + 1 :]
        for block in self.blocks[unchanged:]:
            self._weights.append(self.weight + _block_weight(block))


def _page_end(text: str, start: int) -> int:
    """Text that is added later moves no end but that of the last page."""
    size = _SHORTEST_PAGE
    while start + size < len(text):
        longer = text[start : start + 2 * size]
        if size >= _LONGEST_PAGE or limits.text_weight(longer) > limits.HEAVIEST_PAGE:
            gaps = (text.rfind(gap, start + size // 2, start + size) + 1 for gap in "\n ")
            return next(filter(None, gaps), start + size)
        size *= 2
    return len(text)


def _block_weight(block: Block) -> float:
    if block.cells:
        # A cell is laid out three times, and on more lines the more columns there are.
        text = sum(_spans_weight(cell.spans) - _SPAN_WEIGHT for cell in block.cells if cell.spans)
        weight = _CELL_WEIGHT * len(block.cells) + text * (2 + len(block.cells) / 3)
    else:
        weight = limits.LINE_WEIGHT + _spans_weight(block.spans)
    if block.kind == "code" and block.opens:
        weight += _CODE_PANEL_WEIGHT
    return weight * max(1, len(block.containers) - 3)  # Deep indents leave narrow lines.


def _spans_weight(spans: tuple[Span, ...]) -> float:
    formulas = sum("formula" in span.styles for span in spans)
    text = limits.text_weight("".join(span.text for span in spans))
    # A word costs more still when its letters change style.
    styled = _SPAN_WEIGHT * len(spans) * (1 + len(spans) / 200)
    return text + styled + _FORMULA_WEIGHT * formulas
