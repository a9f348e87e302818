"""The table of variants and its plot, as lines of a terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rushlight.lab.evaluation.plot import Plot, plot_of
from rushlight.lab.evaluation.table import TableColumn, VariantRow, columns, recommend

_GAP = "  "
_PLOT_WIDTH, _LINES_A_TICK = 48, 2


def variant_lines(rows: Sequence[VariantRow], max_kl: float, notes: Iterable[str]) -> Iterator[str]:
    width = shutil.get_terminal_size((120, 24)).columns
    yield from _table(columns(rows), width)
    if plot := plot_of(rows, max_kl):
        yield from ("", *_plot(plot))
    paragraphs = list(notes)
    if len(rows) > 1 or rows[0].kl is not None:
        advice = recommend(rows, max_kl)
        paragraphs += ["", f"Ship {advice.name}. " * bool(advice.name) + advice.reason]
    for text in ("", *paragraphs) if paragraphs else ():
        yield textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)


def _table(table: list[TableColumn], width: int) -> Iterator[str]:
    """Columns that do not fit go in a further block, under the names again."""
    names, *figures = ([column.title, column.unit, *column.cells] for column in table)
    start = [name.ljust(max(map(len, names))) for name in names]
    lines = start
    for cells in figures:
        wide = max(map(len, cells))
        if lines is not start and len(lines[0]) + len(_GAP) + wide > width:
            yield from (*(line.rstrip() for line in lines if line.strip()), "")
            lines = start
        lines = [line + _GAP + cell.rjust(wide) for line, cell in zip(lines, cells, strict=True)]
    yield from (line.rstrip() for line in lines if line.strip())


def _plot(plot: Plot) -> Iterator[str]:
    last = (len(plot.quality.ticks) - 1) * _LINES_A_TICK
    limit = None if plot.limit is None else round(plot.limit * last)
    ticks = {round(share * last): label for share, label in plot.quality.ticks}
    margin = max(map(len, ticks.values()))
    yield f"{plot.quality.title}. Up and to the right is better."
    for line in range(last + 1):
        cells = list(("- " if line == limit else "  ") * (_PLOT_WIDTH // 2) + " ")
        here = sorted(
            (p for p in plot.points if round(p.down * last) == line), key=lambda p: p.across
        )
        for point in here:
            cells[round(point.across * _PLOT_WIDTH)] = "*"
        names = ", ".join(point.name for point in here) or "limit" * (line == limit)
        yield f"{ticks.get(line, ''):>{margin}} |{''.join(cells)} {names}".rstrip()
    yield f"{'':{margin}} +{'-' * (_PLOT_WIDTH + 1)}"
    scale = ""
    for share, label in plot.speed.ticks:
        scale = scale.ljust(round(share * _PLOT_WIDTH) - len(label) // 2) + label
    yield f"{'':{margin}}  {scale}  {plot.speed.title}"
