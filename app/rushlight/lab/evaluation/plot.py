"""Quality against speed, as shares of a frame that the terminal, the page and the window draw.

Better is always up and to the right.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rushlight.lab.evaluation.table import VariantRow

_STEPS = 4


@dataclass(frozen=True)
class PlotPoint:
    name: str
    across: float
    down: float


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[tuple[float, str]]
    """Each one's share of the way across or down, and its label."""


@dataclass(frozen=True)
class Plot:
    points: list[PlotPoint]
    speed: Axis
    quality: Axis
    limit: float | None
    """How far down the most KL that may ship is, if that is inside the frame."""


def plot_of(rows: Sequence[VariantRow], max_kl: float) -> Plot | None:
    """By the first measure that every timed row has. None if fewer than two can be drawn."""
    timed = [row for row in rows if row.decode]
    errors = [None if row.accuracy is None else 1 - row.accuracy for row in timed]
    measures = {
        "KL from the reference, in nats": [row.divergence for row in timed],
        "Bits a byte": [row.bits_per_byte for row in timed],
        "Share of wrong answers": errors,
    }
    title = next((title for title, values in measures.items() if None not in values), None)
    if len(timed) < 2 or title is None:
        return None
    losses = [value or 0.0 for value in measures[title]]
    speed, fastest = _axis("Decode, in tokens/s", max(row.decode or 0 for row in timed))
    quality, worst = _axis(title, max(losses))
    points = [
        PlotPoint(row.name, (row.decode or 0) / fastest, loss / worst)
        for row, loss in zip(timed, losses, strict=True)
    ]
    has_limit = title.startswith("KL") and max_kl <= worst
    return Plot(points, speed, quality, max_kl / worst if has_limit else None)


def label_heights(plot: Plot, gap: float) -> list[float]:
    """Where each point's name goes, as a share of the way down: at least `gap` from the others."""
    order = sorted(range(len(plot.points)), key=lambda index: plot.points[index].down)
    heights, last = [0.0] * len(order), -math.inf
    for rank, index in enumerate(order):
        lowest = 1 - gap * (len(order) - 1 - rank)
        heights[index] = last = max(min(plot.points[index].down, lowest), last + gap)
    return heights


def _axis(title: str, largest: float) -> tuple[Axis, float]:
    """From 0 to a round number past `largest`, which is also returned."""
    rough = max(largest, 1e-4) * 1.05 / _STEPS
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * each for each in (1, 2, 2.5, 5, 10) if unit * each >= rough)
    steps = math.ceil(rough * _STEPS / step)
    return Axis(title, [(n / steps, f"{n * step:g}") for n in range(steps + 1)]), steps * step
