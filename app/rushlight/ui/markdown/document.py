"""Keeping a QTextDocument equal to a list of blocks, by rewriting only what differs."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor, QTextDocument, QTextTable

from rushlight.ui.markdown.blocks import Block, Span
from rushlight.ui.markdown.formats import Formats
from rushlight.ui.markdown.highlight import CodeRegion, Highlighter

LINE_BREAK = "\u2028"
# Qt starts a new block at each of these, and a Markdown block must stay one block.
_WITHIN_ONE_BLOCK = str.maketrans(
    {"\n": LINE_BREAK, "\u2029": LINE_BREAK, "\ufdd0": "\ufffd", "\ufdd1": "\ufffd"}
)


class Written(NamedTuple):
    block: Block
    start: int
    """Where the document ended before this block."""
    line: int
    """Its place, or its first cell's, among the document's own blocks."""
    table: QTextTable | None = None
    row: int = 0


class DocumentWriter:
    """Code lines are plain blocks and no frame, since Qt lays a frame out whole on each change."""

    def __init__(self, document: QTextDocument, formats: Formats) -> None:
        self._document, self._formats = document, formats
        self._highlighter = Highlighter(document, formats.colors)
        self.written: list[Written] = []
        self.regions: list[CodeRegion] = []

    def show(self, blocks: Sequence[Block], unchanged: int, *, finished: bool) -> None:
        kept, shared = min(unchanged, len(self.written)), min(len(blocks), len(self.written))
        while kept < shared and self.written[kept].block == blocks[kept]:
            kept += 1
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        self._truncate(cursor, kept)
        for block in blocks[kept:]:
            self._append(cursor, block)
        cursor.endEditBlock()
        self._keep_room_for_first_header()
        for region in self.regions:
            ends_document = region.index + len(region.lines) == len(blocks)
            if not region.is_exact:
                self._highlighter.color(region, finished=finished or not ends_document)

    def _truncate(self, cursor: QTextCursor, kept: int) -> None:
        if kept == len(self.written):
            return
        first = self.written[kept]
        if first.table is not None and first.row:
            cursor.setPosition(first.table.lastPosition() + 1)
            first.table.removeRows(first.row, first.table.rows() - first.row)
        else:
            cursor.setPosition(first.start)
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        del self.written[kept:]
        self._set_room_after_table(0)
        if self._ends_with_spare_line():
            cursor.setBlockFormat(QTextBlockFormat())
            cursor.setBlockCharFormat(QTextCharFormat())
        elif cursor.atBlockStart():
            # An empty line has just taken on the format of the one that was removed.
            last, previous = self.written[-1].block, self.written[-2].block if kept > 1 else None
            cursor.setBlockFormat(self._formats.paragraph(previous, last))
            cursor.setBlockCharFormat(self._formats.span(last, Span("")))
        while self.regions and self.regions[-1].index >= kept:
            self._highlighter.forget(self.regions.pop())
        if self.regions and (region := self.regions[-1]).index + len(region.lines) > kept:
            del region.lines[kept - region.index :]
            region.relex_from = min(region.relex_from, len(region.lines))
            region.is_exact = False

    def _ends_with_spare_line(self) -> bool:
        """Qt keeps an empty line in an empty document, and after a table."""
        return not self.written or self.written[-1].table is not None

    def _append(self, cursor: QTextCursor, block: Block) -> None:
        cursor.movePosition(QTextCursor.MoveOperation.End)
        start = cursor.position()
        previous = self.written[-1].block if self.written else None
        if block.kind == "row":
            self._append_row(cursor, previous, block)
            return
        paragraph = self._formats.paragraph(previous, block)
        self._set_room_after_table(paragraph.topMargin())
        plain = self._formats.span(block, Span(""))
        if self._ends_with_spare_line():
            cursor.setBlockFormat(paragraph)
            cursor.setBlockCharFormat(plain)
        else:
            cursor.insertBlock(paragraph, plain)
        line = cursor.blockNumber()
        if block.marker:
            cursor.insertText(f"{block.marker}\t", plain)
        self._insert(cursor, block, block.spans)
        if block.kind == "code":
            if block.opens:
                indent = self._formats.indent(block.containers)
                self.regions.append(CodeRegion(len(self.written), line, block.language, indent))
            self.regions[-1].lines.append(block.text)
            self.regions[-1].is_exact = False
        self.written.append(Written(block, start, line))

    def _append_row(self, cursor: QTextCursor, previous: Block | None, block: Block) -> None:
        start = cursor.position()
        table = None if block.opens else self.written[-1].table
        if table is None:
            table = cursor.insertTable(1, len(block.cells), self._formats.table(previous, block))
        else:
            table.appendRows(1)
        row = table.rows() - 1
        for column, cell in enumerate(block.cells):
            place = table.cellAt(row, column)
            place.setFormat(self._formats.cell(block))
            inside = place.firstCursorPosition()
            inside.setBlockFormat(self._formats.cell_paragraph(cell))
            self._insert(inside, block, cell.spans)
        line = table.cellAt(row, 0).firstCursorPosition().blockNumber()
        self.written.append(Written(block, start, line, table, row))

    def _insert(self, cursor: QTextCursor, block: Block, spans: Sequence[Span]) -> None:
        for span in spans:
            text = span.text.translate(_WITHIN_ONE_BLOCK)
            cursor.insertText(text, self._formats.span(block, span))

    def _set_room_after_table(self, room: float) -> None:
        # Qt ignores the top margin of a block that follows a table.
        table = self.written[-1].table if self.written else None
        if table is not None and (margins := table.format()).bottomMargin() != room:
            margins.setBottomMargin(room)
            table.setFormat(margins)

    def _keep_room_for_first_header(self) -> None:
        # Qt ignores the top margin of a document's first block.
        needed = self._formats.gap(None, self.written[0].block) if self.written else 0
        root = self._document.rootFrame()
        margins = root.frameFormat()
        if margins.topMargin() != needed:
            margins.setTopMargin(needed)
            root.setFrameFormat(margins)
