"""The typesetting process: a line of JSON in for each formula, and its outline or `null` out.

ziamath is pure Python, and its time doubles with each level of nesting. Here it cannot hold the
window's interpreter, and can be ended.
"""

import os
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import msgspec
from ziamath.config import config
from ziamath.drawable import Glyph
from ziamath.zmath import Math, loadedfonts

from rushlight.ui.markdown.formulas.delimiters import Formula
from rushlight.ui.markdown.formulas.mathml import RELATIONS, SIGNS, to_mathml
from rushlight.ui.markdown.formulas.outline import EM, INK, Outline

_MOST_CPU_SECONDS = 2.0
_MOST_SHAPES = 800
_LONGEST_SIDE, _LARGEST_AREA = 300 * EM, 2500 * EM * EM
_SHORTEST_PIECE = 3 * EM
_MARGIN = 0.06 * EM
_AS_WIDE_AS_AN_IDEOGRAPH = "\u2b1c"


class _Ideograph(Glyph):
    """The mathematical font has none, so the window draws it in one of the system's."""

    def draw(self, x: float, y: float, svg: Element) -> tuple[float, float]:
        place = {"x": f"{x:.1f}", "y": f"{y:.1f}", "font-size": f"{0.88 * self.size:.0f}"}
        ElementTree.SubElement(svg, "text", place).text = self.char
        return x + self.xadvance(), y


def _is_wide(character: str) -> bool:
    return len(character) == 1 and unicodedata.east_asian_width(character) in "WF"


def prepare() -> None:
    config.svg2 = False  # Qt draws no <symbol>.
    config.precision = 1
    font: Any = loadedfonts["default"]
    find = font.findglyph
    font.findglyph = lambda char, variant: find(
        _AS_WIDE_AS_AN_IDEOGRAPH if _is_wide(char) else char, variant
    )


def typeset(formula: Formula) -> Outline | None:
    try:
        root = Math(to_mathml(formula.tex, displayed=formula.displayed), size=EM).node
        _check_glyphs(root)
        drawing = Element("g")
        root.draw(0, 0, drawing)
    except Exception:  # The libraries fail on bad TeX in any number of ways.
        return None
    left, right, bottom, top = root.bbox
    width, height = right - left, top - bottom
    fits = min(width, height) > 0 and max(width, height) < _LONGEST_SIDE
    if not (fits and width * height < _LARGEST_AREA and 0 < len(drawing) <= _MOST_SHAPES):
        return None
    for shape in drawing.iter():  # A fixed colour would be illegible in one of the two themes.
        for paint in ("fill", "stroke"):
            if shape.get(paint, "none") != "none":
                shape.set(paint, INK)
    edges = [min(left, 0) - _MARGIN]
    for place in _breaks(root):
        if edges[-1] + _SHORTEST_PIECE < place < right - _SHORTEST_PIECE / 2:
            edges.append(place)
    return Outline(
        ElementTree.tostring(drawing, encoding="unicode"),
        (*edges, right + _MARGIN),
        max(top, 0) + _MARGIN,
        max(-bottom, 0) + _MARGIN,
    )


def _check_glyphs(node: Any) -> None:
    for index, child in enumerate(node.nodes):
        if not isinstance(child, Glyph):
            _check_glyphs(child)
        elif _is_wide(child.char):
            node.nodes[index] = _Ideograph(child.glyph, child.char, child.size)
        elif child.glyph.index == 0:
            raise ValueError("The font lacks a character.")


def _breaks(row: Any) -> Iterator[float]:
    """As in TeX: after a relation or a sign that is in no group. Also after a wide space."""
    left = 0.0
    while len(row.nodes) == 1 and row.nodes[0].mtag == "mrow":
        left, row = left + row.nodexy[0][0], row.nodes[0]
    if row.mtag not in ("math", "mrow") or any(y for _, y in row.nodexy):
        return
    depth = 0
    for node, (end, _) in zip(row.nodes, row.nodexy[1:], strict=False):
        text = getattr(node, "string", "")
        base = getattr(node.nodes[0], "string", "") if node.mtag.startswith("msu") else text
        depth += (text in ("(", "[")) - (base in (")", "]"))
        is_wide_space = node.mtag == "mspace" and node.xadvance() >= EM
        if depth <= 0 and (text in RELATIONS | SIGNS or is_wide_space):
            yield left + end - _MARGIN


@contextmanager
def _limited_time() -> Iterator[None]:
    """Ends the process. It counts CPU time, so that a busy machine fails no formula."""
    done, deadline = threading.Event(), time.process_time() + _MOST_CPU_SECONDS

    def watch() -> None:
        while not done.wait(0.1):
            if time.process_time() > deadline:
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()


def main() -> None:
    prepare()
    for line in sys.stdin.buffer:
        with _limited_time():
            outline = typeset(msgspec.json.decode(line, type=Formula))
        sys.stdout.buffer.write(msgspec.json.encode(outline) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
