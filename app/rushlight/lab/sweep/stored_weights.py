"""Where a file's weights are, and how they are rounded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.pte import xnnpack_slots as fbs
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import ByteRange, XnnpackGraph
from rushlight.engine.pte.xnnpack_graph import GraphValue, read_values

_TYPE = fbs.XNNDatatypeCodes
_SCALE_SLOTS = {
    _TYPE.XNN_DATATYPE_QCINT8: fbs.PerChannelQuantSlots.SCALE_BUFFER_IDX,
    _TYPE.XNN_DATATYPE_QBINT4: fbs.PerChannelGroupQuantSlots.SCALE_BUFFER_IDX,
}


class StoredMatrix(NamedTuple):
    shape: tuple[int, ...]
    values: ByteRange
    scales: ByteRange | None
    bits: int

    def __str__(self) -> str:
        return f"the {' × '.join(map(str, self.shape))} weights at byte {self.values.offset:,}"

    def read_scales(self, file: ProgramFile) -> NDArray[np.float32]:
        data = file.read_anywhere(self.scales) if self.scales else b""
        if self.bits == 8:
            return np.frombuffer(data, np.float32, len(data) // 4)
        # bfloat16: the upper half of a float32.
        halves = np.frombuffer(data, np.uint16, len(data) // 2)
        return (halves.astype(np.uint32) << 16).view(np.float32)


def delegated_matrices(file: ProgramFile) -> list[StoredMatrix]:
    """Those that XNNPACK multiplies by, each once, in the order of their first use."""
    graphs = (file.graph(each) for method in file.methods.values() for each in method.delegates)
    return list(dict.fromkeys(m for graph in graphs if graph for m in _matrices(file, graph)))


def _matrices(file: ProgramFile, graph: XnnpackGraph) -> Iterator[StoredMatrix]:
    for value in read_values(graph.root).values():
        if value.constant and sum(size > 1 for size in value.shape) > 1:
            slot, scaling = _SCALE_SLOTS.get(value.datatype), value.quantization
            index = scaling.number(slot, "I") if scaling and slot else 0
            scales = _constant(file, graph, index) if index else None
            values = _constant(file, graph, value.constant)
            yield StoredMatrix(value.shape, values, scales, _bits(value, values))


def _bits(value: GraphValue, stored: ByteRange) -> int:
    if value.is_float:
        return 32
    return 8 if stored.size >= np.prod(value.shape) else 4


def _constant(file: ProgramFile, graph: XnnpackGraph, index: int) -> ByteRange:
    slots = fbs.ConstantDataOffsetSlots
    entry = graph.root.table_at(fbs.XNNGraphSlots.CONSTANT_DATA, index)
    if key := entry.text(slots.NAMED_KEY):
        return file.named_data.get(key) or file.external(key).stored
    return file.within(graph.data, entry.number(slots.OFFSET, "Q"), entry.number(slots.SIZE, "Q"))
