"""A method's instructions as terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import Instruction, Placement, References, TensorSpec
from rushlight.engine.pte.state import MethodState, find_state
from rushlight.engine.runtime.gpu.delegate_terms import delegate_terms
from rushlight.engine.runtime.gpu.failures import Untranslatable, require
from rushlight.engine.runtime.gpu.kernel_terms import kernel_term
from rushlight.engine.runtime.gpu.terms import Shape, StoredArray, Term, TermGraph, needed_for

_COMPUTED_TYPES = ("float32", "int64", "int32", "bool")
_CACHES = ("cache", "write")
_CACHE_USERS = ("write", "slots", "attend_causally")
_SHARED_CACHE = "it has a cache that is not attention's alone"


class StateLayout(NamedTuple):
    caches: tuple[Shape, ...]
    """Each [1, slots, heads, size]."""
    carried: tuple[bytes, ...]
    """What each starts with, as float32."""


@dataclass(frozen=True)
class MethodTerms:
    outputs: list[Term]
    state: MethodState
    layout: StateLayout
    carried: list[Term]
    """What a call leaves in each of `state.carried`."""


def read_method(
    file: ProgramFile, name: str, graph: TermGraph, inputs: Sequence[Term] = ()
) -> MethodTerms:
    """With `inputs`, the method continues from those terms. Raises `Untranslatable`."""
    opened = file.open()  # Each read would otherwise open it again.
    terms = _MethodReader(file, name, graph).read(inputs)
    del opened
    return terms


class _MethodReader:
    def __init__(self, file: ProgramFile, name: str, graph: TermGraph) -> None:
        self._file, self._method, self._graph = file, file.methods[name], graph
        file.require_weights(self._method)
        self._state = state = find_state(file, self._method)
        self._values: dict[int, Any] = {}
        shapes = {tensor.placement: tensor.shape for tensor in self._method.tensors}
        self._caches: dict[Placement | None, Shape] = {c.placement: c.shape for c in state.caches}
        self._caches |= {c.placement: shapes[c.placement] for c in state.planned_caches}
        self._lasting: dict[Placement | None, Term] = {
            place: graph.add("cache", number, shape=shape)
            for number, (place, shape) in enumerate(self._caches.items())
        }
        """The present value of the memory that outlives a call."""

    def read(self, inputs: Sequence[Term]) -> MethodTerms:
        method, graph, state = self._method, self._graph, self._state
        self._require_plain_tensors()
        for number, index in enumerate(method.input_indices):
            shape = self._tensor(index).shape
            self._values[index] = (
                inputs[number] if inputs else graph.add("input", number, shape=shape)
            )
        for step in method.instructions:
            try:
                self._follow(step)
            except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
                raise Untranslatable(f"it calls {step.name} in a way that is not known") from error
        outputs = [self._read(index) for index in method.output_indices]
        require(all(isinstance(each, Term) for each in outputs), "it returns more than tensors")
        carried = [
            self._lasting.get(place) or graph.add("carried", number)
            for number, place in enumerate(state.carried)
        ]
        for term in needed_for([*outputs, *carried]):
            reads_cache = any(operand.operation in _CACHES for operand in term.operands)
            require(term.operation in _CACHE_USERS or not reads_cache, _SHARED_CACHE)
        layout = StateLayout((*self._caches.values(),), (*map(self._starting, state.carried),))
        return MethodTerms(outputs, state, layout, carried)

    def _starting(self, place: Placement) -> bytes:
        require(place.size < 2**31, "it carries more than 2 GB from one call to the next")
        for tensor in self._method.tensors:
            if tensor.placement == place and (stored := self._file.data_of(tensor)):
                return self._file.read_anywhere(stored)
        return bytes(place.size)

    def _require_plain_tensors(self) -> None:
        lasting = {*self._state.carried, *self._caches}
        for tensor in self._method.tensors:
            require(tensor.contiguous, "it has a tensor with its channels last")
            if tensor.placement or not self._file.data_of(tensor):
                require(tensor.dtype in _COMPUTED_TYPES, f"it computes in {tensor.dtype}")
            if tensor.placement in lasting:
                require(tensor.dtype == "float32", f"it keeps {tensor.dtype} between calls")

    def _follow(self, step: Instruction) -> None:
        if step.kind == "delegate":
            graph = self._file.graph(self._method.delegates[step.target])
            if not graph:
                raise Untranslatable(f"it has a graph for {step.name} that cannot be read")
            taken = step.arguments[: len(step.arguments) - graph.output_count]
            results = delegate_terms(self._file, graph, self._graph, [*map(self._read, taken)])
            for place in range(len(taken), len(step.arguments)):
                self._write(step.arguments[place], results[place])
        elif step.kind == "kernel":
            self._call(step.name, step.arguments)
        else:
            require(step.kind == "free", "it branches")

    def _call(self, name: str, indices: Sequence[int]) -> None:
        *taken, result = indices
        returned = self._method.value(result)
        if name == "aten::copy_":
            self._write(taken[0], self._read(taken[1]))
            self._values[result] = self._read(taken[1])
            return
        # An out variant is also handed what it returns.
        results = returned.items if isinstance(returned, References) else (result,)
        if tuple(taken[-len(results) :]) == results:
            del taken[-len(results) :]
        elif name.endswith("out"):
            del taken[-1]
        arguments = [*map(self._read, taken)]
        match name, *arguments:
            case "aten::slice_copy.Tensor_out", Term("write") as cache, 1, start, end, 1:
                self._write(result, self._slots(cache, start, end))
            case "llama::update_cache.out", *_:
                self._update_cache(*taken)
            case "llama::custom_sdpa.out", *_:
                self._write(result, self._attend(*arguments))
            case "llama::sdpa_with_kv_cache.out", *_:
                queries, keys, values, key_cache, value_cache, start, _, *options = taken
                self._update_cache(keys, key_cache, start)
                self._update_cache(values, value_cache, start)
                taken = [queries, key_cache, value_cache, start, *options]
                self._write(result, self._attend(*map(self._read, taken)))
            case _:
                specs = [self._method.value(index) for index in results]
                terms = kernel_term(self._graph, name, arguments, specs)
                for index, term in zip(results, terms, strict=False):
                    if name == "executorch_prim::et_view.default":
                        self._values[index] = term  # It shares its base's memory, and writes none.
                    else:
                        self._write(index, term)

    def _update_cache(self, rows: int, cache: int, start: int) -> None:
        given, stored, graph = self._tensor(rows), self._tensor(cache), self._graph
        require(self._caches.get(stored.placement) == stored.shape, _SHARED_CACHE)
        term, first = self._read(rows), self._read(start)
        # An encoder fills its whole cache in each call, so it needs none.
        if given.dynamic or given.shape != stored.shape or first != 0:
            before = self._lasting[stored.placement]
            term = graph.add("write", before, graph.heads_first(term), first, shape=stored.shape)
        self._lasting[stored.placement] = term

    def _attend(
        self,
        queries: Term,
        keys: Term,
        values: Term,
        start: Term | int,
        mask: Term | None,
        _dropout: float,
        causal: bool,
        scale: float | None,
    ) -> Term:
        graph, cached = self._graph, keys.operation == values.operation == "write"
        queries, scale = graph.heads_first(queries), scale or queries.shape[-1] ** -0.5
        window = self._state.window if mask else 0
        if causal or window:
            require(cached, "its causal attention has no cache")
            call = "attend_causally", queries, keys, values, scale, start, window
            return graph.heads_first(graph.add(*call, shape=queries.shape))
        require(not (mask and cached), "it reads a whole cache through a mask")
        keys, values = (
            graph.heads_first(self._slots(each, 0, each.shape[1]) if cached else each)
            for each in (keys, values)
        )
        attended = graph.add("attend", queries, keys, values, scale, mask, shape=queries.shape)
        return graph.heads_first(attended)

    def _slots(self, cache: Term, start: Any, end: Any) -> Term:
        _, slots, heads, size = cache.shape
        rows = self._graph.add(
            "slots", cache, start or 0, end, slots, shape=(1, heads, slots, size)
        )
        return self._graph.heads_first(rows)

    def _tensor(self, index: int) -> TensorSpec:
        if not isinstance(value := self._method.value(index), TensorSpec):
            raise Untranslatable("it takes more than tensors")
        return value

    def _read(self, index: int) -> Any:
        if index in self._values:
            return self._values[index]
        value, graph = self._method.value(index), self._graph
        if isinstance(value, References):
            items = [self._read(item) for item in value.items]
            for place in value.absent:
                items.insert(place, None)
            return tuple(items)
        if not isinstance(value, TensorSpec):
            return value
        if value.placement in self._state.carried:
            flat = graph.add("carried", self._state.carried.index(value.placement))
            held = self._lasting.get(value.placement, flat)
            return graph.add("reshape", held, value.shape, shape=value.shape)
        if value.placement in self._lasting:
            return self._lasting[value.placement]
        if not (data := self._file.data_of(value)):
            raise Untranslatable("it reads a tensor through another's memory")
        return graph.add("constant", StoredArray(data, value.dtype, value.shape), shape=value.shape)

    def _write(self, index: int, term: Term) -> None:
        value = self._method.value(index)
        if isinstance(value, TensorSpec) and value.placement in self._state.carried:
            self._lasting[value.placement] = term
            self._values.pop(index, None)
        elif isinstance(value, TensorSpec) and value.placement in self._caches:
            require(term is self._lasting[value.placement], _SHARED_CACHE)
        else:
            self._values[index] = term
