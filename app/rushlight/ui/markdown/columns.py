"""Sharing a table's width among its columns."""

from collections.abc import Sequence


def column_widths(least: Sequence[float], most: Sequence[float], room: float) -> list[float]:
    """`least` is each column's longest word, and `most` its longest line.

    A word is broken only when the words cannot fit side by side, and then only the longest are.
    """
    if sum(most) <= room:
        return [width * room / sum(most) for width in most]
    if sum(least) >= room:
        return _fill([0] * len(least), least, room)
    return _fill(least, most, room)


def _fill(floors: Sequence[float], ceilings: Sequence[float], room: float) -> list[float]:
    """The narrowest columns grow first, each up to its ceiling, until the room is used."""
    low, high = 0.0, max(ceilings)
    for _ in range(24):
        level = (low + high) / 2
        widths = [min(max(level, a), b) for a, b in zip(floors, ceilings, strict=True)]
        low, high = (level, high) if sum(widths) <= room else (low, level)
    return [min(max(low, a), b) for a, b in zip(floors, ceilings, strict=True)]
