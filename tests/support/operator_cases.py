"""Seeded calls of the methods in `operators.pte`. bfloat16 travels as uint16."""

import numpy as np

CAPACITY = 700
MAX_QUERIES = 160
# Heads, key-value heads, head size and type of the methods that own their caches.
CACHED_SHAPES = {
    "smollm": (9, 3, 64, "float32"),
    "odd": (7, 1, 21, "float32"),
    "ungrouped": (2, 2, 128, "float32"),
    "half": (4, 2, 40, "float16"),
}
TOLERANCE = {"float32": 2e-5, "float16": 4e-3, "bfloat16": 4e-2}


def random_tensor(random, dtype, *shape):
    values = random.standard_normal(shape).astype(np.float32)
    return (
        (values.view(np.uint32) >> 16).astype(np.uint16)
        if dtype == "bfloat16"
        else values.astype(dtype)
    )


def widened(array):
    if array.dtype == np.uint16:
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float32)


def tolerance(method):
    kind = method.partition("_")[2]
    return TOLERANCE[CACHED_SHAPES[kind][3] if kind in CACHED_SHAPES else kind]


def _attention(random, kind, dtype):
    batch, kv_heads, group = random.randint(1, 3), random.randint(1, 5), random.randint(1, 5)
    size = random.choice([1, 7, 16, 21, 64, 80, 128, 256])
    queries = random.choice([1, 2, 3, random.randint(4, MAX_QUERIES + 1)])
    keys = random.randint(queries, CAPACITY + 1)
    inputs = [random_tensor(random, dtype, batch, queries, kv_heads * group, size)]
    inputs += [random_tensor(random, dtype, batch, keys, kv_heads, size) for _ in range(2)]
    start = random.randint(keys - queries + 1)
    if kind == "causal":
        return [*inputs, np.array([start], np.int64)]
    # A sliding window, with a bias inside it.
    behind = start + np.arange(queries)[:, None] - np.arange(keys)
    inside = (behind >= 0) & (behind < random.randint(1, 400))
    bias = random_tensor(random, "float32", queries, keys)
    return [*inputs, np.where(inside, bias, np.float32(-np.inf))]


def cache_calls(random, shape_name):
    """Fills a cache to the brim in uneven chunks, going back once on the way."""
    heads, kv_heads, size, dtype = CACHED_SHAPES[shape_name]
    position, went_back = 0, False
    while position < CAPACITY:
        if position > CAPACITY // 2 and not went_back:
            position, went_back = random.randint(position), True
        count = min(random.choice([1, 3, 33, 100, MAX_QUERIES]), CAPACITY - position)
        qkv = [random_tensor(random, dtype, 1, count, n, size) for n in (heads, kv_heads, kv_heads)]
        yield [*qkv, np.array([position], np.int64)]
        position += count


def calls(seed, count):
    """Pairs of a method's name and its inputs, to be run in order."""
    random = np.random.RandomState(seed)
    for dtype in TOLERANCE:
        for kind in ("causal", "masked"):
            for _ in range(count if dtype == "float32" else count // 3):
                yield f"{kind}_{dtype}", _attention(random, kind, dtype)
    for power in range(14):
        yield "hadamard_float32", [random_tensor(random, "float32", random.randint(1, 9), 2**power)]
    for name in CACHED_SHAPES:
        for layout in ("cached", "peeked"):
            for inputs in cache_calls(random, name):
                yield f"{layout}_{name}", inputs


def sample_of(output):
    """The part of an output that is recorded: 48 elements spread over it."""
    return widened(output).ravel()[np.linspace(0, output.size - 1, 48).astype(int)]
