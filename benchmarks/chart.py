"""Speeds as bars, in an SVG file that reads on a light or a dark page."""

from html import escape

_COLOURS = {"Rushlight": "#e08a1e", "llama.cpp": "#5b8db8", "stock": "#9aa0a6"}
_LABELS, _PANEL, _BAR, _TOP = 170, 190, 14, 58


def figure(speed):
    return f"{speed:,.0f}" if speed >= 100 else f"{speed:.1f}"


def bar_chart(speeds):
    """`speeds[model][measure][side]` is tokens a second. Each group has a scale of its own."""
    measures = list(next(iter(speeds.values())))
    sides = list(next(iter(speeds.values()))[measures[0]])
    parts, top = [], _TOP

    def text(x, y, words, weight="normal"):
        parts.append(f'<text x="{x:.0f}" y="{y}" font-weight="{weight}">{escape(words)}</text>')

    def bar(x, y, width, side):
        size = f'width="{width:.1f}" height="{_BAR - 3}"'
        parts.append(f'<rect x="{x}" y="{y}" {size} rx="2" fill="{_COLOURS[side]}"/>')

    text(8, 19, "Tokens a second", "bold")
    for index, side in enumerate(sides):
        bar(_LABELS + index * 110, 9, _BAR - 3, side)
        text(_LABELS + index * 110 + 17, 19, side)
    for index, measure in enumerate(measures):
        text(_LABELS + index * _PANEL, 46, measure, "bold")
    for model, by_measure in speeds.items():
        text(8, top + len(sides) * _BAR // 2 + 3, model)
        for index, by_side in enumerate(by_measure.values()):
            left, fastest = _LABELS + index * _PANEL, max(by_side.values())
            for row, (side, speed) in enumerate(by_side.items()):
                width = speed / fastest * (_PANEL - 55)
                bar(left, top + row * _BAR, width, side)
                text(left + width + 5, top + row * _BAR + 10, figure(speed))
        top += (len(sides) + 1) * _BAR
    size = f'width="{_LABELS + len(measures) * _PANEL}" height="{top}"'
    style = 'font-family="sans-serif" font-size="12" fill="#7a7f87"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )
