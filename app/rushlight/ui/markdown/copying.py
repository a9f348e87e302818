"""A selection as text: formulas as their source, and tables as a spreadsheet reads them."""

import re
from collections.abc import Sequence
from typing import cast

from PySide6.QtGui import QTextCursor

from rushlight.ui.markdown.document import Written

_SPREADSHEET_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?\d[\d.,]*([eE][+-]?\d+)? ?%?")


def selected_text(selection: QTextCursor, written: Sequence[Written]) -> str:
    document = selection.document()
    start, end = selection.selectionStart(), selection.selectionEnd()
    first, last = (document.findBlock(place) for place in (start, end))
    start, end = start - first.position(), end - last.position()
    top, bottom = first.blockNumber(), last.blockNumber()
    rows = [each for each in written if each.line <= bottom and top <= each.lines[-1].number]
    if selection.hasComplexSelection():
        first_row, row_count, column, columns = cast(
            "tuple[int, ...]", selection.selectedTableCells()
        )
        grid = next(each.grid for each in rows if each.grid)
        return "\n".join(
            "\t".join(_as_cell(cell.text) for cell in row[0].block.cells[column : column + columns])
            for row in grid.rows[first_row : first_row + row_count]
        )
    texts = []
    for row in rows:
        cells = [
            line.text_between(
                start if line.number == top else 0, end if line.number == bottom else 2**30
            )
            for line in row.lines
            if top <= line.number <= bottom
        ]
        texts.append("\t".join(map(_as_cell, cells) if row.grid and top != bottom else cells))
    return "\n".join(texts)


def _as_cell(text: str) -> str:
    if _SPREADSHEET_FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = f"'{text}"
    if text.startswith('"') or "\n" in text or "\t" in text:
        text = '"' + text.replace('"', '""') + '"'
    return text
