"""Quantized weights in MLX's layout: unsigned values, and a scale and a bias for each group."""

from typing import NamedTuple

import mlx.core as mx
import numpy as np

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.stored import read_array
from rushlight.engine.runtime.gpu.terms import StoredArray, StoredMatrix

# The only ones that Metal and CUDA have kernels for.
_GROUP_SIZES = (128, 64, 32)


class QuantizedMatrix(NamedTuple):
    values: mx.array
    scales: mx.array
    biases: mx.array
    group_size: int
    bits: int


def load_matrix(
    file: ProgramFile, stored: StoredMatrix, dtype: mx.Dtype
) -> QuantizedMatrix | mx.array:
    """As floats if its groups do not divide into MLX's."""
    rows, depth, bits = stored.rows, stored.depth, 8 if stored.packing == "bytes" else 4
    values = read_array(file, StoredArray(stored.data, "uint8", (rows, depth * bits // 8)))
    if stored.packing == "bytes":
        values = values ^ 0x80
    elif stored.packing == "high nibble first":
        values = values << 4 | values >> 4
    scales, zero = read_array(file, stored.scales).astype(np.float32), 1 << bits - 1
    group = depth // scales.shape[1]
    if size := next((size for size in _GROUP_SIZES if not group % size), 0):
        factors = mx.array(scales.repeat(group // size, axis=1)).astype(dtype)
        return QuantizedMatrix(
            mx.array(values.view(np.uint32)), factors, factors * -zero, size, bits
        )
    if bits == 4:
        values = np.stack([values & 15, values >> 4], axis=-1).reshape(rows, depth)
    return mx.array((values.astype(np.float32) - zero) * scales.repeat(group, axis=1)).astype(dtype)
