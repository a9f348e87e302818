"""Reads a method's XNNPACK graphs, and plans those that the native runtime can run faster.

Those are made of quantized or float16 linear layers, and of arithmetic element by element. A graph
with anything else stays with XNNPACK.

A plan is a series of stages that read and write slots. The first slots are the call's arguments,
and further ones hold what a stage leaves for a later one.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from rushlight.engine.pte import xnnpack_slots as fbs
from rushlight.engine.pte.flatbuffer import FlatbufferTable
from rushlight.engine.pte.program_file import XNNPACK, ProgramFile, ProgramMethod
from rushlight.engine.pte.records import ByteRange, TensorSpec, XnnpackGraph
from rushlight.engine.pte.xnnpack_graph import GraphValue, read_nodes, read_values

_NODE, _TYPE = fbs.XNodeUnionCodes, fbs.XNNDatatypeCodes
_BINARY = {
    _NODE.XNN_ADD: "add",
    _NODE.XNN_DIV: "divide",
    _NODE.XNN_MINIMUM: "minimum",
    _NODE.XNN_MULTIPLY: "multiply",
    _NODE.XNN_SUBTRACT: "subtract",
}
_UNARY = {
    _NODE.XNN_SIGMOID: "sigmoid",
    _NODE.XNN_CONVERT: "copy",
    _NODE.XNN_COPY: "copy",
    _NODE.XNN_NEGATE: "negate",
    _NODE.XNN_SQUARE: "square",
    _NODE.XNN_RECIPROCAL_SQUARE_ROOT: "inverse_root",
}
_NO_VALUE, _NOTHING = 2**32 - 1, ByteRange(0, 0)
_GROUP_UNIT, _DEEPEST, _HIGHEST_RANK = 32, 32768, 5


class LayerPlan(NamedTuple):
    output_slot: int
    outputs: int
    weights: ByteRange
    scales: ByteRange
    bias: ByteRange
    half_bias: bool
    wide_weights: bool
    """They are stored as float32, and are to be rounded to float16."""


class LinearPlan(NamedTuple):
    bits: int
    depth: int
    group: int
    input_slot: int
    layers: list[LayerPlan]


class ElementStep(NamedTuple):
    """`left` and `right` count the stage's inputs first, and then the steps."""

    operation: str
    left: int
    right: int
    output_slot: int
    joined_rank: int
    half: bool


class ElementwisePlan(NamedTuple):
    input_slots: list[int]
    steps: list[ElementStep]


@dataclass(frozen=True)
class DelegatePlan:
    name_offset: int
    stages: Sequence[LinearPlan | ElementwisePlan] = ()

    @property
    def linear(self) -> list[LinearPlan]:
        return [stage for stage in self.stages if isinstance(stage, LinearPlan)]


class _Unplannable(Exception):
    pass


class _Arithmetic(NamedTuple):
    """A node, by the ids of its values."""

    operation: str
    left: int
    right: int
    result: int
    joined_rank: int = 0


class _Planner:
    def __init__(self, file: ProgramFile, graph: XnnpackGraph, arguments: int) -> None:
        self._file, self._graph = file, graph
        self._outputs = range(arguments - graph.output_count, arguments)
        self._values = read_values(graph.root)
        self._slots = {i: v.argument for i, v in self._values.items() if v.argument >= 0}
        self._free_slots = count(arguments)
        self._known = {i for i, slot in self._slots.items() if slot < self._outputs.start}
        self._quantized: dict[int, int] = {}
        """For each value that is quantized token by token, the one that it was made from."""
        self._stages: list[LinearPlan | list[_Arithmetic]] = []

    def stages(self) -> list[LinearPlan | ElementwisePlan]:
        for kind, node in read_nodes(self._graph.root):
            if kind == _NODE.XNN_FULLY_CONNECTED:
                self._add_layer(node)
            elif kind != _NODE.XNN_CONVERT or not self._note_quantizing(node):
                self._add_arithmetic(self._arithmetic(kind, node))
        given = sorted(self._values[i].argument for i in self._known)
        _require([slot for slot in given if slot >= self._outputs.start] == list(self._outputs))
        arithmetic = [stage for stage in self._stages if isinstance(stage, list)]
        for nodes in arithmetic:
            for value in _taken_from_outside(nodes):
                self._slot(value)
        return [self._elementwise(s) if isinstance(s, list) else s for s in self._stages]

    def _slot(self, value: int) -> int:
        if value not in self._slots:
            self._slots[value] = next(self._free_slots)
        return self._slots[value]

    def _float(self, value: int) -> GraphValue:
        found = self._values.get(value)
        if not (found and found.is_float and not found.constant):
            raise _Unplannable
        return found

    def _operand(self, value: int) -> GraphValue:
        _require(value in self._known)
        return self._float(value)

    def _result(self, value: int) -> GraphValue:
        _require(value not in self._known)
        self._known.add(value)
        return self._float(value)

    def _note_quantizing(self, node: FlatbufferTable) -> bool:
        slots = fbs.XNNNode1x1Slots
        source, target, flags = _ids(node, slots.INPUT_ID, slots.OUTPUT_ID, slots.FLAGS)
        found = self._values.get(target)
        if not (found and found.quantization and found.datatype == _TYPE.XNN_DATATYPE_QDINT8):
            return False
        row_rank = found.quantization.number(fbs.PerTokenDynamicQuantSlots.NUM_NONBATCH_DIMS, "i")
        _require(row_rank == 1 and not flags)
        self._quantized[target] = source
        return True

    def _arithmetic(self, kind: int, node: FlatbufferTable) -> _Arithmetic:
        unary, binary, cat = fbs.XNNNode1x1Slots, fbs.XNNNode2x1Slots, fbs.XNNCatSlots
        if kind in _BINARY:
            left, right, out = _ids(node, binary.INPUT1_ID, binary.INPUT2_ID, binary.OUTPUT_ID)
            return _Arithmetic(_BINARY[kind], left, right, out)
        if kind in _UNARY:
            source, out = _ids(node, unary.INPUT_ID, unary.OUTPUT_ID)
            return _Arithmetic(_UNARY[kind], source, source, out)
        _require(kind == _NODE.XNN_CONCATENATE2)
        left, right, out, axis = _ids(node, cat.INPUT1_ID, cat.INPUT2_ID, cat.OUTPUT_ID, cat.AXIS)
        _require(len(self._float(out).shape) == axis + 1)
        return _Arithmetic("join", left, right, out, axis + 1)

    def _add_arithmetic(self, node: _Arithmetic) -> None:
        self._operand(node.left)
        self._operand(node.right)
        self._result(node.result)
        if self._stages and isinstance(last := self._stages[-1], list):
            last.append(node)
        else:
            self._stages.append([node])

    def _elementwise(self, nodes: list[_Arithmetic]) -> ElementwisePlan:
        inputs = _taken_from_outside(nodes)
        numbers = {value: n for n, value in enumerate([*inputs, *(node.result for node in nodes)])}
        steps = [
            ElementStep(
                node.operation,
                numbers[node.left],
                numbers[node.right],
                self._slots.get(node.result, -1),
                node.joined_rank,
                self._values[node.result].is_half,
            )
            for node in nodes
        ]
        return ElementwisePlan([self._slots[value] for value in inputs], steps)

    def _add_layer(self, node: FlatbufferTable) -> None:
        slots = fbs.XNNFullyConnectedSlots
        taken, out, flags = _ids(node, slots.INPUT1_ID, slots.OUTPUT_ID, slots.FLAGS)
        weights_id, bias_id = _ids(node, slots.FILTER_ID, slots.BIAS_ID)
        weights, bias = self._values.get(weights_id), self._values.get(bias_id)
        if flags or not (weights and weights.constant and len(weights.shape) == 2):
            raise _Unplannable
        _require(bias_id == _NO_VALUE or bool(bias and bias.is_float and bias.constant))
        source = self._quantized.get(taken, taken)
        _require(self._operand(source).is_half == self._result(out).is_half)
        (outputs, depth), (bits, group, scales) = weights.shape, self._scaling(weights)
        _require(taken in self._quantized if bits < 16 else self._operand(taken).is_half)
        _require(0 < group <= depth <= _DEEPEST and not depth % group and 0 < outputs < 2**31)
        added = self._constant(bias.constant) if bias else _NOTHING
        stored = self._constant(weights.constant), scales, added, bool(bias and bias.is_half)
        layer = LayerPlan(
            self._slot(out), outputs, *stored, weights.is_float and not weights.is_half
        )
        # Layers that share their input are one stage, and it is quantized once.
        shared = bits, depth, group, self._slot(source)
        for stage in self._stages:
            if isinstance(stage, LinearPlan) and stage[:-1] == shared:
                stage.layers.append(layer)
                return
        self._stages.append(LinearPlan(*shared, [layer]))

    def _scaling(self, weights: GraphValue) -> tuple[int, int, ByteRange]:
        """The weights' bits, how many of them share a scale, and the scales."""
        depth, scaling = weights.shape[1], weights.quantization
        if weights.is_float:
            return 16, depth, _NOTHING
        if scaling and weights.datatype == _TYPE.XNN_DATATYPE_QBINT4:
            grouped = fbs.PerChannelGroupQuantSlots
            bits, group = 4, scaling.number(grouped.GROUP_SIZE, "i")
            scales, axis = _ids(scaling, grouped.SCALE_BUFFER_IDX, grouped.CHANNEL_DIM)
        elif scaling and weights.datatype == _TYPE.XNN_DATATYPE_QCINT8:
            per_row = fbs.PerChannelQuantSlots
            bits, group = 8, depth
            scales, axis = _ids(scaling, per_row.SCALE_BUFFER_IDX, per_row.CHANNEL_DIM)
        else:
            raise _Unplannable
        _require(scales != 0 and axis == 0 and not group % _GROUP_UNIT)
        return bits, group, self._constant(scales)

    def _constant(self, index: int) -> ByteRange:
        return self._file.graph_constant(self._graph, index)


def plan_delegates(file: ProgramFile, method: ProgramMethod) -> list[DelegatePlan]:
    """One plan for each XNNPACK delegate, in the order in which they are loaded."""
    calls: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for call in method.instructions:
        if call.kind == "delegate":
            calls[call.target].append(call.arguments)
    return [
        DelegatePlan(
            delegate.name_offset, _stages(file, method, file.graph(delegate), calls[index])
        )
        for index, delegate in enumerate(method.delegates)
        if delegate.backend == XNNPACK
    ]


def _stages(
    file: ProgramFile,
    method: ProgramMethod,
    graph: XnnpackGraph | None,
    calls: list[tuple[int, ...]],
) -> Sequence[LinearPlan | ElementwisePlan]:
    if not graph or len(calls) != 1 or not _suits(method, calls[0], graph):
        return ()
    try:
        return _Planner(file, graph, len(calls[0])).stages()
    except _Unplannable:
        return ()


def _ids(table: FlatbufferTable, *slots: int) -> list[int]:
    return [table.number(slot, "I") for slot in slots]


def _require(holds: bool) -> None:
    if not holds:
        raise _Unplannable


def _taken_from_outside(nodes: list[_Arithmetic]) -> list[int]:
    operands = {value for node in nodes for value in (node.left, node.right)}
    return sorted(operands - {node.result for node in nodes})


def _suits(method: ProgramMethod, arguments: tuple[int, ...], graph: XnnpackGraph) -> bool:
    first_output = len(arguments) - graph.output_count
    inputs, outputs = arguments[:first_output], arguments[first_output:]
    # A call may also pass the size of a dynamic dimension, which the graph does not use.
    tensors = [value for value in map(method.value, inputs) if not isinstance(value, int)]
    return (
        len(tensors) == graph.input_count
        # An output is resized before the inputs are read, so it must be none of them.
        and len(set(outputs) - set(inputs)) == graph.output_count
        and all(map(_is_plain, (*tensors, *map(method.value, outputs))))
    )


def _is_plain(value: object) -> bool:
    return (
        isinstance(value, TensorSpec)
        and value.dtype in ("float32", "float16")
        and value.contiguous
        and len(value.shape) <= _HIGHEST_RANK
        and 0 not in value.shape
    )
