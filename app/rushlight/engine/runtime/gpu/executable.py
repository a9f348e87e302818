"""Terms made ready to run: their constants on the device, and the rest as a list of steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import mlx.core as mx

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.fusion import Fusion
from rushlight.engine.runtime.gpu.matrices import load_matrix
from rushlight.engine.runtime.gpu.operations import OPERATIONS, Operation
from rushlight.engine.runtime.gpu.stored import read_array
from rushlight.engine.runtime.gpu.stream import keep_memory_resident
from rushlight.engine.runtime.gpu.terms import SOURCES, Term, needed_for


class Executable:
    """Make and call it on the device's thread."""

    def __init__(
        self, file: ProgramFile, results: Sequence[Term], on_progress: Callable[[float], None]
    ) -> None:
        keep_memory_resident()
        terms = list(needed_for(results))
        varying = [term for term in terms if not term.is_constant]
        constants = _load([term for term in terms if term.is_constant], file, on_progress)
        self._start: list[Any] = []
        """A call's values before its first step. Only the constants and plain values are there."""
        self._sources: list[tuple[int, str, int]] = []
        self._steps: list[tuple[int, Operation, list[int]]] = []
        slots: dict[Term, int] = {}

        def slot(value: Any) -> int:
            if not isinstance(value, Term):
                self._start.append(value)
                return len(self._start) - 1
            if value not in slots:
                slots[value] = len(self._start)
                self._start.append(constants.get(value))
            return slots[value]

        fusion = Fusion(varying, results)
        for term in varying:
            if term.operation in SOURCES:
                self._sources.append((slot(term), term.operation, term.arguments[0]))
            elif term not in fusion.inner:
                plain = OPERATIONS[term.operation], term.arguments
                operation, arguments = fusion.kernel_for(term) or plain
                self._steps.append((slot(term), operation, [*map(slot, arguments)]))
        self._results = [*map(slot, results)]
        self.is_quantized = any(term.operation == "quantized_linear" for term in varying)
        self.memory = sum(array.nbytes for value in self._start for array in _arrays(value))

    def __call__(self, sources: Mapping[str, Sequence[Any]]) -> list[mx.array]:
        """Builds the results' graph, and evaluates nothing."""
        values = self._start.copy()
        for slot, kind, number in self._sources:
            values[slot] = sources[kind][number]
        for slot, operation, arguments in self._steps:
            values[slot] = operation(*[values[argument] for argument in arguments])
        return [values[slot] for slot in self._results]


def _load(
    terms: Sequence[Term], file: ProgramFile, on_progress: Callable[[float], None]
) -> dict[Term, Any]:
    """One at a time, so that no more than one is held twice."""
    stored = [term for term in terms if term.operation in ("matrix", "constant")]
    total, done = sum(term.arguments[0].data.size for term in stored), 0
    values: dict[Term, Any] = {}
    for term in terms:
        arguments = [values[each] if isinstance(each, Term) else each for each in term.arguments]
        if term.operation == "matrix":
            values[term] = load_matrix(file, arguments[0], mx.float32)
        elif term.operation == "constant":
            array = mx.array(read_array(file, arguments[0]))
            values[term] = array.astype(mx.float32) if array.dtype == mx.float16 else array
        else:
            values[term] = OPERATIONS[term.operation](*arguments)
        mx.eval(_arrays(values[term]))
        if term.operation in ("matrix", "constant"):
            done += arguments[0].data.size
            on_progress(done / max(total, 1))
    return values


def _arrays(value: Any) -> list[mx.array]:
    parts = value if isinstance(value, tuple) else (value,)
    return [part for part in parts if isinstance(part, mx.array)]
