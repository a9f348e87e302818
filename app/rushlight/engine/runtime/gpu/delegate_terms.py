"""An XNNPACK delegate's graph as terms."""

from collections.abc import Sequence
from typing import Any

from rushlight.engine.pte import xnnpack_slots as fbs
from rushlight.engine.pte.flatbuffer import FlatbufferTable
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import XnnpackGraph
from rushlight.engine.pte.xnnpack_graph import GraphValue, read_nodes, read_values
from rushlight.engine.runtime.gpu.failures import Untranslatable, require
from rushlight.engine.runtime.gpu.terms import StoredArray, StoredMatrix, Term, TermGraph

_NODE, _TYPE = fbs.XNodeUnionCodes, fbs.XNNDatatypeCodes
_NO_VALUE = 2**32 - 1
_BINARY = {
    _NODE.XNN_ADD: "add",
    _NODE.XNN_SUBTRACT: "subtract",
    _NODE.XNN_MULTIPLY: "multiply",
    _NODE.XNN_DIV: "divide",
    _NODE.XNN_MINIMUM: "minimum",
    _NODE.XNN_BATCH_MATRIX_MULTIPLY: "matmul",
}
_UNARY = {
    _NODE.XNN_SIGMOID: "sigmoid",
    _NODE.XNN_NEGATE: "negate",
    _NODE.XNN_RECIPROCAL_SQUARE_ROOT: "inverse_root",
    _NODE.XNN_SOFTMAX: "softmax",
    _NODE.XNN_GELU: "gelu",
    _NODE.XNN_SIN: "sin",
    _NODE.XNN_COS: "cos",
}


def delegate_terms(
    file: ProgramFile, stored: XnnpackGraph, graph: TermGraph, inputs: Sequence[Any]
) -> dict[int, Term]:
    """Its external values, by their place among the call's arguments."""
    return _DelegateReader(file, stored, graph, inputs).read()


class _DelegateReader:
    def __init__(
        self, file: ProgramFile, stored: XnnpackGraph, graph: TermGraph, inputs: Sequence[Any]
    ) -> None:
        self._file, self._stored, self._graph = file, stored, graph
        self._values = read_values(stored.root)
        self._terms: dict[int, Term] = {
            number: inputs[value.argument]
            for number, value in self._values.items()
            if 0 <= value.argument < len(inputs)
        }

    def read(self) -> dict[int, Term]:
        nodes = read_nodes(self._stored.root)
        require(nodes, "it has an XNNPACK graph that clamps")
        for kind, node in nodes:
            self._follow(kind, node)
        return {self._values[number].argument: term for number, term in self._terms.items()}

    def _follow(self, kind: int, node: FlatbufferTable) -> None:
        def operand(slot: int) -> Term:
            return self._term(node.number(slot, "I"))

        def result(slot: int, operation: str, *arguments: Any) -> None:
            number = node.number(slot, "I")
            shape = self._computed(number).shape
            self._terms[number] = self._graph.add(operation, *arguments, shape=shape)

        one, two, cat = fbs.XNNNode1x1Slots, fbs.XNNNode2x1Slots, fbs.XNNCatSlots
        shaped, linear = fbs.XNNStaticReshapeSlots, fbs.XNNFullyConnectedSlots
        match kind:
            case _ if kind in _BINARY:
                require(not node.number(two.FLAGS, "I"), "it has an XNNPACK node with flags")
                result(two.OUTPUT_ID, _BINARY[kind], operand(two.INPUT1_ID), operand(two.INPUT2_ID))
            case _ if kind in _UNARY:
                result(one.OUTPUT_ID, _UNARY[kind], operand(one.INPUT_ID))
            case _NODE.XNN_SQUARE:
                result(one.OUTPUT_ID, "multiply", operand(one.INPUT_ID), operand(one.INPUT_ID))
            case _NODE.XNN_CONVERT | _NODE.XNN_COPY:
                # A linear layer's input is rounded to int8 only for the sake of the CPU's kernels.
                self._computed(number := node.number(one.OUTPUT_ID, "I"))
                self._terms[number] = operand(one.INPUT_ID)
            case _NODE.XNN_CONCATENATE2:
                parts = operand(cat.INPUT1_ID), operand(cat.INPUT2_ID)
                result(cat.OUTPUT_ID, "join", node.number(cat.AXIS, "I"), *parts)
            case _NODE.XNN_STATIC_RESHAPE:
                sizes = tuple(size or -1 for size in node.numbers(shaped.NEW_SHAPE, "I"))
                require(sizes.count(-1) <= 1, "it has a shape with two sizes that vary")
                result(shaped.OUTPUT_ID, "reshape", operand(shaped.INPUT_ID), sizes)
            case _NODE.XNN_STATIC_TRANSPOSE:
                turned = fbs.XNNStaticTransposeSlots
                order = node.numbers(turned.PERM, "I")
                result(turned.OUTPUT_ID, "permute", operand(turned.INPUT_ID), order)
            case _NODE.XNN_FULLY_CONNECTED:
                require(not node.number(linear.FLAGS, "I"), "it has an XNNPACK node with flags")
                weights = self._weights(node.number(linear.FILTER_ID, "I"))
                bias = self._optional(node.number(linear.BIAS_ID, "I"))
                name = "quantized_linear" if weights.operation == "matrix" else "linear"
                result(linear.OUTPUT_ID, name, operand(linear.INPUT1_ID), weights, bias)
            case _NODE.XNN_DEPTHWISE_CONV2D:
                self._convolve(node)
            case _:
                raise Untranslatable(f"it uses XNNPACK's node number {kind}")

    def _convolve(self, node: FlatbufferTable) -> None:
        """Along one axis and over a few taps, which is a sum of shifted rows."""
        slots, graph = fbs.XNNNodeConvSlots, self._graph
        x, taps = (self._term(node.number(s, "I")) for s in (slots.INPUT1_ID, slots.FILTER_ID))
        # Strides, dilations, and the channels of a group.
        ones = range(slots.SUBSAMPLING_HEIGHT, slots.GROUP_OUTPUT_CHANNELS + 1)
        paddings = range(slots.PADDING_TOP, slots.PADDING_LEFT + 1)
        require(
            1 in taps.shape[1:3]
            and all(node.number(slot, "I") == 1 for slot in ones)
            and not any(node.number(slot, "I") for slot in (*paddings, slots.FLAGS)),
            "it has a convolution with padding, strides or two dimensions",
        )
        axis, number = 1 if taps.shape[2] == 1 else 2, node.number(slots.OUTPUT_ID, "I")
        shape, count = self._computed(number).shape, taps.shape[axis]
        total = self._optional(node.number(slots.BIAS_ID, "I"))
        for tap in range(count):
            rows = graph.slice(x, axis, tap, tap + 1 - count or None, shape[axis])
            term = graph.add(
                "multiply", rows, graph.slice(taps, axis, tap, tap + 1, 1), shape=shape
            )
            total = graph.add("add", total, term, shape=shape) if total else term
        assert total
        self._terms[number] = total

    def _computed(self, number: int) -> GraphValue:
        value = self._values[number]
        kinds = _TYPE.XNN_DATATYPE_FP32, _TYPE.XNN_DATATYPE_QDINT8
        require(value.datatype in kinds, f"it computes in XNNPACK's type number {value.datatype}")
        return value

    def _optional(self, number: int) -> Term | None:
        return None if number == _NO_VALUE else self._term(number)

    def _term(self, number: int) -> Term:
        value = self._values[number]
        if not value.constant:
            return self._terms[number]
        require(value.is_float, f"it has weights of XNNPACK's type number {value.datatype}")
        data = self._file.graph_constant(self._stored, value.constant)
        stored = StoredArray(data, "float16" if value.is_half else "float32", value.shape)
        return self._graph.add("constant", stored, shape=value.shape)

    def _weights(self, number: int) -> Term:
        value = self._values[number]
        kinds = _TYPE.XNN_DATATYPE_QBINT4, _TYPE.XNN_DATATYPE_QCINT8
        if not (scaling := value.quantization) or value.datatype not in kinds:
            return self._term(number)
        (rows, depth), nibbles = value.shape, value.datatype == _TYPE.XNN_DATATYPE_QBINT4
        slots = fbs.PerChannelGroupQuantSlots if nibbles else fbs.PerChannelQuantSlots
        group = scaling.number(fbs.PerChannelGroupQuantSlots.GROUP_SIZE, "i") if nibbles else depth
        index = scaling.number(slots.SCALE_BUFFER_IDX, "I")
        require(
            index and not scaling.number(slots.CHANNEL_DIM, "i") and not depth % group,
            "its weights' scales are stored in an older form",
        )
        data, factors = (
            self._file.graph_constant(self._stored, i) for i in (value.constant, index)
        )
        scales = StoredArray(factors, "bfloat16" if nibbles else "float32", (rows, depth // group))
        stored = StoredMatrix(data, rows, depth, "low nibble first" if nibbles else "bytes", scales)
        return self._graph.add("matrix", stored)
