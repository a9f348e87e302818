"""Exports programs written by hand: each operator alone, and the odd forms of 0.10 files."""

import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.passes.sym_shape_eval_pass import ConstraintBasedSymShapeEvalPass
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
from torch.export import Dim

from tests.support.operator_cases import CACHED_SHAPES, CAPACITY, MAX_QUERIES
from tests.support.tiny import END_ID, VOCABULARY

llama = torch.ops.llama


def _start(position):
    start = position[0].item()
    torch._check(start >= 0)
    torch._check(start < CAPACITY)
    return start


class Causal(torch.nn.Module):
    def forward(self, query, key, value, position):
        return llama.custom_sdpa(query, key, value, _start(position), None, 0.0, True)


class Masked(torch.nn.Module):
    """Gemma's call: the start position must limit nothing."""

    def forward(self, query, key, value, mask):
        return llama.custom_sdpa(query, key, value, 0, mask, 0.0, False, 0.25)


class Hadamard(torch.nn.Module):
    def forward(self, rows):
        return llama.fast_hadamard_transform(rows)


class Cached(torch.nn.Module):
    """Attention over its own caches. With `peek`, another operator reads them too."""

    def __init__(self, kv_heads, head_size, dtype, peek):
        super().__init__()
        self.peek = peek
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(1, CAPACITY, kv_heads, head_size, dtype=dtype))

    def forward(self, query, key, value, position):
        start = _start(position)
        llama.update_cache(key, self.keys, start)
        llama.update_cache(value, self.values, start)
        attended = llama.custom_sdpa(query, self.keys, self.values, start, None, 0.0, True)
        return (attended, self.keys + self.values) if self.peek else attended


class OldDecoder(torch.nn.Module):
    """As text-only Gemma in 0.10: a position per token, float16 logits for every position, and
    a ring indexed by a counter that starts with data from the file and only grows."""

    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.Embedding(VOCABULARY, 16)
        self.positions = torch.nn.Embedding(256, 16)
        self.output = torch.nn.Linear(16, VOCABULARY, bias=False)
        self.register_buffer("counter", torch.tensor([3]))
        self.register_buffer("ring", torch.zeros(256 + 3, 16))

    def forward(self, tokens, positions):
        rows = self.tokens(tokens[0]) + self.positions(positions)
        slots = (self.counter + torch.arange(tokens.shape[1])) % self.ring.shape[0]
        self.ring.index_put_((slots,), rows)
        self.counter.add_(tokens.shape[1])
        mixed = rows + self.ring[(slots + 257) % self.ring.shape[0]] + self.positions(slots % 256)
        return self.output(mixed)[None].half()


def _save(methods, target, constants=None, initialized=()):
    programs = {
        name: torch.export.export(module.eval(), inputs, dynamic_shapes=shapes, strict=True)
        for name, (module, inputs, shapes) in methods.items()
    }
    edge = to_edge(
        programs,
        constant_methods=constants,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    config = ExecutorchBackendConfig(
        passes=[InitializedMutableBufferPass(list(initialized))],
        sym_shape_eval_pass=ConstraintBasedSymShapeEvalPass(),
    )
    target.write_bytes(edge.to_executorch(config).buffer)


def _operator_methods():
    queries, keys = Dim("queries", max=MAX_QUERIES), Dim("keys", max=CAPACITY)
    batch, size = Dim("batch", max=2), Dim("size", max=256)
    query_shape = {0: batch, 1: queries, 2: Dim("heads", max=16), 3: size}
    key_shape = {0: batch, 1: keys, 2: Dim("kv_heads", max=4), 3: size}
    position = torch.tensor([0])
    methods = {}
    for name in ("float32", "float16", "bfloat16"):
        dtype = getattr(torch, name)
        qkv = [torch.zeros(2, *shape, 8, dtype=dtype) for shape in ((3, 4), (5, 2), (5, 2))]
        shapes = (query_shape, key_shape, key_shape)
        methods[f"causal_{name}"] = Causal(), (*qkv, position), (*shapes, None)
        mask_shape = {0: Dim("mask_rows", max=MAX_QUERIES), 1: Dim("mask_columns", max=CAPACITY)}
        methods[f"masked_{name}"] = Masked(), (*qkv, torch.zeros(3, 5)), (*shapes, mask_shape)
        rows_shape = {0: Dim("rows", max=8), 1: Dim("n", max=8192)}
        methods[f"hadamard_{name}"] = Hadamard(), (torch.zeros(2, 4, dtype=dtype),), (rows_shape,)
    for name, (heads, kv_heads, head_size, dtype_name) in CACHED_SHAPES.items():
        dtype = getattr(torch, dtype_name)
        qkv = [torch.zeros(1, 3, n, head_size, dtype=dtype) for n in (heads, kv_heads, kv_heads)]
        for prefix, peek in (("cached", False), ("peeked", True)):
            module = Cached(kv_heads, head_size, dtype, peek)
            methods[f"{prefix}_{name}"] = module, (*qkv, position), (*[{1: queries}] * 3, None)
    return methods


def export_all(folder):
    _save(_operator_methods(), folder / "operators.pte")
    torch.manual_seed(0)
    count = Dim("count", max=24)
    inputs = (torch.tensor([[1, 2, 3]]), torch.arange(3))
    metadata = {"get_max_seq_len": 256, "get_max_context_len": 256, "get_eos_ids": [END_ID]}
    _save(
        {"forward": (OldDecoder(), inputs, ({1: count}, {0: count}))},
        folder / "published-0.10.pte",
        metadata | {"use_kv_cache": True},
        initialized=["counter"],
    )
