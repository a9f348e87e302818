"""A file's constants as numpy arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.terms import StoredArray


def read_array(file: ProgramFile, stored: StoredArray, rows: range | None = None) -> NDArray[Any]:
    """All of it, or these of its first axis. bfloat16 comes as float32."""
    dtype = np.dtype("uint16" if stored.dtype == "bfloat16" else stored.dtype)
    shape = stored.shape if rows is None else (len(rows), *stored.shape[1:])
    skipped = rows.start * math.prod(shape[1:]) if rows else 0
    part = file.within(stored.data, skipped * dtype.itemsize, math.prod(shape) * dtype.itemsize)
    array = np.frombuffer(file.read_anywhere(part), dtype).reshape(shape)
    if stored.dtype == "bfloat16":
        array = np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
    return array
