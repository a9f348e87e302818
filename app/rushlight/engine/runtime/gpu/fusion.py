"""Joins a run of arithmetic, such as a gated activation, into one compiled kernel."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import mlx.core as mx

from rushlight.engine.runtime.gpu.operations import ELEMENTWISE, Operation
from rushlight.engine.runtime.gpu.terms import Term

_Formula = int | tuple[Any, ...]
"""The number of an input, or an operation's name and a formula for each of its operands."""

# Metal binds at most 31 buffers to a kernel. This many terms cannot need more.
_MOST_TERMS = 12


class Fusion:
    def __init__(self, terms: Sequence[Term], results: Sequence[Term]) -> None:
        """`terms` are all that a call computes, each after its operands."""
        users: dict[Term, list[Term]] = defaultdict(list)
        for term in terms:
            for operand in term.operands:
                users[operand].append(term)
        self.inner: set[Term] = set()
        """The terms that their only user computes."""
        sizes: dict[Term, int] = {}
        for term in filter(_is_arithmetic, terms):
            sizes[term] = 1
            for operand in term.operands:
                is_private = (
                    operand in sizes and users[operand] == [term] and operand not in results
                )
                if is_private and sizes[term] + sizes[operand] <= _MOST_TERMS:
                    sizes[term] += sizes[operand]
                    self.inner.add(operand)

    def kernel_for(self, term: Term) -> tuple[Operation, list[Term]] | None:
        """With the terms that it takes. None where one of MLX's own kernels does as well."""
        # Uncompiled, each broadcast and each cast is an operation of its own.
        broadcasts = len({len(operand.shape) for operand in term.operands}) > 1
        is_long = term.operation == "gelu" or not self.inner.isdisjoint(term.operands)
        if not (_is_arithmetic(term) and (is_long or broadcasts)):
            return None
        inputs: dict[Term, int] = {}

        def formula(part: Term) -> _Formula:
            if part is term or part in self.inner:
                return part.operation, *map(formula, part.operands)
            return inputs.setdefault(part, len(inputs))

        whole = formula(term)
        return _compiled(whole) if compiles_kernels() else _spelled_out(whole), list(inputs)


def _is_arithmetic(term: Term) -> bool:
    return term.operation in ELEMENTWISE and len(term.operands) == len(term.arguments)


def compiles_kernels() -> bool:
    """MLX's CPU device would run a C++ compiler for each, which takes seconds."""
    return bool(mx.default_device().type == mx.gpu)


@cache
def _compiled(formula: _Formula) -> Operation:
    return mx.compile(_spelled_out(formula), shapeless=True)


def _spelled_out(formula: _Formula) -> Operation:
    return lambda *inputs: _evaluate(formula, inputs)


def _evaluate(formula: _Formula, inputs: Sequence[mx.array]) -> Any:
    if isinstance(formula, int):
        return inputs[formula]
    name, *operands = formula
    return ELEMENTWISE[name](*(_evaluate(operand, inputs) for operand in operands))
