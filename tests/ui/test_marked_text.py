import re

import numpy as np
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QFontMetrics, QImage, QPainter

from rushlight.ui.controls.marked_text import draw_marked
from rushlight.ui.controls.theme import colors, font
from rushlight.ui.controls.widgets import draw_elided

AREA, TEXT = QRect(0, 0, 300, 40), "𝐀 full moon rises"


def painted(draw, *more):
    image = QImage(AREA.size(), QImage.Format.Format_RGB32)
    image.fill("white")
    with QPainter(image) as painter:
        draw(painter, AREA, TEXT, "normal", "black", *more)
    return np.array(image.constBits()).view(np.uint32).reshape(AREA.height(), -1)


def test_the_text_lies_where_unmarked_text_does_with_the_mark_behind_its_match():
    plain, unmarked = (
        np.nonzero(each != each[0, -1])
        for each in (painted(draw_elided), painted(draw_marked, None))
    )
    assert np.allclose(np.mean(plain, axis=1), np.mean(unmarked, axis=1), atol=1)
    _, across = np.nonzero(
        painted(draw_marked, re.compile("moon")) == QColor(colors().doubt_1).rgb()
    )
    edges = [QFontMetrics(font()).horizontalAdvance(each) for each in ("𝐀 full ", "𝐀 full moon")]
    assert np.allclose([across.min(), across.max()], edges, atol=2)
