"""Writing small FlatBuffers whose fields are named by their slots, as the reader names them."""

from collections.abc import Sequence
from dataclasses import dataclass

import flatbuffers
import numpy as np
from flatbuffers import number_types

_TYPES = {
    "?": number_types.BoolFlags,
    "b": number_types.Int8Flags,
    "B": number_types.Uint8Flags,
    "i": number_types.Int32Flags,
    "I": number_types.Uint32Flags,
    "q": number_types.Int64Flags,
    "Q": number_types.Uint64Flags,
    "d": number_types.Float64Flags,
}


@dataclass(frozen=True)
class Number:
    code: str
    """As in `struct`."""
    value: float


@dataclass(frozen=True)
class Numbers:
    code: str
    values: Sequence[int]


Fields = dict[int, "Number | Numbers | str | Fields | list[Fields]"]


def write_flatbuffer(root: Fields, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, root), identifier)
    return bytes(builder.Output())


def _write(builder: flatbuffers.Builder, value: Numbers | str | Fields | list[Fields]) -> int:
    if isinstance(value, str):
        return int(builder.CreateString(value))
    if isinstance(value, Numbers):
        return int(builder.CreateNumpyVector(np.array(value.values, value.code)))
    if isinstance(value, list):
        tables = [_write(builder, table) for table in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return int(builder.EndVector())
    places = {slot: _write(builder, v) for slot, v in value.items() if not isinstance(v, Number)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if isinstance(field, Number):
            builder.PrependSlot(_TYPES[field.code], slot, field.value, None)
        else:
            builder.PrependUOffsetTRelativeSlot(slot, places[slot], 0)
    return int(builder.EndObject())
