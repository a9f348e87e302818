"""Having Qt find its font for each script, a few at a time, before a layout needs them all."""

from collections.abc import Callable

from PySide6.QtGui import QFont, QTextLayout

from rushlight.ui.markdown.blocks import Block
from rushlight.ui.markdown.formats import Formats

# Scripts lie in ranges of code points that are mostly multiples of this.
_RANGE = 32


class FallbackFonts:
    """The first letter of a script costs milliseconds, in each size and style."""

    def __init__(self, default: QFont, formats: Formats) -> None:
        self._default, self._formats = default, formats
        self._found: dict[str, set[int]] = {}

    def find(self, block: Block, has_time: Callable[[], bool]) -> bool:
        """Returns whether there was time for all."""
        spans = [*block.spans, *(span for cell in block.cells for span in cell.spans)]
        for span in (span for span in spans if not span.text.isascii()):
            font = self._formats.span(block, span).font().resolve(self._default)
            found = self._found.setdefault(font.key(), set())
            for letter in set(span.text):
                if ord(letter) // _RANGE not in found:
                    found.add(ord(letter) // _RANGE)
                    _shape(letter, font)
                    if not has_time():
                        return False
        return True


def _shape(letter: str, font: QFont) -> None:
    layout = QTextLayout(letter, font)
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
