"""Keeping a QTextDocument equal to a list of blocks, by rewriting only what differs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from PySide6.QtGui import (
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextLength,
    QTextTable,
)

from rushlight.ui.markdown.blocks import Block, Span
from rushlight.ui.markdown.columns import column_widths
from rushlight.ui.markdown.fallback_fonts import FallbackFonts
from rushlight.ui.markdown.formats import Formats
from rushlight.ui.markdown.formulas.delimiters import Formula
from rushlight.ui.markdown.formulas.typesetter import Typesetter
from rushlight.ui.markdown.highlight import CodeRegion, Highlighter
from rushlight.ui.markdown.lines import Line, LineWriter

_CELL_PADDING, _TIGHT_CELL_PADDING = 0.5, 0.25


@dataclass(eq=False)
class Grid:
    """One table of a document."""

    table: QTextTable
    rows: list[list[Line]] = field(default_factory=list)
    measures: dict[Line, tuple[float, float]] = field(default_factory=dict)


class Written(NamedTuple):
    block: Block
    lines: list[Line]
    """Its one line, or one for each cell."""
    grid: Grid | None = None
    row: int = 0

    @property
    def line(self) -> int:
        """Its place, or its first cell's, among the document's own blocks."""
        return self.lines[0].number


class DocumentWriter:
    """Code lines are plain blocks and no frame, since Qt lays a frame out whole on each change."""

    def __init__(
        self, document: QTextDocument, formats: Formats, typesetter: Typesetter, width: int
    ) -> None:
        self._document, self._formats, self._typesetter = document, formats, typesetter
        self._width = width
        self._highlighter = Highlighter(document, formats.colors)
        self._line_writer = LineWriter(document, formats, typesetter)
        self._fonts = FallbackFonts(document.defaultFont(), formats)
        self.written: list[Written] = []
        self.regions: list[CodeRegion] = []
        self._awaiting: dict[Line, Grid | None] = {}
        self._changed_grids: set[Grid] = set()

    def show(
        self,
        blocks: Sequence[Block],
        unchanged: int,
        has_time: Callable[[], bool],
        *,
        finished: bool,
    ) -> None:
        """Writes what differs, for as long as there is time."""
        kept, shared = min(unchanged, len(self.written)), min(len(blocks), len(self.written))
        while kept < shared and self.written[kept].block == blocks[kept]:
            kept += 1
        with self._editing() as cursor:
            self._truncate(cursor, kept)
            for block in blocks[kept:]:
                if not self._fonts.find(block, has_time):
                    break
                self._append(cursor, block)
                if not has_time():
                    break
        self._keep_room_for_first_header()
        for region in self.regions if len(self.written) == len(blocks) else ():
            ends_document = region.index + len(region.lines) == len(blocks)
            if not region.is_exact:
                self._highlighter.color(region, finished=finished or not ends_document)

    def awaited(self) -> Iterator[Formula]:
        """The formulas that have yet to be written, from the end, which is where a chat opens."""
        return (formula for line in reversed(self._awaiting) for formula in line.awaited)

    def show_formulas(self, has_time: Callable[[], bool]) -> None:
        """Fills in those that have been set since they were written."""
        known = self._typesetter.__contains__
        ready = [line for line in self._awaiting if any(map(known, line.awaited))]
        if not ready:
            return
        with self._editing():
            for line in ready:
                self._line_writer.rewrite(line)
                self._note(line, self._awaiting.pop(line))
                if not has_time():
                    break

    def set_width(self, width: int) -> None:
        self._width = width
        with self._editing():
            for block, lines, grid, _ in self.written:
                if grid:
                    self._changed_grids.add(grid)
                elif lines[0].outlines or lines[0].awaited:
                    self._give_room(lines[0], self._room(block))

    @contextmanager
    def _editing(self) -> Iterator[QTextCursor]:
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        try:
            yield cursor
            while self._changed_grids:
                self._share_width(self._changed_grids.pop())
        finally:
            cursor.endEditBlock()

    def _room(self, block: Block) -> float:
        return self._width - self._formats.indent(block.containers)

    def _give_room(self, line: Line, room: float) -> None:
        before, line.room = line.room, room
        if before != room and line.widest_picture > min(before, room):
            self._line_writer.rewrite(line)

    def _note(self, line: Line, grid: Grid | None) -> None:
        if line.awaited:
            self._awaiting[line] = grid
        if grid:
            grid.measures[line] = self._line_writer.measure(line)
            self._changed_grids.add(grid)

    def _share_width(self, grid: Grid) -> None:
        """Qt would take a column's narrowest width to be one letter, and so break short words."""
        columns = list(zip(*grid.rows, strict=True))
        least, most = (
            [max(grid.measures[line][which] for line in column) for column in columns]
            for which in (0, 1)
        )
        room, padding = self._room(grid.rows[0][0].block), round(_CELL_PADDING * self._formats.em)
        if sum(least) + 2 * padding * len(columns) > room:
            padding = round(_TIGHT_CELL_PADDING * self._formats.em)
        widths = column_widths(least, most, max(len(columns), room - 2 * padding * len(columns)))
        for column, width in zip(columns, widths, strict=True):
            for line in column:
                self._give_room(line, width)
        wanted = grid.table.format()
        wanted.setCellPadding(padding)
        wanted.setColumnWidthConstraints(
            [QTextLength(QTextLength.Type.FixedLength, width + 2 * padding) for width in widths]
        )
        if wanted != grid.table.format():
            grid.table.setFormat(wanted)

    def _truncate(self, cursor: QTextCursor, kept: int) -> None:
        if kept == len(self.written):
            return
        first = self.written[kept]
        for written in self.written[kept:]:
            for line in written.lines:
                self._awaiting.pop(line, None)
                if written.grid:
                    del written.grid.measures[line]
        del self.written[kept:]
        if first.grid and first.row:
            table = first.grid.table
            cursor.setPosition(table.lastPosition() + 1)
            table.removeRows(first.row, table.rows() - first.row)
            del first.grid.rows[first.row :]
            self._changed_grids.add(first.grid)
        else:
            start = self._document.findBlockByNumber(first.line).position()
            cursor.setPosition(start - bool(first.grid or not self._ends_with_spare_line()))
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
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
            self._highlighter.forget(region)
            del region.lines[kept - region.index :]
            region.relex_from = min(region.relex_from, len(region.lines))
            region.is_exact = False

    def _ends_with_spare_line(self) -> bool:
        """Qt keeps an empty line in an empty document, and after a table."""
        return not self.written or self.written[-1].grid is not None

    def _append(self, cursor: QTextCursor, block: Block) -> None:
        cursor.movePosition(QTextCursor.MoveOperation.End)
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
        line = self._write_line(cursor, block, block.spans, None)
        if block.kind == "code":
            if block.opens:
                indent = self._formats.indent(block.containers)
                region = CodeRegion(len(self.written), line.number, block.language, indent)
                self.regions.append(region)
            self.regions[-1].lines.append(block.text)
            self.regions[-1].is_exact = False
        self.written.append(Written(block, [line]))

    def _append_row(self, cursor: QTextCursor, previous: Block | None, block: Block) -> None:
        grid = None if block.opens else self.written[-1].grid
        if grid is None:
            shape = self._formats.table(previous, block)
            grid = Grid(cursor.insertTable(1, len(block.cells), shape))
        else:
            grid.table.appendRows(1)
        row, lines = len(grid.rows), []
        for column, cell in enumerate(block.cells):
            place = grid.table.cellAt(row, column)
            place.setFormat(self._formats.cell(block))
            inside = place.firstCursorPosition()
            inside.setBlockFormat(self._formats.cell_paragraph(cell))
            lines.append(self._write_line(inside, block, cell.spans, grid))
        grid.rows.append(lines)
        self.written.append(Written(block, lines, grid, row))

    def _write_line(
        self, cursor: QTextCursor, block: Block, spans: tuple[Span, ...], grid: Grid | None
    ) -> Line:
        line = Line(cursor.blockNumber(), block, spans, self._room(block))
        self._line_writer.write(cursor, line)
        self._note(line, grid)
        return line

    def _set_room_after_table(self, room: float) -> None:
        # Qt ignores the top margin of a block that follows a table.
        grid = self.written[-1].grid if self.written else None
        if grid and (margins := grid.table.format()).bottomMargin() != room:
            margins.setBottomMargin(room)
            grid.table.setFormat(margins)

    def _keep_room_for_first_header(self) -> None:
        # Qt ignores the top margin of a document's first block.
        needed = self._formats.gap(None, self.written[0].block) if self.written else 0
        root = self._document.rootFrame()
        margins = root.frameFormat()
        if margins.topMargin() != needed:
            margins.setTopMargin(needed)
            root.setFrameFormat(margins)
