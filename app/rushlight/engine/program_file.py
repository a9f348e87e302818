"""The reader of `.pte` files: methods, values, operators and where their bytes are.

It runs nothing and imports no native code, so it is safe on any file and in any process.
Slot numbers follow ExecuTorch's `schema/program.fbs`.
"""

import math
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from rushlight.engine.flatbuffer import Table
from rushlight.errors import RushlightError

_HEADER = struct.Struct("<4x4s4s4xQQ")
_DTYPES = {
    0: ("uint8", 1),
    1: ("int8", 1),
    2: ("int16", 2),
    3: ("int32", 4),
    4: ("int64", 8),
    5: ("float16", 2),
    6: ("float32", 4),
    7: ("float64", 8),
    9: ("complex64", 8),
    11: ("bool", 1),
    15: ("bfloat16", 2),
}


class ByteRange(NamedTuple):
    offset: int
    size: int


class Placement(NamedTuple):
    """A tensor's place in a method's planned memory."""

    arena: int
    offset: int
    size: int

    def overlaps(self, other: "Placement") -> bool:
        return (
            self.arena == other.arena
            and self.offset < other.offset + other.size
            and other.offset < self.offset + self.size
        )


@dataclass(frozen=True, slots=True)
class Tensor:
    """`shape` holds the upper bounds when the tensor is dynamic."""

    dtype: str
    shape: tuple[int, ...]
    dynamic: bool
    name: str
    placement: Placement | None
    stored: ByteRange | None
    """Its bytes in the file: a constant, or the starting data of a planned tensor."""
    contiguous: bool = True


@dataclass(frozen=True, slots=True)
class References:
    """A list whose items are other values of the method, by index."""

    items: tuple[int, ...]
    absent: tuple[int, ...] = ()
    """The places in the list that hold no tensor, and that `items` leaves out."""


Value = Tensor | References | tuple[float, ...] | int | float | bool | str | None


class Instruction(NamedTuple):
    """`arguments` are value indices. A kernel's last one is what it returns."""

    kind: Literal["kernel", "delegate", "move", "jump", "free"]
    name: str
    arguments: tuple[int, ...]
    target: int = 0
    """For a delegate call, the index of its delegate."""


class Delegate(NamedTuple):
    backend: str
    blob: ByteRange
    name_offset: int
    """Where the file names the backend."""


class ProgramFile:
    """A `.pte` file's structure. Weights stay on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.size = path.stat().st_size
            with path.open("rb") as file:
                program_size, self._segment_base = self._check_header(file.read(_HEADER.size))
                file.seek(0)
                self._root = Table.root(file.read(program_size), path.name)
        except OSError as error:
            raise RushlightError(f"Cannot read {path}: {error.strerror}.") from error
        self.segments = [
            ByteRange(self._segment_base + segment.number(0, "Q"), segment.number(1, "Q"))
            for segment in self._root.tables(4)
        ]
        self._require_size(max((sum(part) for part in self.segments if part.size), default=0))
        self.methods = {plan.text(0): Method(self, plan) for plan in self._root.tables(1)}

    @cached_property
    def named_data(self) -> dict[str, ByteRange]:
        """Delegates' weights by key."""
        return {item.text(0): self.segment(item.number(1, "I")) for item in self._root.tables(7)}

    def constants(self, method: str) -> list[Value] | None:
        """What a metadata method returns, or None if the file lacks it."""
        if method not in self.methods:
            return None
        results: list[Value] = []
        for output in self.methods[method].outputs:
            if isinstance(output, Tensor) and output.stored and output.dtype == "int64":
                results += (item for (item,) in struct.iter_unpack("<q", self.read(output.stored)))
            else:
                results.append(output)
        return results

    def read(self, part: ByteRange) -> bytes:
        self._require_size(sum(part))
        with self.path.open("rb") as file:
            file.seek(part.offset)
            return file.read(part.size)

    def segment(self, index: int) -> ByteRange:
        if index >= len(self.segments):
            raise self._root.damaged()
        return self.segments[index]

    def constant_offset(self, index: int) -> int:
        if self._constant_offsets:
            return self._offset_in(self._constant_offsets, index)
        return self._root.table_at(2, index).vector(0)[0]

    def starting_data_offset(self, group: int, index: int) -> int:
        return self._offset_in(self._file_offsets(self._root.table_at(6, group)), index)

    def inline_blob(self, index: int) -> ByteRange:
        return ByteRange(*self._root.table_at(3, index).vector(0))

    @cached_property
    def _constant_offsets(self) -> list[int]:
        subsegments = self._root.table(5)
        return self._file_offsets(subsegments) if subsegments else []

    def _file_offsets(self, subsegments: Table) -> list[int]:
        index = subsegments.number(0, "I")
        return [self.segment(index).offset + offset for offset in subsegments.numbers(1, "Q")]

    def _offset_in(self, offsets: list[int], index: int) -> int:
        if index >= len(offsets):
            raise self._root.damaged()
        return offsets[index]

    def _check_header(self, head: bytes) -> tuple[int, int]:
        """The size of the flatbuffer and the offset of the segments."""
        name = self.path.name
        if not head:
            raise RushlightError(f"{name} is empty.")
        if head.startswith(b"version https://git-lfs"):
            raise RushlightError(
                f"{name} is a Git LFS pointer, not the model itself. Fetch it with `git lfs pull`."
            )
        if head.startswith(b"GGUF"):
            raise RushlightError(f"{name} is a GGUF file, not an ExecuTorch program (.pte).")
        if head[4:6] != b"ET":
            raise RushlightError(f"{name} is not an ExecuTorch program (.pte).")
        self._require_size(_HEADER.size)
        identifier, extension, program_size, segment_base = _HEADER.unpack(head)
        if identifier != b"ET12":
            found = identifier.decode("ascii", "replace")
            raise RushlightError(f"{name} has ExecuTorch format {found}; only ET12 can be read.")
        if extension != b"eh00":
            return self.size, 0
        self._require_size(program_size)
        return program_size, segment_base

    def _require_size(self, needed: int) -> None:
        if self.size < needed:
            raise RushlightError(
                f"{self.path.name} is truncated: it has {self.size:,} bytes "
                f"and needs at least {needed:,}."
            )


class Method:
    """One method of a program. Its parts are read when first asked for."""

    def __init__(self, file: ProgramFile, plan: Table) -> None:
        self._file, self._plan = file, plan
        self._values: dict[int, Value] = {}
        self.name = plan.text(0)
        self.value_count = plan.vector(2)[1]
        self.input_indices: tuple[int, ...] = plan.numbers(3, "i")
        self.output_indices: tuple[int, ...] = plan.numbers(4, "i")
        # The format reserves entry 0; `Placement.arena` counts from the entry after it.
        self.arena_sizes: tuple[int, ...] = plan.numbers(8, "q")[1:]

    @property
    def inputs(self) -> list[Value]:
        return [self.value(index) for index in self.input_indices]

    @property
    def outputs(self) -> list[Value]:
        return [self.value(index) for index in self.output_indices]

    @property
    def signature(self) -> str:
        def listed(values: list[Value]) -> str:
            return ", ".join(
                f"{value.dtype} {list(value.shape)}"
                if isinstance(value, Tensor)
                else type(value).__name__
                for value in values
            )

        return f"({listed(self.inputs)}) -> ({listed(self.outputs)})"

    @cached_property
    def operators(self) -> list[str]:
        """Names as the runtime registers them, such as `aten::add.out`."""
        return [f"{op.text(0)}.{op.text(1)}".removesuffix(".") for op in self._plan.tables(6)]

    @cached_property
    def delegates(self) -> list[Delegate]:
        found = []
        for delegate in self._plan.tables(7):
            reference = self._required(delegate.table(1))
            locate = self._file.segment if reference.number(0, "b") else self._file.inline_blob
            blob = locate(reference.number(1, "I"))
            found.append(Delegate(delegate.text(0), blob, delegate.vector(0)[0]))
        return found

    @cached_property
    def instructions(self) -> list[Instruction]:
        steps = (step for chain in self._plan.tables(5) for step in chain.tables(2))
        return [self._instruction(step) for step in steps]

    def value(self, index: int) -> Value:
        if index not in self._values:
            self._values[index] = self._read_value(self._plan.table_at(2, index))
        return self._values[index]

    def _instruction(self, step: Table) -> Instruction:
        call = self._required(step.table(1))
        first = call.number(0, "i")
        match step.number(0, "B"):
            case 1 if 0 <= first < len(self.operators):
                return Instruction("kernel", self.operators[first], call.numbers(1, "i"))
            case 2 if 0 <= first < len(self.delegates):
                backend = self.delegates[first].backend
                return Instruction("delegate", backend, call.numbers(1, "i"), first)
            case 3:
                return Instruction("move", "", (first, call.number(1, "i")))
            case 4:
                return Instruction("jump", "", (first,))
            case 5:
                return Instruction("free", "", (first,))
        raise self._plan.damaged()

    def _read_value(self, holder: Table) -> Value:
        kind = holder.number(0, "B")
        if kind == 1:
            return None
        value = self._required(holder.table(1))
        match kind:
            case 2:
                return int(value.number(0, "q"))
            case 3:
                return bool(value.number(0, "?"))
            case 4:
                return float(value.number(0, "d"))
            case 5:
                return self._tensor(value)
            case 6:
                return value.text(0)
            case 7:
                return References(value.numbers(0, "q"))
            case 8 | 9:
                return value.numbers(0, "d" if kind == 8 else "?")
            case 10 | 11:
                # An absent optional tensor is written as -1.
                items = value.numbers(0, "i")
                absent = tuple(place for place, item in enumerate(items) if item < 0)
                return References(tuple(item for item in items if item >= 0), absent)
        raise self._plan.damaged()

    def _tensor(self, tensor: Table) -> Tensor:
        code = tensor.number(0, "b")
        dtype, item_size = _DTYPES.get(code, (f"type {code}", 1))
        shape = tensor.numbers(2, "i")
        if len(shape) > 16 or any(size < 0 for size in shape):
            raise self._plan.damaged()
        size = math.prod(shape) * item_size
        allocation, extra = tensor.table(6), tensor.table(9)
        placement = stored = None
        if allocation:
            offset = allocation.number(1, "I") | allocation.number(2, "I") << 32
            placement = Placement(allocation.number(0, "I") - 1, offset, size)
        if data_index := tensor.number(5, "I"):
            if allocation:
                group = extra.number(0, "Q") if extra else 0
                stored = ByteRange(self._file.starting_data_offset(group, data_index), size)
            else:
                stored = ByteRange(self._file.constant_offset(data_index), size)
        name = extra.text(1) if extra else ""
        contiguous = tensor.numbers(3, "B") == tuple(range(len(shape)))
        dynamic = bool(tensor.number(8, "b"))
        return Tensor(dtype, shape, dynamic, name, placement, stored, contiguous)

    def _required(self, table: Table | None) -> Table:
        if table is None:
            raise self._plan.damaged()
        return table
