"""One method of a `.pte` file: its values, instructions and delegates."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

from rushlight.engine.pte import program_slots as fbs
from rushlight.engine.pte.dtypes import dtype_of
from rushlight.engine.pte.flatbuffer import FlatbufferTable
from rushlight.engine.pte.records import (
    ByteRange,
    Instruction,
    Placement,
    References,
    StoredDelegate,
    TensorSpec,
    Value,
)

_LARGEST_ARENA = 2**48


class ProgramLayout(Protocol):
    """Where a file keeps the data that its methods refer to by index."""

    def segment(self, index: int) -> ByteRange: ...

    def inline_blob(self, index: int) -> ByteRange: ...

    def constant(self, index: int, size: int) -> ByteRange: ...

    def starting_data(self, group: int, index: int, size: int) -> ByteRange: ...


class ProgramMethod:
    """One method of a program. Its parts are read when first asked for."""

    def __init__(self, file: ProgramLayout, plan: FlatbufferTable) -> None:
        self._file, self._plan = file, plan
        self._values: dict[int, Value] = {}
        slots = fbs.ExecutionPlanSlots
        self.name = plan.text(slots.NAME)
        self.value_count = plan.length(slots.VALUES)
        self.input_indices: tuple[int, ...] = plan.numbers(slots.INPUTS, "i")
        self.output_indices: tuple[int, ...] = plan.numbers(slots.OUTPUTS, "i")
        # The format reserves entry 0; `Placement.arena` counts from the entry after it.
        self.arena_sizes: tuple[int, ...] = plan.numbers(slots.NON_CONST_BUFFER_SIZES, "q")[1:]
        if not all(0 <= size <= _LARGEST_ARENA for size in self.arena_sizes):
            raise plan.damaged()

    @property
    def table(self) -> FlatbufferTable:
        return self._plan

    @property
    def inputs(self) -> list[Value]:
        return [self.value(index) for index in self.input_indices]

    @property
    def outputs(self) -> list[Value]:
        return [self.value(index) for index in self.output_indices]

    @cached_property
    def tensors(self) -> list[TensorSpec]:
        values = map(self.value, range(self.value_count))
        return [value for value in values if isinstance(value, TensorSpec)]

    @property
    def signature(self) -> str:
        def listed(values: list[Value]) -> str:
            return ", ".join(
                f"{value.dtype} {list(value.shape)}"
                if isinstance(value, TensorSpec)
                else type(value).__name__
                for value in values
            )

        return f"({listed(self.inputs)}) -> ({listed(self.outputs)})"

    @cached_property
    def operators(self) -> list[str]:
        """Names as the runtime registers them, such as `aten::add.out`."""
        slots = fbs.OperatorSlots
        return [
            f"{operator.text(slots.NAME)}.{operator.text(slots.OVERLOAD)}".removesuffix(".")
            for operator in self._plan.tables(fbs.ExecutionPlanSlots.OPERATORS)
        ]

    @cached_property
    def delegates(self) -> list[StoredDelegate]:
        found, slots, where = [], fbs.BackendDelegateSlots, fbs.BackendDelegateDataReferenceSlots
        for delegate in self._plan.tables(fbs.ExecutionPlanSlots.DELEGATES):
            reference = self._required(delegate.table(slots.PROCESSED))
            in_segment = reference.number(where.LOCATION, "b")
            locate = self._file.segment if in_segment else self._file.inline_blob
            blob = locate(reference.number(where.INDEX, "I"))
            found.append(
                StoredDelegate(delegate.text(slots.ID), blob, delegate.vector(slots.ID)[0])
            )
        return found

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [
            self._instruction(step)
            for chain in self._plan.tables(fbs.ExecutionPlanSlots.CHAINS)
            for step in chain.tables(fbs.ChainSlots.INSTRUCTIONS)
        ]

    def instructions_from_the_end(self) -> Iterator[tuple[int, Instruction]]:
        """Each with its number, read only when it is reached. None if it has several chains."""
        chains, slot = self._plan.tables(fbs.ExecutionPlanSlots.CHAINS), fbs.ChainSlots.INSTRUCTIONS
        for number in reversed(range(chains[0].length(slot) if len(chains) == 1 else 0)):
            yield number, self._instruction(chains[0].table_at(slot, number))

    def value(self, index: int) -> Value:
        if index not in self._values:
            holder = self._plan.table_at(fbs.ExecutionPlanSlots.VALUES, index)
            self._values[index] = self._read_value(holder)
        return self._values[index]

    def _instruction(self, step: FlatbufferTable) -> Instruction:
        call = self._required(step.table(fbs.InstructionSlots.INSTR_ARGS))
        kinds = fbs.InstructionArgumentsCodes
        match step.number(fbs.InstructionSlots.INSTR_ARGS_TYPE, "B"):
            case kinds.KERNEL_CALL:
                index = call.number(fbs.KernelCallSlots.OP_INDEX, "i")
                arguments = call.numbers(fbs.KernelCallSlots.ARGS, "i")
                if 0 <= index < len(self.operators):
                    return Instruction("kernel", self.operators[index], arguments)
            case kinds.DELEGATE_CALL:
                index = call.number(fbs.DelegateCallSlots.DELEGATE_INDEX, "i")
                arguments = call.numbers(fbs.DelegateCallSlots.ARGS, "i")
                if 0 <= index < len(self.delegates):
                    return Instruction("delegate", self.delegates[index].backend, arguments, index)
            case kinds.MOVE_CALL:
                source = call.number(fbs.MoveCallSlots.MOVE_FROM, "i")
                target = call.number(fbs.MoveCallSlots.MOVE_TO, "i")
                return Instruction("move", "", (source, target))
            case kinds.JUMP_FALSE_CALL:
                condition = call.number(fbs.JumpFalseCallSlots.COND_VALUE_INDEX, "i")
                return Instruction("jump", "", (condition,))
            case kinds.FREE_CALL:
                return Instruction("free", "", (call.number(fbs.FreeCallSlots.VALUE_INDEX, "i"),))
            case unknown if unknown:
                raise self._plan.newer(f"a newer kind of instruction (number {unknown})")
        raise self._plan.damaged()

    def _read_value(self, holder: FlatbufferTable) -> Value:
        kind, kinds = holder.number(fbs.EValueSlots.VAL_TYPE, "B"), fbs.KernelTypesCodes
        if kind == kinds.NULL:
            return None
        value = self._required(holder.table(fbs.EValueSlots.VAL))
        match kind:
            case kinds.INT:
                return int(value.number(fbs.ONLY_FIELD, "q"))
            case kinds.BOOL:
                return bool(value.number(fbs.ONLY_FIELD, "?"))
            case kinds.DOUBLE:
                return float(value.number(fbs.ONLY_FIELD, "d"))
            case kinds.TENSOR:
                return self._tensor(value)
            case kinds.STRING:
                return value.text(fbs.ONLY_FIELD)
            case kinds.INT_LIST:
                return References(value.numbers(fbs.ONLY_FIELD, "q"))
            case kinds.DOUBLE_LIST:
                return value.numbers(fbs.ONLY_FIELD, "d")
            case kinds.BOOL_LIST:
                return value.numbers(fbs.ONLY_FIELD, "?")
            case kinds.TENSOR_LIST | kinds.OPTIONAL_TENSOR_LIST:
                # An absent optional tensor is written as -1.
                items = value.numbers(fbs.ONLY_FIELD, "i")
                absent = tuple(place for place, item in enumerate(items) if item < 0)
                return References(tuple(item for item in items if item >= 0), absent)
            case unknown if unknown:
                raise self._plan.newer(f"a newer kind of value (number {unknown})")
        raise self._plan.damaged()

    def _tensor(self, tensor: FlatbufferTable) -> TensorSpec:
        slots, extra_slots = fbs.TensorSlots, fbs.ExtraTensorInfoSlots
        dtype, item_size = dtype_of(tensor.number(slots.SCALAR_TYPE, "b"))
        shape = tensor.numbers(slots.SIZES, "i")
        if len(shape) > 16 or any(size < 0 for size in shape):
            raise self._plan.damaged()
        size = math.prod(shape) * item_size
        allocation = tensor.table(slots.ALLOCATION_INFO)
        extra = tensor.table(slots.EXTRA_TENSOR_INFO)
        placement = stored = None
        if allocation:
            placement = self._placement(allocation, size)
        external_size = size if extra and extra.number(extra_slots.LOCATION, "b") else None
        if (data_index := tensor.number(slots.DATA_BUFFER_IDX, "I")) and external_size is None:
            if allocation:
                group = extra.number(extra_slots.MUTABLE_DATA_SEGMENTS_IDX, "Q") if extra else 0
                stored = self._file.starting_data(group, data_index, size)
            else:
                stored = self._file.constant(data_index, size)
        name = extra.text(extra_slots.FULLY_QUALIFIED_NAME) if extra else ""
        contiguous = tensor.numbers(slots.DIM_ORDER, "B") == tuple(range(len(shape)))
        dynamic = bool(tensor.number(slots.SHAPE_DYNAMISM, "b"))
        return TensorSpec(dtype, shape, dynamic, name, placement, stored, contiguous, external_size)

    def _placement(self, allocation: FlatbufferTable, size: int) -> Placement:
        slots = fbs.AllocationDetailsSlots
        arena = allocation.number(slots.MEMORY_ID, "I") - 1
        low = allocation.number(slots.MEMORY_OFFSET_LOW, "I")
        offset = allocation.number(slots.MEMORY_OFFSET_HIGH, "I") << 32 | low
        if not 0 <= arena < len(self.arena_sizes) or offset + size > self.arena_sizes[arena]:
            raise self._plan.damaged()
        return Placement(arena, offset, size)

    def _required(self, table: FlatbufferTable | None) -> FlatbufferTable:
        if table is None:
            raise self._plan.damaged()
        return table
