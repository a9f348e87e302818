"""What each operation of a term does in MLX."""

import math
import operator
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import mlx.core as mx

from rushlight.engine.runtime.gpu.attention import GrowingCache, attend, attend_causally
from rushlight.engine.runtime.gpu.matrices import QuantizedMatrix

Operation = Callable[..., Any]

_TYPES = {"float32": mx.float32, "int64": mx.int64, "int32": mx.int32, "bool": mx.bool_}


def _gelu(x: mx.array) -> mx.array:
    return x * (1 + mx.erf(x / math.sqrt(2))) / 2


def _slice(x: mx.array, axis: int, start: int, end: int | None) -> mx.array:
    # MLX's sizes have 32 bits, and an export's "to the end" has 64.
    end = x.shape[axis] if end is None else min(end, x.shape[axis])
    return x[(slice(None),) * axis + (slice(start, end),)]


def _select(x: mx.array, axis: int, index: int) -> mx.array:
    return x[(slice(None),) * (axis % x.ndim) + (index,)]


def _squeeze(x: mx.array, axes: tuple[int, ...]) -> mx.array:
    return x.squeeze([axis for axis in axes if x.shape[axis] == 1])


def _expand(x: mx.array, sizes: tuple[int, ...]) -> mx.array:
    kept = (x.shape[axis] if size < 0 else size for axis, size in enumerate(sizes, -len(sizes)))
    return mx.broadcast_to(x, tuple(kept))


def _last_rows(x: mx.array, count: int) -> mx.array:
    return x if x.shape[-2] == count else x[..., -count:, :]


def _linear(x: mx.array, weights: mx.array, bias: mx.array | None) -> mx.array:
    return x @ weights.T if bias is None else mx.addmm(bias, x, weights.T)


def _quantized_linear(
    x: mx.array, matrix: QuantizedMatrix | mx.array, bias: mx.array | None
) -> mx.array:
    if not isinstance(matrix, QuantizedMatrix):
        return _linear(x, matrix, bias)
    values, scales, biases, group_size, bits = matrix
    product = mx.quantized_matmul(x, values, scales, biases, True, group_size, bits)
    return product if bias is None else product + bias


def _dequantized_rows(matrix: QuantizedMatrix | mx.array, ids: mx.array) -> mx.array:
    if not isinstance(matrix, QuantizedMatrix):
        return matrix[ids]
    values, scales, biases, group_size, bits = matrix
    return mx.dequantize(values[ids], scales[ids], biases[ids], group_size, bits)


def _hadamard(x: mx.array) -> mx.array:
    return x if x.shape[-1] == 1 else mx.hadamard_transform(x)


def _rotate(x: mx.array, block: int) -> mx.array:
    if block == x.shape[-1]:
        return _hadamard(x)
    return _hadamard(x.reshape(-1, block)).reshape(x.shape)


def _rope(x: mx.array, width: int, interleaved: bool, start: int, periods: mx.array) -> mx.array:
    return mx.fast.rope(
        x, width, traditional=interleaved, base=None, scale=1.0, offset=start, freqs=periods
    )


ELEMENTWISE: Mapping[str, Operation] = MappingProxyType(
    {
        "add": mx.add,
        "subtract": mx.subtract,
        "multiply": mx.multiply,
        "divide": mx.divide,
        "minimum": mx.minimum,
        "negate": mx.negative,
        "sigmoid": mx.sigmoid,
        "inverse_root": mx.rsqrt,
        "sin": mx.sin,
        "cos": mx.cos,
        "gelu": _gelu,
        "at_least": mx.greater_equal,
        "below": mx.less,
        "and": mx.bitwise_and,
        "where": mx.where,
    }
)

OPERATIONS: Mapping[str, Operation] = MappingProxyType(
    {
        **ELEMENTWISE,
        # On sizes and positions, which are Python's integers.
        "size": lambda x, axis: x.shape[axis],
        "sum": operator.add,
        "difference": operator.sub,
        "product": operator.mul,
        "larger": max,
        "tuple": lambda *items: items,
        # On arrays.
        "numbers": mx.array,
        "periods": lambda frequencies: mx.array([1 / each for each in frequencies]),
        "cast": lambda x, dtype: x.astype(_TYPES[dtype]),
        "full": lambda sizes, value, dtype: mx.full(sizes, value, _TYPES[dtype]),
        "range": lambda start, end, step, dtype: mx.arange(start, end, step, _TYPES[dtype]),
        "reshape": mx.reshape,
        "unsqueeze": mx.expand_dims,
        "squeeze": _squeeze,
        "expand": _expand,
        "permute": mx.transpose,
        "slice": _slice,
        "select": _select,
        "last_rows": _last_rows,
        "join": lambda axis, *parts: mx.concatenate(list(parts), axis),
        "take": operator.getitem,
        "dequantized_rows": _dequantized_rows,
        "mean": mx.mean,
        "softmax": lambda x: mx.softmax(x, -1, precise=True),
        "matmul": mx.matmul,
        "linear": _linear,
        "quantized_linear": _quantized_linear,
        "hadamard": _hadamard,
        "rotate": _rotate,
        "rms_norm": lambda x, weights, epsilon: mx.fast.rms_norm(x, weights, epsilon),
        "layer_norm": lambda x, *rest: mx.fast.layer_norm(x, *rest),
        "rope": _rope,
        "write": GrowingCache.write,
        "slots": GrowingCache.slots,
        "attend": attend,
        "attend_causally": attend_causally,
    }
)
