"""Writes a published decoder's last steps again, as a program that takes several rows.

It refers to the file's own graphs and weights, and stands in for the file's flatbuffer in memory.
"""

import struct
from collections.abc import Sequence

from rushlight.engine.pte import program_slots as fbs
from rushlight.engine.pte import xnnpack_slots
from rushlight.engine.pte.contract import HEAD
from rushlight.engine.pte.dtypes import code_of
from rushlight.engine.pte.flatbuffer_writer import Fields, Number, Numbers, write_flatbuffer
from rushlight.engine.pte.program_file import XNNPACK, ProgramFile, ProgramMethod
from rushlight.engine.pte.records import ByteRange, Instruction, References, TensorSpec
from rushlight.engine.pte.xnnpack_graph import constant_keys, read_nodes

_ROWS = 32
_ALIGNMENT = 128
# It goes in after the flatbuffer's root offset and identifier.
_HEADER = struct.Struct("<4sIQQQ")

_NODE = xnnpack_slots.XNodeUnionCodes
# Each of these treats every row alone, whatever their number.
_ROW_NODES = {
    _NODE.XNN_ADD,
    _NODE.XNN_CONVERT,
    _NODE.XNN_COPY,
    _NODE.XNN_DIV,
    _NODE.XNN_FULLY_CONNECTED,
    _NODE.XNN_MINIMUM,
    _NODE.XNN_MULTIPLY,
    _NODE.XNN_RECIPROCAL_SQUARE_ROOT,
    _NODE.XNN_SQUARE,
    _NODE.XNN_SUBTRACT,
}
_MEAN = "aten::mean.out"
_ROW_KERNELS = {
    _MEAN,
    "aten::_to_copy.out",
    "aten::add.out",
    "aten::mul.out",
    "aten::pow.Tensor_Scalar_out",
    "aten::rsqrt.out",
    "dim_order_ops::_to_dim_order_copy.out",
}


class _NotByRows(Exception):
    pass


def head_program(
    file: ProgramFile, method: ProgramMethod, row: int, steps: Sequence[Instruction]
) -> ProgramFile | None:
    """`steps` make the logits from the value `row`. None unless they could for several rows."""
    try:
        return file.with_program(_HeadWriter(file, method).write(row, steps))
    except _NotByRows:
        return None


class _HeadWriter:
    def __init__(self, file: ProgramFile, method: ProgramMethod) -> None:
        self._file, self._method = file, method
        self._base = len(file.flatbuffer)
        """Where the segments are counted from."""
        self._values: list[Fields] = []
        self._numbers: dict[int, int] = {}
        """For the index of each value that has been taken over, its new one."""
        self._operators: list[str] = []
        self._delegates: list[Fields] = []
        self._segments = [ByteRange(self._base, file.size - self._base)]
        self._constants, self._keys, self._arena = [0], set[str](), 0

    def write(self, row: int, steps: Sequence[Instruction]) -> bytes:
        plan, program, named = fbs.ExecutionPlanSlots, fbs.ProgramSlots, fbs.NamedDataSlots
        inputs = Numbers("i", [self._value(row, is_result=True)])
        instructions = [self._instruction(step) for step in steps]
        outputs = Numbers("i", [self._value(self._method.output_indices[0])])
        operators = (name.partition(".") for name in self._operators)
        method: Fields = {
            plan.NAME: HEAD,
            plan.VALUES: self._values,
            plan.INPUTS: inputs,
            plan.OUTPUTS: outputs,
            plan.CHAINS: [{fbs.ChainSlots.INSTRUCTIONS: instructions}],
            plan.OPERATORS: [
                {fbs.OperatorSlots.NAME: name, fbs.OperatorSlots.OVERLOAD: overload}
                for name, _, overload in operators
            ],
            plan.DELEGATES: self._delegates,
            plan.NON_CONST_BUFFER_SIZES: Numbers("q", [0, self._arena]),
        }
        own = self._file.named_data
        keyed: list[Fields] = [
            {named.KEY: key, named.SEGMENT_INDEX: self._segment(own[key])}
            for key in sorted(self._keys & own.keys())
        ]
        segments: list[Fields] = [
            {
                fbs.DataSegmentSlots.OFFSET: Number("Q", self._from_base(part)),
                fbs.DataSegmentSlots.SIZE: Number("Q", part.size),
            }
            for part in self._segments
        ]
        root: Fields = {
            program.EXECUTION_PLAN: [method],
            program.SEGMENTS: segments,
            program.CONSTANT_SEGMENT: {
                fbs.SubsegmentOffsetsSlots.OFFSETS: Numbers("Q", self._constants)
            },
            program.NAMED_DATA: keyed,
        }
        return self._with_header(write_flatbuffer(root, b"ET12"))

    def _with_header(self, data: bytes) -> bytes:
        size, root = len(data) + _HEADER.size, int.from_bytes(data[:4], "little") + _HEADER.size
        _require(size <= self._base)
        header = _HEADER.pack(b"eh00", _HEADER.size, size, self._base, self._file.size - self._base)
        return root.to_bytes(4, "little") + data[4:8] + header + data[8:]

    def _instruction(self, step: Instruction) -> Fields:
        kinds, slots = fbs.InstructionArgumentsCodes, fbs.InstructionSlots
        if step.kind == "delegate":
            kind, results = kinds.DELEGATE_CALL, self._add_delegate(step)
            call: Fields = {
                fbs.DelegateCallSlots.DELEGATE_INDEX: Number("i", len(self._delegates) - 1)
            }
        else:
            _require(step.name in _ROW_KERNELS and (step.name != _MEAN or self._is_row_mean(step)))
            kind, results = kinds.KERNEL_CALL, step.arguments[-1:]
            call = {fbs.KernelCallSlots.OP_INDEX: Number("i", len(self._operators))}
            self._operators.append(step.name)
        arguments = [self._value(index, is_result=index in results) for index in step.arguments]
        call[fbs.KernelCallSlots.ARGS] = Numbers("i", arguments)
        return {slots.INSTR_ARGS_TYPE: Number("B", kind), slots.INSTR_ARGS: call}

    def _is_row_mean(self, step: Instruction) -> bool:
        match [self._method.value(index) for index in step.arguments[1:2]]:
            case [References((axis,))]:
                return self._method.value(axis) in (1, -1)
        return False

    def _add_delegate(self, step: Instruction) -> tuple[int, ...]:
        """Returns its results."""
        stored = self._method.delegates[step.target]
        graph = self._file.graph(stored)
        assert graph
        kinds = {kind for kind, _ in read_nodes(graph.root)}
        _require(bool(kinds) and kinds <= _ROW_NODES)
        self._keys |= constant_keys(graph.root)
        slots, where = fbs.BackendDelegateSlots, fbs.BackendDelegateDataReferenceSlots
        place: Fields = {where.LOCATION: Number("b", 1), where.INDEX: self._segment(stored.blob)}
        self._delegates.append({slots.ID: XNNPACK, slots.PROCESSED: place, slots.COMPILE_SPECS: []})
        return step.arguments[-graph.output_count :]

    def _segment(self, part: ByteRange) -> Number:
        self._segments.append(part)
        return Number("I", len(self._segments) - 1)

    def _from_base(self, part: ByteRange) -> int:
        _require(part.offset >= self._base)  # Otherwise it lies in the flatbuffer that is replaced.
        return part.offset - self._base

    def _value(self, index: int, *, is_result: bool = False) -> int:
        if index in self._numbers:
            return self._numbers[index]
        kinds, only = fbs.KernelTypesCodes, fbs.ONLY_FIELD
        fields: Fields
        match value := self._method.value(index):
            case None:
                kind, fields = kinds.NULL, {}
            case bool():
                kind, fields = kinds.BOOL, {only: Number("?", value)}
            case int():
                kind, fields = kinds.INT, {only: Number("q", value)}
            case float():
                kind, fields = kinds.DOUBLE, {only: Number("d", value)}
            case References(items) if all(type(self._method.value(i)) is int for i in items):
                kind, fields = kinds.INT_LIST, {only: Numbers("q", [*map(self._value, items)])}
            case TensorSpec(contiguous=True):
                kind, fields = kinds.TENSOR, (self._rows if is_result else self._constant)(value)
            case _:
                raise _NotByRows
        self._numbers[index] = len(self._values)
        self._values.append(
            {fbs.EValueSlots.VAL_TYPE: Number("B", kind), fbs.EValueSlots.VAL: fields}
        )
        return self._numbers[index]

    def _rows(self, tensor: TensorSpec) -> Fields:
        """A tensor of one row, made to hold several in memory of its own."""
        place, slots = tensor.placement, fbs.AllocationDetailsSlots
        if not place or tensor.shape[:-1] != (1,) or tensor.dtype not in ("float32", "float16"):
            raise _NotByRows
        offset, size = self._arena, place.size * _ROWS
        self._arena += size + -size % _ALIGNMENT
        _require(self._arena < 2**32)
        return _tensor(tensor.dtype, (_ROWS, tensor.shape[1])) | {
            fbs.TensorSlots.SHAPE_DYNAMISM: Number("b", 1),
            fbs.TensorSlots.ALLOCATION_INFO: {
                slots.MEMORY_ID: Number("I", 1),
                slots.MEMORY_OFFSET_LOW: Number("I", offset),
            },
        }

    def _constant(self, tensor: TensorSpec) -> Fields:
        _require(not tensor.placement)
        fields, extra = _tensor(tensor.dtype, tensor.shape), fbs.ExtraTensorInfoSlots
        if tensor.external_size is not None:
            named: Fields = {
                extra.FULLY_QUALIFIED_NAME: tensor.name,
                extra.LOCATION: Number("b", 1),
            }
            return fields | {fbs.TensorSlots.EXTRA_TENSOR_INFO: named}
        if not tensor.stored:
            raise _NotByRows
        self._constants.append(self._from_base(tensor.stored))
        return fields | {fbs.TensorSlots.DATA_BUFFER_IDX: Number("I", len(self._constants) - 1)}


def _tensor(dtype: str, shape: Sequence[int]) -> Fields:
    code, slots = code_of(dtype), fbs.TensorSlots
    if code is None:
        raise _NotByRows
    return {
        slots.SCALAR_TYPE: Number("b", code),
        slots.SIZES: Numbers("i", shape),
        slots.DIM_ORDER: Numbers("B", range(len(shape))),
    }


def _require(holds: bool) -> None:
    if not holds:
        raise _NotByRows
