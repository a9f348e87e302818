"""Exports small graphs that lower to XNNPACK, in the shapes that the native delegates take."""

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import (
    XnnpackDynamicallyQuantizedPartitioner,
    XnnpackPartitioner,
)
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerAxis, PerGroup, quantize_
from torchao.utils import unwrap_tensor_subclass

DEPTH, MOST_ROWS = 128, 300


class Projections(torch.nn.Module):
    """One layer fills its last panel of outputs, and the other has a bias and does not."""

    def __init__(self, depth):
        super().__init__()
        self.plain, self.biased = torch.nn.Linear(depth, 64, False), torch.nn.Linear(depth, 45)
        if depth > DEPTH:  # The scales of this output's panel lie too far apart for a byte.
            self.plain.weight.data[40, :96] *= 5

    def forward(self, rows):
        return self.plain(rows), self.biased(rows)


class Arithmetic(torch.nn.Module):
    """Takes [1, rows, 3, 21], [rows, 1, 21], [1, rows, 3, 1] and [21]."""

    def forward(self, heads, table, norms, weight):
        turned = torch.cat([-heads, heads * table], -1)
        normed = heads * torch.rsqrt(norms * norms + weight * weight)
        return turned, (normed - table) / torch.sigmoid(heads)


def _projections(dtype, granularity, depth=DEPTH):
    module = Projections(depth)
    quantize_(module, Int8DynamicActivationIntxWeightConfig(dtype, granularity))
    return unwrap_tensor_subclass(module), (torch.randn(1, 5, depth),), (1,)


def export_all(folder):
    torch.manual_seed(0)
    shapes = (1, 5, 3, 21), (5, 1, 21), (1, 5, 3, 1), (21,)
    methods = {
        "int4": _projections(torch.int4, PerGroup(32)),
        "int4_wide_groups": _projections(torch.int4, PerGroup(64)),
        "int8": _projections(torch.int8, PerAxis(0)),
        "int8_odd_depth": _projections(torch.int8, PerAxis(0), depth=40),
        "arithmetic": (Arithmetic(), tuple(map(torch.randn, shapes)), (1, 0, 1, None)),
        # Several of the kernels' blocks and a part of one, and in the second half a strip.
        "int4_deep": _projections(torch.int4, PerGroup(32), depth=576),
        "int4_odd_groups": _projections(torch.int4, PerGroup(96), depth=480),
        "int8_deep": _projections(torch.int8, PerAxis(0), depth=320),
    }
    rows = torch.export.Dim("rows", min=1, max=MOST_ROWS)
    programs = {
        name: torch.export.export(
            module, inputs, dynamic_shapes=[None if a is None else {a: rows} for a in axes]
        )
        for name, (module, inputs, axes) in methods.items()
    }
    partitioners = [XnnpackDynamicallyQuantizedPartitioner(), XnnpackPartitioner()]
    lowered = to_edge_transform_and_lower(programs, partitioner=partitioners)
    (folder / "delegates.pte").write_bytes(lowered.to_executorch().buffer)
