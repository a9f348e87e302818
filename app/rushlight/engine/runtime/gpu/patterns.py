"""Finds the groups of terms that MLX has one operation for.

A group that is not found still runs, an operation at a time.
"""

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.matching import either_order, number_in
from rushlight.engine.runtime.gpu.rotary import RotaryPatterns
from rushlight.engine.runtime.gpu.terms import Term, TermGraph


class Patterns:
    """A `TermGraph`'s `rewrite`. Each pattern is known by its last term."""

    def __init__(self, file: ProgramFile) -> None:
        self._file, self._rotary = file, RotaryPatterns(file)

    def __call__(self, graph: TermGraph, term: Term) -> Term | None:
        match term:
            case Term("multiply"):
                return self._rms_norm(graph, term) or _weighted_norm(graph, term)
            case Term("permute", (_, order)) if order == tuple(range(len(order))):
                return term.operands[0]
            case Term("permute", (Term("permute", (x, first)), second)):
                return graph.permute(x, tuple(first[axis] for axis in second))
            case Term("reshape", (Term("reshape", (x, _)), sizes)):
                return graph.add("reshape", x, sizes, shape=term.shape)
            case Term("reshape", (Term("hadamard", (Term("reshape", (x, _)) as blocks,)), _)) if (
                x.shape == term.shape
            ):
                return graph.add("rotate", x, blocks.shape[-1], shape=x.shape)
            case Term("last_rows", (Term("linear" | "quantized_linear") as layer, rows)):
                x, *weights = layer.arguments
                last = graph.add("last_rows", x, rows, shape=x.shape)
                return graph.add(layer.operation, last, *weights, shape=term.shape)
        return self._rotary.find(graph, term)

    def _rms_norm(self, graph: TermGraph, term: Term) -> Term | None:
        for x, factor in either_order(term, "multiply"):
            if factor.operation != "inverse_root":
                continue
            for mean, small in either_order(factor.arguments[0], "add"):
                match mean:
                    case Term("mean", (Term("multiply", squared), (axis,), True)) if (
                        squared == (x, x)
                        and axis in (-1, len(x.shape) - 1)
                        and (epsilon := number_in(self._file, small)) is not None
                    ):
                        return graph.add("rms_norm", x, None, epsilon, shape=x.shape)
        return None


def _weighted_norm(graph: TermGraph, term: Term) -> Term | None:
    """A norm takes in its weights, and then the factors of the quantized layer after it."""
    for norm, factors in either_order(term, "multiply"):
        if (
            norm.operation == "rms_norm"
            and factors.is_constant
            and factors.shape == norm.shape[-1:]
        ):
            x, weights, epsilon = norm.arguments
            if weights:
                factors = graph.add("multiply", weights, factors, shape=factors.shape)
            return graph.add("rms_norm", x, factors, epsilon, shape=x.shape)
    return None
