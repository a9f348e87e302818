"""What a method computes, as pure operations on values, with no memory plan and no delegates."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rushlight.engine.pte.records import ByteRange

Shape = tuple[int, ...]

SOURCES = frozenset({"input", "first", "rows", "cache", "carried"})
"""The operations whose values each call supplies."""


class StoredArray(NamedTuple):
    data: ByteRange
    dtype: str
    shape: Shape


class StoredMatrix(NamedTuple):
    """Signed integers [rows, depth], with a scale for each of a row's groups."""

    data: ByteRange
    rows: int
    depth: int
    packing: Literal["bytes", "low nibble first", "high nibble first"]
    scales: StoredArray


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Term:
    """`operation` is a name in `operations.py`. An argument is a term or a plain value."""

    operation: str
    arguments: tuple[Any, ...]
    shape: Shape
    """Where a size varies from call to call, this has one that it may take."""
    number: int
    """Higher than those of its operands."""
    is_constant: bool

    @property
    def operands(self) -> list["Term"]:
        return [argument for argument in self.arguments if isinstance(argument, Term)]


class TermGraph:
    """Equal terms are one object, so a pattern may compare by identity and no weight loads twice.

    `rewrite` sees each new term, and may give another that has the same value.
    """

    def __init__(self, rewrite: Callable[["TermGraph", Term], Term | None] | None = None) -> None:
        self._rewrite = rewrite
        self._terms: dict[tuple[Any, ...], Term] = {}

    def add(self, operation: str, *arguments: Any, shape: Shape = ()) -> Term:
        arguments = tuple(map(self._flat, arguments))
        key = operation, arguments, tuple(map(type, arguments))
        if key not in self._terms:
            constant = operation not in SOURCES and all(
                each.is_constant for each in arguments if isinstance(each, Term)
            )
            term = self._terms[key] = Term(operation, arguments, shape, len(self._terms), constant)
            if self._rewrite:
                self._terms[key] = self._rewrite(self, term) or term
        return self._terms[key]

    def permute(self, x: Term, order: Shape) -> Term:
        order = tuple(axis % len(order) for axis in order)
        return self.add("permute", x, order, shape=tuple(x.shape[axis] for axis in order))

    def heads_first(self, x: Term) -> Term:
        """From ExecuTorch's [1, tokens, heads, size] to MLX's order, or back."""
        return self.permute(x, (0, 2, 1, 3))

    def slice(self, x: Term, axis: int, start: Any, end: Any, size: int) -> Term:
        axis %= len(x.shape)
        shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
        return self.add("slice", x, axis, start or 0, end, shape=shape)

    def _flat(self, argument: Any) -> Any:
        if type(argument) is tuple and any(isinstance(item, Term) for item in argument):
            return self.add("tuple", *argument)
        return argument


def needed_for(results: Iterable[Term]) -> Iterator[Term]:
    """Each term after its operands."""
    found, waiting = set(), list(results)
    while waiting:
        if (term := waiting.pop()) not in found:
            found.add(term)
            waiting += term.operands
    return iter(sorted(found, key=lambda term: term.number))
