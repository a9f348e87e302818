"""Attention, and the cache that it reads."""

from functools import lru_cache

import mlx.core as mx

_GROWTH = 256
# Without a fused kernel for a head's size, MLX holds every score of a call. This bounds them.
_MOST_SCORES, _FEWEST_QUERIES = 1 << 28, 64


class GrowingCache:
    """Keys or values [1, heads, positions, size].

    MLX writes into an array's own memory only if nothing else refers to it, so nothing else may.
    """

    def __init__(self, dtype: mx.Dtype) -> None:
        self.dtype = dtype
        self.array: mx.array | None = None

    def write(self, rows: mx.array, start: int) -> "GrowingCache":
        end = start + rows.shape[2]
        self._with_room(end, rows)[:, :, start:end] = rows.astype(self.dtype)
        return self

    def slots(self, start: int, end: int | None, limit: int) -> mx.array:
        """As float32. Those that nothing has written are zeros."""
        assert self.array is not None
        start, end, _ = slice(start, end).indices(limit)
        return self._with_room(end, self.array)[:, :, start:end].astype(mx.float32)

    def _with_room(self, positions: int, like: mx.array) -> mx.array:
        held = 0 if self.array is None else self.array.shape[2]
        if self.array is None or held < positions:
            _, heads, _, size = like.shape
            added = mx.zeros((1, heads, positions + -positions % _GROWTH - held, size), self.dtype)
            self.array = added if self.array is None else mx.concatenate([self.array, added], 2)
        return self.array


def attend(
    queries: mx.array, keys: mx.array, values: mx.array, scale: float, mask: str | mx.array | None
) -> mx.array:
    return mx.fast.scaled_dot_product_attention(queries, keys, values, scale=scale, mask=mask)


def attend_causally(
    queries: mx.array,
    keys: GrowingCache,
    values: GrowingCache,
    scale: float,
    start: int,
    window: int,
) -> mx.array:
    """A `window` counts the query's own position. Zero is none."""
    _, heads, count, _ = queries.shape
    first, end = max(start + 1 - window, 0) if window else 0, start + count
    if count > _FEWEST_QUERIES and heads * count * (end - first) > _MOST_SCORES:
        half = count // 2
        halves = (queries[:, :, :half], start), (queries[:, :, half:], start + half)
        parts = [attend_causally(part, keys, values, scale, at, window) for part, at in halves]
        return mx.concatenate(parts, 2)
    mask: str | mx.array | None = "causal" if count > 1 else None
    if 0 < window < end - first:
        mask = _window_mask(count, end - first, window)
    assert keys.array is not None and values.array is not None
    seen = keys.array[:, :, first:end], values.array[:, :, first:end]
    # With wider queries, MLX would widen a copy of the whole cache. The next operation
    # widens the result, in the same kernel if it is arithmetic.
    return attend(queries.astype(keys.dtype), *seen, scale, mask)


@lru_cache(maxsize=1)  # A call's layers share it.
def _window_mask(queries: int, keys: int, window: int) -> mx.array:
    behind = mx.arange(keys - queries, keys)[:, None] - mx.arange(keys)
    return (behind >= 0) & (behind < window)
