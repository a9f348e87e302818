"""What the window and the typesetting process say to each other."""

import msgspec

EM = 100
"""The font size of an outline, in its own units."""
INK = "currentColor"


class Outline(msgspec.Struct, frozen=True):
    """A typeset formula. The origin of `shapes` is on the baseline."""

    shapes: str
    """SVG elements, in `INK`."""
    edges: tuple[float, ...]
    """From left to right: its two ends, and between them the places where a line may break."""
    ascent: float
    descent: float
