"""How each kind of block looks. Lengths are in ems of the body text."""

import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextFrameFormat,
    QTextOption,
    QTextTableCellFormat,
    QTextTableFormat,
)

from rushlight.ui.controls.theme import Colors, code_families
from rushlight.ui.controls.widgets import plain_tooltip
from rushlight.ui.markdown.blocks import Block, Span, TableCell
from rushlight.ui.markdown.dialect import EAST_ASIAN

CODE_HEADER, CODE_PADDING = 36, 14
LIST_INDENT, QUOTE_INDENT = 1.7, 1.1

_HEADING_SCALES = {1: 1.45, 2: 1.25, 3: 1.1}
_CELL_ALIGNMENTS = {"center": Qt.AlignmentFlag.AlignHCenter, "right": Qt.AlignmentFlag.AlignRight}


def is_right_to_left(text: str) -> bool:
    """By the first letter that has a direction, as Unicode prescribes."""
    kinds = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return next(kinds, "L") != "L"


def _prose(spans: tuple[Span, ...]) -> str:
    return "".join(span.text for span in spans if "formula" not in span.styles)


class Formats:
    def __init__(self, colors: Colors, em: int, *, muted: bool) -> None:
        self.colors, self.em, self._muted = colors, em, muted
        self._code_families = code_families()

    def indent(self, containers: str) -> float:
        quotes = containers.count(">")
        return self.em * (quotes * QUOTE_INDENT + (len(containers) - quotes) * LIST_INDENT)

    def gap(self, previous: Block | None, block: Block) -> float:
        """The room above a block, with that for the edges of code blocks."""
        if not block.opens:
            return 0
        header = CODE_HEADER if block.kind == "code" else 0
        if previous is None:
            return header
        ems = 0.7
        if block.kind == "heading":
            ems = 1.15
        elif previous.kind == "heading":
            ems = 0.4
        elif previous.kind == "row" or previous.kind == "code":
            ems = 0.95
        elif block.marker and "-" in previous.containers:
            ems = 0.3
        return round(ems * self.em) + header + (CODE_PADDING if previous.kind == "code" else 0)

    def paragraph(self, previous: Block | None, block: Block) -> QTextBlockFormat:
        code = block.kind == "code"
        result = self._directed("" if code else _prose(block.spans))
        leftward = result.layoutDirection() == Qt.LayoutDirection.RightToLeft
        result.setTopMargin(self.gap(previous, block))
        # Extra distance, unlike a proportional height, leaves room for taller scripts.
        result.setLineHeight(
            round(self.em * (0.22 if code else 0.33)),
            QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value,
        )
        indent = self.indent(block.containers)
        if code:
            result.setLeftMargin(indent + CODE_PADDING)
            result.setRightMargin(CODE_PADDING)
        elif leftward:
            result.setRightMargin(indent)
        else:
            result.setLeftMargin(indent)
        if block.marker:
            hang = self.em * LIST_INDENT
            result.setTextIndent(-hang + (0.35 * self.em if len(block.marker) == 1 else 0))
            # Qt swaps the two kinds of tab in a right-to-left paragraph.
            kind = QTextOption.TabType.RightTab if leftward else QTextOption.TabType.LeftTab
            stops = hang, 1.5 * hang, 2 * hang
            result.setTabPositions([QTextOption.Tab(stop, kind) for stop in stops])
        if block.kind == "formula" and not block.marker:
            result.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        result.setHeadingLevel(block.level)
        return result

    def span(self, block: Block, span: Span) -> QTextCharFormat:
        result = QTextCharFormat()
        scale = _HEADING_SCALES.get(block.level, 1.0)
        if block.kind == "code" or span.styles & {"code", "formula"}:
            result.setFontFamilies(self._code_families)
            result.setFontFixedPitch(True)
            scale *= 0.88
        if scale != 1:
            result.setProperty(QTextCharFormat.Property.FontPixelSize, round(self.em * scale))
        if "strong" in span.styles or block.level or (block.kind == "row" and block.opens):
            # East Asian fonts often have one weight, which Qt thickens only for a full bold.
            is_full = EAST_ASIAN.search(span.text)
            result.setFontWeight(QFont.Weight.Bold if is_full else QFont.Weight.DemiBold)
        if "em" in span.styles:
            result.setFontItalic(True)
        if "s" in span.styles:
            result.setFontStrikeOut(True)
        if span.link:
            result.setAnchor(True)
            result.setAnchorHref(span.link)
            result.setToolTip(plain_tooltip(span.link))
            result.setFontUnderline(True)
        if (color := self.color(block, span)) != self.colors.ink:
            result.setForeground(QColor(color))
        return result

    def color(self, block: Block, span: Span) -> str:
        if span.link:
            return self.colors.accent
        return self.colors.muted if self._muted or ">" in block.containers else self.colors.ink

    def text_size(self, block: Block) -> float:
        return self.em * _HEADING_SCALES.get(block.level, 1.0)

    def table(self, previous: Block | None, header: Block) -> QTextTableFormat:
        result = QTextTableFormat()
        result.setBorder(0)
        result.setBorderCollapse(True)
        result.setCellSpacing(0)
        result.setTopMargin(self.gap(previous, header))
        result.setLeftMargin(self.indent(header.containers))
        return result

    def cell(self, row: Block) -> QTextTableCellFormat:
        result = QTextTableCellFormat()
        result.setTopPadding(round(self.em * 0.5))
        result.setBottomPadding(round(self.em * 0.5))
        result.setBottomBorder(1)
        result.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
        result.setBottomBorderBrush(QColor(self.colors.border))
        if row.opens:
            result.setBackground(QColor(self.colors.code))
        return result

    def cell_paragraph(self, cell: TableCell) -> QTextBlockFormat:
        result = self._directed(_prose(cell.spans))
        if cell.align in _CELL_ALIGNMENTS:
            result.setAlignment(_CELL_ALIGNMENTS[cell.align] | Qt.AlignmentFlag.AlignAbsolute)
        return result

    def _directed(self, text: str) -> QTextBlockFormat:
        result = QTextBlockFormat()
        directions = Qt.LayoutDirection
        rightward = not is_right_to_left(text)
        result.setLayoutDirection(directions.LeftToRight if rightward else directions.RightToLeft)
        return result
