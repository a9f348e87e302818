"""Finds rotary positions, in the three ways that exports spell them.

A file has tables of cosines and sines, or computes them. MLX takes the frequencies, so those are
worked out from the tables, and then checked against them.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.matching import either_order, number_in, under_views
from rushlight.engine.runtime.gpu.stored import read_array
from rushlight.engine.runtime.gpu.terms import StoredArray, Term, TermGraph

_ROWS_CHECKED = 24
# An angle in float32 is off by about this share of itself.
_ANGLE_ERROR, _WAVE_ERROR = 5e-7, 1e-6


class _Waves(NamedTuple):
    frequencies: tuple[float, ...]
    amplitude: float


class _Turn(NamedTuple):
    """`first * cos - second * sin`, and `second * cos + first * sin`."""

    first: Term
    second: Term
    cos: Term
    sin: Term


class RotaryPatterns:
    def __init__(self, file: ProgramFile) -> None:
        self._file = file
        self._table_waves = cache(partial(_table_waves, file))

    def find(self, graph: TermGraph, term: Term) -> Term | None:
        last = len(term.shape) - 1
        match term:
            case Term("join", (axis, left, right)) if axis == last:
                for turn in _turns(left, right):
                    if x := _halved(graph, turn):
                        return self._rope(graph, x, turn, interleaved=False)
                return _with_unturned(graph, left, right)
            case Term("add"):
                for x, turn in _turns_by_swapping(term):
                    if _halved(graph, turn) is x:
                        return self._rope(graph, x, turn, interleaved=False)
            case Term("reshape", (Term("join", (4, left, right)), sizes)) if last == 3:
                for turn in _turns(under_views(left), under_views(right)):
                    pairs = _paired(turn)
                    if pairs and term.shape[2:] == (pairs.shape[2], 2 * pairs.shape[3]):
                        x = graph.add("reshape", pairs, sizes, shape=term.shape)
                        return self._rope(graph, x, turn, interleaved=True)
        return None

    def _rope(self, graph: TermGraph, x: Term, turn: _Turn, *, interleaved: bool) -> Term | None:
        found, width = self._waves(graph, turn.cos, turn.sin), x.shape[-1]
        if not found or len(x.shape) != 4 or len(turn.cos.shape) < 2:
            return None
        (frequencies, amplitude), start = found
        half = width // 2
        own = frequencies[:half]
        if len(own) < half or frequencies not in (own, own + own) or not all(own):
            return None
        # The waves have one row for all the heads, which tells the two layouts apart.
        *_, second, third, _ = 1, *turn.cos.shape
        tokens_first = third == 1 and (second != 1 or x.shape[1] == 1)
        if second != 1 and third != 1:
            return None
        if amplitude != 1:
            x = graph.add("multiply", x, graph.add("numbers", (amplitude,)), shape=x.shape)
        periods = graph.add("periods", own)
        x = graph.heads_first(x) if tokens_first else x
        turned = graph.add("rope", x, width, interleaved, start, periods, shape=x.shape)
        return graph.heads_first(turned) if tokens_first else turned

    def _waves(self, graph: TermGraph, cos: Term, sin: Term) -> tuple[_Waves, Any] | None:
        """With the position of the first token."""
        waves = None
        match under_views(cos), under_views(sin):
            case (
                Term("slice", (Term("constant", (cosines,)), 0, start, _)),
                Term("slice", (Term("constant", (sines,)), 0, same, _)),
            ) if start == same:
                waves = self._table_waves(cosines, sines)
            case (
                Term("take", (Term("constant", (cosines,)), Term("input", (number,)) as positions)),
                Term("take", (Term("constant", (sines,)), same)),
            ) if positions is same:
                waves, start = self._table_waves(cosines, sines), graph.add("first", number)
            case scaled_cos, scaled_sin:
                return self._computed_waves(graph, scaled_cos, scaled_sin)
        return (waves, start) if waves else None

    def _computed_waves(self, graph: TermGraph, cos: Term, sin: Term) -> tuple[_Waves, Any] | None:
        (cos, amplitude), (sin, same) = self._unscaled(cos), self._unscaled(sin)
        match cos, sin:
            case Term("cos", (Term("join", (_, angles, again)),)), Term("sin", arguments) if (
                angles is again and arguments == cos.arguments and amplitude == same
            ):
                if angles.operation == "permute" and angles.arguments[1] == (0, 2, 1):
                    angles = angles.arguments[0]
                product = under_views(angles)
            case _:
                return None
        for pair in (*either_order(product, "multiply"), *either_order(product, "matmul")):
            match [*map(under_views, pair)]:
                case Term("input", (number,)), Term("constant", (stored,)):
                    frequencies = tuple(read_array(self._file, stored).ravel().tolist())
                    return _Waves(frequencies, amplitude), graph.add("first", number)
        return None

    def _unscaled(self, term: Term) -> tuple[Term, float]:
        for wave, factor in either_order(term, "multiply"):
            if (amplitude := number_in(self._file, factor)) is not None:
                return wave, amplitude
        return term, 1.0


def _turns(left: Term, right: Term) -> Iterator[_Turn]:
    if left.operation != "subtract":
        return
    sums = [
        ({*one.arguments}, {*other.arguments})
        for one, other in either_order(right, "add")
        if one.operation == other.operation == "multiply"
    ]
    for first, cos in either_order(left.arguments[0], "multiply"):
        for second, sin in either_order(left.arguments[1], "multiply"):
            if ({second, cos}, {first, sin}) in sums:
                yield _Turn(first, second, cos, sin)


def _turns_by_swapping(term: Term) -> Iterator[tuple[Term, _Turn]]:
    """transformers' `x * cos + rotate_half(x) * sin`."""
    for straight, crossed in either_order(term, "add"):
        for swapped, sin in either_order(crossed, "multiply"):
            match swapped:
                case Term("join", (axis, Term("negate", (second,)), first)) if (
                    axis == len(swapped.shape) - 1
                ):
                    for x, cos in either_order(straight, "multiply"):
                        yield x, _Turn(first, second, cos, sin)


def _halved(graph: TermGraph, turn: _Turn) -> Term | None:
    """The channels whose two halves turn together."""
    match turn.first, turn.second:
        case Term("slice", (x, 3, 0, int(half))), Term("slice", (same, 3, start, _)) if (
            x is same and len(x.shape) == 4 and start == half == turn.second.shape[-1]
        ):
            whole: Term = x
            return whole if x.shape[-1] == 2 * half else graph.slice(x, 3, 0, 2 * half, 2 * half)
    return None


def _paired(turn: _Turn) -> Term | None:
    """The [1, tokens, heads, pairs, 2] whose neighbouring channels turn together."""
    match under_views(turn.first), under_views(turn.second):
        case Term("slice", (Term() as x, 4, 0, 1)), Term("slice", (same, 4, 1, 2)) if (
            x is same and x.shape[4:] == (2,)
        ):
            pairs: Term = x
            return pairs
    return None


def _with_unturned(graph: TermGraph, turned: Term, rest: Term) -> Term | None:
    """Where only a head's first channels turn, MLX passes the others on by itself."""
    match turned, rest:
        case (
            Term("permute", (Term("rope", (Term("permute", (part, _)), width, *options)), _)),
            Term("slice", (x, 3, start, _)),
        ) if start == width == x.shape[-1] - rest.shape[-1]:
            factors = None
            match part:
                case Term("multiply", (part, Term("numbers", (amplitude,)))):
                    factors = graph.add("numbers", amplitude * width + (1.0,) * rest.shape[-1])
            if part.operation == "slice" and part.arguments[:3] == (x, 3, 0):
                x = graph.heads_first(
                    graph.add("multiply", x, factors, shape=x.shape) if factors else x
                )
                return graph.heads_first(graph.add("rope", x, width, *options, shape=x.shape))
    return None


def _table_waves(file: ProgramFile, cosines: StoredArray, sines: StoredArray) -> _Waves | None:
    """None unless the tables are waves of the position, as a learned one would not be."""
    if cosines.shape != sines.shape or len(cosines.shape) < 2 or cosines.shape[0] < 2:
        return None

    def row(position: int) -> Any:
        rows = range(position, position + 1)
        cos, sin = (read_array(file, table, rows).ravel() for table in (cosines, sines))
        return cos.astype(np.float64) + 1j * sin

    amplitude, frequencies = float(row(0)[0].real), np.angle(row(1))
    for position in {0, *np.geomspace(1, cosines.shape[0] - 1, _ROWS_CHECKED).round().astype(int)}:
        angles = int(position) * frequencies
        errors = np.abs(row(int(position)) - amplitude * np.exp(1j * angles))
        if not np.all(errors <= amplitude * (_WAVE_ERROR + _ANGLE_ERROR * np.abs(angles))):
            return None
    return _Waves(tuple(frequencies.tolist()), amplitude)
