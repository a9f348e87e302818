"""What the patterns have in common."""

import math
from collections.abc import Iterator
from typing import Any

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.stored import read_array
from rushlight.engine.runtime.gpu.terms import Term

_VIEWS = ("reshape", "unsqueeze", "squeeze", "expand", "cast")


def either_order(term: Any, operation: str) -> Iterator[tuple[Term, Term]]:
    """The operands of a sum or a product, both ways round. Nothing for any other term."""
    if isinstance(term, Term) and term.operation == operation and len(term.operands) == 2:
        left, right = term.arguments
        yield from ((left, right), (right, left))


def under_views(term: Term) -> Term:
    """The term whose numbers these are, in the same order."""
    while term.operation in _VIEWS and _long_axes(term) == _long_axes(term.arguments[0]):
        term = term.arguments[0]
    return term


def number_in(file: ProgramFile, term: Term) -> float | None:
    """The value of a constant that has only one."""
    if term.operation == "constant" and math.prod(term.shape) == 1:
        return float(read_array(file, term.arguments[0]).item())
    return None


def _long_axes(term: Term) -> int:
    return sum(size != 1 for size in term.shape)
