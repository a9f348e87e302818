"""The reader of `.pte` files: methods, values, operators and where their bytes are.

It runs nothing and imports no native code, so it is safe on any file and in any process.
"""

import struct
from copy import copy
from functools import cached_property
from pathlib import Path

from rushlight.engine.pte import program_slots as fbs
from rushlight.engine.pte.data_files import (
    DataEntry,
    DataFile,
    MissingWeights,
    data_files_beside,
    find_data_files,
    missing_weights,
)
from rushlight.engine.pte.dtypes import dtype_of
from rushlight.engine.pte.flatbuffer import FlatbufferTable
from rushlight.engine.pte.open_file import StoredFile
from rushlight.engine.pte.program_method import ProgramMethod as ProgramMethod
from rushlight.engine.pte.records import (
    ByteRange,
    StoredDelegate,
    TensorSpec,
    Value,
    XnnpackGraph,
)
from rushlight.engine.pte.xnnpack_graph import constant_keys
from rushlight.engine.pte.xnnpack_slots import ConstantDataOffsetSlots, XNNGraphSlots
from rushlight.errors import RushlightError

XNNPACK = "XnnpackBackend"

_HEADER = struct.Struct("<4x4s4s4xQQ")
_GRAPH_HEADER = struct.Struct("<4x4s2xIII")
_LARGEST_METADATA = 2**16


class ProgramFile(StoredFile):
    """A `.pte` file's structure. Weights stay on disk.

    Offsets past its end count on through `data_files`, as if they were appended to it.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        program_size, segment_base = self._check_header(self.read_head(_HEADER.size))
        self._graphs: dict[ByteRange, XnnpackGraph | None] = {}
        self._read_program(self.read(ByteRange(0, program_size)), segment_base)

    def with_program(self, flatbuffer: bytes) -> "ProgramFile":
        """The file as it would be if it began with these bytes. They may cover only its own."""
        changed = copy(self)
        vars(changed).pop("named_data", None)
        changed.data_files = self.data_files
        changed._read_program(flatbuffer, self._check_header(flatbuffer[: _HEADER.size])[1])
        return changed

    def _read_program(self, flatbuffer: bytes, segment_base: int) -> None:
        self.flatbuffer = flatbuffer
        self._root = FlatbufferTable.root(flatbuffer, self.path.name)
        self.segments = [
            ByteRange(
                segment_base + segment.number(fbs.DataSegmentSlots.OFFSET, "Q"),
                segment.number(fbs.DataSegmentSlots.SIZE, "Q"),
            )
            for segment in self._root.tables(fbs.ProgramSlots.SEGMENTS)
        ]
        self.require_size(max((sum(part) for part in self.segments if part.size), default=0))
        methods = [
            ProgramMethod(self, plan) for plan in self._root.tables(fbs.ProgramSlots.EXECUTION_PLAN)
        ]
        self.methods = {method.name: method for method in methods}

    @cached_property
    def data_files(self) -> list[DataFile]:
        """The `.ptd` files beside it that hold its weights."""
        if not data_files_beside(self.path):
            return []
        keys = {key for method in self.methods.values() for key in self.external_keys(method)}
        return find_data_files(self.path, keys)

    @property
    def parts(self) -> list[StoredFile]:
        return [self, *self.data_files]

    @property
    def total_size(self) -> int:
        return sum(part.size for part in self.parts)

    def external_keys(self, method: ProgramMethod) -> set[str]:
        """Those of its weights that the `.pte` does not hold."""
        graphs = filter(None, map(self.graph, method.delegates))
        keys = {key for graph in graphs for key in constant_keys(graph.root)}
        own = {tensor.name for tensor in method.tensors if tensor.external_size is not None}
        return own | (keys - self.named_data.keys())

    def external(self, key: str) -> DataEntry:
        start = self.size
        for file in self.data_files:
            if entry := file.entries.get(key):
                offset, size = entry.stored
                return entry._replace(stored=ByteRange(start + offset, size))
            start += file.size
        raise missing_weights(self.path, [])

    def require_weights(self, method: ProgramMethod) -> None:
        entries = {key: self.external(key) for key in self.external_keys(method)}
        for tensor in method.tensors:
            if tensor.external_size is None:
                continue
            entry = entries[tensor.name]
            dtype, _ = dtype_of(entry.type_code)
            fits = (dtype, entry.shape) == (tensor.dtype, tensor.shape)
            if not fits or entry.stored.size < tensor.external_size:
                names = " and ".join(file.path.name for file in self.data_files)
                raise MissingWeights(
                    f"{self.path.name} needs other weights than those in {names}: its "
                    f"{tensor.name} is {tensor.dtype} {list(tensor.shape)}, "
                    f"not {dtype} {list(entry.shape)}."
                )

    def data_of(self, tensor: TensorSpec) -> ByteRange | None:
        """As `tensor.stored`, but also for one that is in a `.ptd`."""
        if tensor.external_size is None:
            return tensor.stored
        return self.within(self.external(tensor.name).stored, 0, tensor.external_size)

    @cached_property
    def named_data(self) -> dict[str, ByteRange]:
        """Delegates' weights by key."""
        slots = fbs.NamedDataSlots
        return {
            item.text(slots.KEY): self.segment(item.number(slots.SEGMENT_INDEX, "I"))
            for item in self._root.tables(fbs.ProgramSlots.NAMED_DATA)
        }

    def constants(self, method: str) -> list[Value] | None:
        """What a metadata method returns, or None if the file lacks it."""
        if method not in self.methods:
            return None
        results: list[Value] = []
        for output in self.methods[method].outputs:
            match output:
                case TensorSpec("int64", stored=ByteRange() as part) if (
                    part.size <= _LARGEST_METADATA
                ):
                    results += (item for (item,) in struct.iter_unpack("<q", self.read(part)))
                case _:
                    results.append(output)
        return results

    def graph(self, delegate: StoredDelegate) -> XnnpackGraph | None:
        """None for another backend's delegate, and for one in a format that is not known here."""
        if delegate.backend != XNNPACK:
            return None
        if delegate.blob not in self._graphs:
            self._graphs[delegate.blob] = self._read_graph(delegate.blob)
        return self._graphs[delegate.blob]

    def graph_constant(self, graph: XnnpackGraph, index: int) -> ByteRange:
        slots = ConstantDataOffsetSlots
        entry = graph.root.table_at(XNNGraphSlots.CONSTANT_DATA, index)
        if not (key := entry.text(slots.NAMED_KEY)):
            offset, size = entry.number(slots.OFFSET, "Q"), entry.number(slots.SIZE, "Q")
            return self.within(graph.data, offset, size)
        return self.named_data.get(key) or self.external(key).stored

    def graph_format(self, delegate: StoredDelegate) -> str:
        """What an XNNPACK delegate's header calls itself, and its flatbuffer."""
        magic, offset, _, _ = _GRAPH_HEADER.unpack(self._graph_header(delegate.blob))
        if magic == b"XH00":
            magic = self.read(self.within(delegate.blob, offset + 4, 4))
        return str(magic, "ascii", "replace")

    def read_anywhere(self, part: ByteRange) -> bytes:
        offset, size = part
        for file in self.parts[:-1]:
            if offset < file.size:
                return file.read(ByteRange(offset, size))
            offset -= file.size
        return self.parts[-1].read(ByteRange(offset, size))

    def within(self, whole: ByteRange, offset: int, size: int) -> ByteRange:
        """The place in the file of a part of `whole`."""
        if not 0 <= offset <= offset + size <= whole.size:
            raise self._root.damaged()
        return ByteRange(whole.offset + offset, size)

    def segment(self, index: int) -> ByteRange:
        if index >= len(self.segments):
            raise self._root.damaged()
        # The exporter may place an empty one past the end of the file.
        return self.segments[index] if self.segments[index].size else ByteRange(0, 0)

    def constant(self, index: int, size: int) -> ByteRange:
        subsegments = self._root.table(fbs.ProgramSlots.CONSTANT_SEGMENT)
        if subsegments and subsegments.length(fbs.SubsegmentOffsetsSlots.OFFSETS):
            return self._subsegment(subsegments, index, size)
        buffer = self._root.table_at(fbs.ProgramSlots.CONSTANT_BUFFER, index)
        return self.within(self._inline(buffer, fbs.BufferSlots.STORAGE), 0, size)

    def starting_data(self, group: int, index: int, size: int) -> ByteRange:
        subsegments = self._root.table_at(fbs.ProgramSlots.MUTABLE_DATA_SEGMENTS, group)
        return self._subsegment(subsegments, index, size)

    def inline_blob(self, index: int) -> ByteRange:
        blob = self._root.table_at(fbs.ProgramSlots.BACKEND_DELEGATE_DATA, index)
        return self._inline(blob, fbs.BackendDelegateInlineDataSlots.DATA)

    def _inline(self, table: FlatbufferTable, slot: int) -> ByteRange:
        return self.within(ByteRange(0, self.size), *table.vector(slot))

    def _subsegment(self, subsegments: FlatbufferTable, index: int, size: int) -> ByteRange:
        slots = fbs.SubsegmentOffsetsSlots
        segment = self.segment(subsegments.number(slots.SEGMENT_INDEX, "I"))
        return self.within(segment, subsegments.number_at(slots.OFFSETS, index, "Q"), size)

    def _graph_header(self, blob: ByteRange) -> bytes:
        return self.read(self.within(blob, 0, _GRAPH_HEADER.size))

    def _read_graph(self, blob: ByteRange) -> XnnpackGraph | None:
        header = self._graph_header(blob)
        magic, offset, size, data = _GRAPH_HEADER.unpack(header)
        if magic != b"XH00":
            return None
        flatbuffer = self.read(self.within(blob, offset, size))
        if flatbuffer[4:8] not in (b"XN00", b"XN01"):
            return None
        root = FlatbufferTable.root(flatbuffer, self.path.name)
        return XnnpackGraph(
            root,
            stored=((blob.offset, header), (blob.offset + offset, flatbuffer)),
            data=self.within(blob, data, blob.size - data),
            input_count=root.length(XNNGraphSlots.INPUT_IDS),
            output_count=root.length(XNNGraphSlots.OUTPUT_IDS),
        )

    def _check_header(self, head: bytes) -> tuple[int, int]:
        """The size of the flatbuffer and the offset of the segments."""
        name = self.path.name
        if head.startswith(b"GGUF"):
            raise RushlightError(f"{name} is a GGUF file, not an ExecuTorch program (.pte).")
        if head[4:6] == b"FT":
            raise RushlightError(f"{name} holds only weights. Choose the .pte that goes with it.")
        if head[4:6] != b"ET":
            raise RushlightError(f"{name} is not an ExecuTorch program (.pte).")
        self.require_size(_HEADER.size)
        identifier, extension, program_size, segment_base = _HEADER.unpack(head)
        if identifier != b"ET12":
            found = identifier.decode("ascii", "replace")
            raise RushlightError(
                f"{name} has ExecuTorch format {found}, and needs a Rushlight that reads it. "
                "This one reads ET12."
            )
        if extension != b"eh00":
            return self.size, 0
        self.require_size(program_size)
        return program_size, segment_base
