"""A copy of a program with one number changed."""


def with_number(folder, file, table, position, number):
    """Writes 32 bits at a `position` in the flatbuffer that `table` belongs to."""
    data = bytearray(file.path.read_bytes())
    at = data.index(table._data) + position
    data[at : at + 4] = number.to_bytes(4, "little")
    (folder / "altered.pte").write_bytes(data)
    return folder / "altered.pte"
