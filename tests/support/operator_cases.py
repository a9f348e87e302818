CAPACITY = 700
MAX_QUERIES = 160
# Heads, key-value heads, head size and type of the methods that own their caches.
CACHED_SHAPES = {
    "smollm": (9, 3, 64, "float32"),
    "odd": (7, 1, 21, "float32"),
    "ungrouped": (2, 2, 128, "float32"),
    "half": (4, 2, 40, "float16"),
}
