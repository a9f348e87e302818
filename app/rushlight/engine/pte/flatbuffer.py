"""Reading FlatBuffers tables from bytes that may be damaged."""

import struct
from collections.abc import Sequence
from typing import Any

from rushlight.errors import RushlightError


class FlatbufferTable:
    """One table. A field is named by its slot: its place in the schema, where a union takes two."""

    __slots__ = ("_data", "_offsets", "_position", "_source")

    def __init__(self, data: bytes, position: int, source: str) -> None:
        self._data, self._position, self._source = data, position, source
        vtable = position - self._unpack("<i", position)[0]
        slots = max(self._unpack("<H", vtable)[0] // 2 - 2, 0)
        self._offsets: Sequence[int] = self._unpack(f"<{min(slots, 20)}H", vtable + 4)

    @classmethod
    def root(cls, data: bytes, source: str) -> "FlatbufferTable":
        """The outermost table. `source` names the file in error messages."""
        return cls(data, int.from_bytes(data[:4], "little"), source)

    def damaged(self) -> RushlightError:
        return RushlightError(f"{self._source} is damaged: its structure cannot be read.")

    def newer(self, what: str) -> RushlightError:
        return RushlightError(
            f"{self._source} needs {what}, which Rushlight does not have. Update Rushlight, "
            "or export the model with ExecuTorch 1.5."
        )

    def number(self, slot: int, code: str) -> Any:
        """A scalar field with the given `struct` code; zero when absent."""
        field = self._field(slot)
        return self._unpack("<" + code, field)[0] if field else 0

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        start, count = self.vector(slot)
        return self._unpack(f"<{count}{code}", start)

    def number_at(self, slot: int, index: int, code: str) -> Any:
        return self._unpack("<" + code, self._item(slot, index, struct.calcsize(code)))[0]

    def text(self, slot: int) -> str:
        start, count = self.vector(slot)
        return str(self._unpack(f"{count}s", start)[0], "utf-8", "replace")

    def table(self, slot: int) -> "FlatbufferTable | None":
        field = self._field(slot)
        return self._follow(field) if field else None

    def tables(self, slot: int) -> list["FlatbufferTable"]:
        start, count = self.vector(slot)
        return [self._follow(start + 4 * index) for index in range(count)]

    def table_at(self, slot: int, index: int) -> "FlatbufferTable":
        return self._follow(self._item(slot, index, 4))

    def length(self, slot: int) -> int:
        return self.vector(slot)[1]

    def vector(self, slot: int) -> tuple[int, int]:
        """Where a vector's items start in the buffer, and how many there are."""
        field = self._field(slot)
        if not field:
            return 0, 0
        header = field + self._unpack("<I", field)[0]
        count = self._unpack("<I", header)[0]
        if count > len(self._data) - header:
            raise self.damaged()
        return header + 4, count

    def _item(self, slot: int, index: int, width: int) -> int:
        start, count = self.vector(slot)
        if not 0 <= index < count:
            raise self.damaged()
        return start + width * index

    def _field(self, slot: int) -> int:
        offset = self._offsets[slot] if slot < len(self._offsets) else 0
        return offset and self._position + offset

    def _follow(self, position: int) -> "FlatbufferTable":
        return FlatbufferTable(self._data, position + self._unpack("<I", position)[0], self._source)

    def _unpack(self, layout: str, position: int) -> tuple[Any, ...]:
        if position < 0:
            raise self.damaged()
        try:
            return struct.unpack_from(layout, self._data, position)
        except struct.error:
            raise self.damaged() from None
