"""What a QTextDocument cannot draw: rounded panels behind code, quote bars, rules, formulas."""

import bisect
from collections.abc import Iterator

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QTextBlock, QTextDocument

from rushlight.ui.controls.theme import font
from rushlight.ui.markdown.document import DocumentWriter, Written
from rushlight.ui.markdown.formats import CODE_HEADER, CODE_PADDING, Formats, is_right_to_left
from rushlight.ui.markdown.highlight import CodeRegion
from rushlight.ui.markdown.lines import Line
from rushlight.ui.markdown.pacer import shared_pacer
from rushlight.ui.markdown.pictures import FormulaPicture, Picture, TaskBox

_CORNER, _BAR_WIDTH = 10, 3


class Backdrop:
    def __init__(self, document: QTextDocument, writer: DocumentWriter, formats: Formats) -> None:
        self._document, self._writer, self._formats = document, writer, formats
        self._layout = document.documentLayout()
        self._caption_font = font("small")

    def line_area(self, line: int) -> QRectF:
        return self._layout.blockBoundingRect(self._document.findBlockByNumber(line))

    def paint(self, painter: QPainter, exposed: QRect, width: int) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for region in self._writer.regions:
            self._paint_panel(painter, region, exposed, width)
        written = self._writer.written
        for index in self._in_sight(exposed):
            block = written[index].block
            if block.kind == "rule":
                middle = round(self.line_area(written[index].line).center().y())
                painter.fillRect(0, middle, width, 1, QColor(self._formats.colors.border))
            if ">" in block.containers:
                self._paint_quote_bars(painter, index, width)
            if block.kind != "code":
                self._paint_inline_code(painter, written[index])

    def paint_pictures(self, painter: QPainter, exposed: QRect, ratio: float) -> bool:
        """They go over the text and its selection. Returns whether there was time for all."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        pacer, is_complete = shared_pacer(), True
        lines = (line for at in self._in_sight(exposed) for line in self._writer.written[at].lines)
        for line in lines:
            for picture, piece, origin in self._picture_places(line):
                if not -picture.descent - 32 < origin.y() - exposed.top():
                    continue
                if origin.y() - picture.ascent - 32 > exposed.bottom():
                    break
                if isinstance(picture, TaskBox):
                    picture.paint(painter, origin)
                elif isinstance(picture, FormulaPicture):
                    if not (picture.is_drawn(ratio) or pacer.has_time(small=True)):
                        is_complete = False
                        continue
                    with pacer.working():
                        picture.paint(painter, piece, origin, ratio)
        return is_complete

    def _picture_places(self, line: Line) -> Iterator[tuple[Picture, int, QPointF]]:
        """Each piece, with its left end on the baseline."""
        runs = [(run.first_piece, run.picture) for run in line.runs if run.picture]
        if not runs:
            return
        paragraph = self._document.findBlockByNumber(line.number)
        corner = self._layout.blockBoundingRect(paragraph).topLeft()
        for start, picture in runs:
            for piece in range(len(picture.widths)):
                row = paragraph.layout().lineForTextPosition(start + piece)
                left = row.cursorToX(start + piece)[0]  # type: ignore[index]
                yield picture, piece, corner + QPointF(left, row.y() + row.ascent())

    def _in_sight(self, exposed: QRect) -> range:
        written = self._writer.written
        first, last = (
            bisect.bisect(written, float(edge), key=lambda each: self.line_area(each.line).top())
            for edge in (exposed.top(), exposed.bottom())
        )
        return range(max(0, first - 1), min(last + 1, len(written)))

    def _paint_panel(
        self, painter: QPainter, region: CodeRegion, exposed: QRect, width: int
    ) -> None:
        top = round(self.line_area(region.first_line).top()) - CODE_HEADER
        last_line = self.line_area(region.first_line + len(region.lines) - 1)
        left, colors = round(region.indent), self._formats.colors
        panel = QRect(left, top, width - left, round(last_line.bottom()) + CODE_PADDING - top)
        if not panel.intersects(exposed):
            return
        # Only the part in sight is drawn, with enough to spare that its corners are not.
        panel &= QRect(0, exposed.top() - 2 * _CORNER, width, exposed.height() + 4 * _CORNER)
        painter.setPen(QColor(colors.hairline))
        painter.setBrush(QColor(colors.code))
        painter.drawRoundedRect(QRectF(panel).adjusted(0.5, 0.5, -0.5, -0.5), _CORNER, _CORNER)
        painter.setPen(QColor(colors.muted))
        painter.setFont(self._caption_font)
        caption = QRect(left + CODE_PADDING, top, panel.width() - 60, CODE_HEADER - 2)
        painter.drawText(caption, Qt.AlignmentFlag.AlignVCenter, region.language[:200] or "text")

    def _paint_quote_bars(self, painter: QPainter, index: int, width: int) -> None:
        this, *following = self._writer.written[index : index + 2]
        containers, area = this.block.containers, self.line_area(this.line)
        for depth in (depth for depth, kind in enumerate(containers) if kind == ">"):
            left = self._formats.indent(containers[:depth])
            if this.block.kind != "code" and is_right_to_left(this.block.text):
                left = width - left - _BAR_WIDTH
            bar = QRectF(round(left), area.top(), _BAR_WIDTH, area.height())
            if following and following[0].block.containers.startswith(containers[: depth + 1]):
                bar.setBottom(self.line_area(following[0].line).top())
            painter.fillRect(bar.toAlignedRect(), QColor(self._formats.colors.border))

    def _paint_inline_code(self, painter: QPainter, written: Written) -> None:
        block = written.block
        for offset, spans in enumerate([cell.spans for cell in block.cells] or [block.spans]):
            if any("code" in span.styles for span in spans):
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(self._formats.colors.surface))
                for area in self._code_areas(
                    self._document.findBlockByNumber(written.line + offset)
                ):
                    painter.drawRoundedRect(area.adjusted(-1, -1, 1, 1), 4, 4)

    def _code_areas(self, paragraph: QTextBlock) -> list[QRectF]:
        layout, areas = paragraph.layout(), []
        corner = self._layout.blockBoundingRect(paragraph).topLeft()
        for part in paragraph.textFormats():
            if not part.format.fontFixedPitch():
                continue
            end = part.start + part.length
            for number in range(
                layout.lineForTextPosition(part.start).lineNumber(), layout.lineCount()
            ):
                line = layout.lineAt(number)
                if line.textStart() >= end:
                    break
                for run in line.glyphRuns(part.start, part.length):
                    areas.append(run.boundingRect().translated(corner))
        return areas
