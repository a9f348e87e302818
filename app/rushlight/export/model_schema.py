"""Writes the text that a published file's `get_model_schema` returns."""

import json
from collections.abc import Mapping, Sequence

Shaped = tuple[str, Sequence[int | range]]
"""A tensor's type, and for each dimension its size or the sizes that it may have."""


def model_schema(methods: Mapping[str, tuple[Sequence[Shaped], Sequence[Shaped]]]) -> str:
    """`methods` gives each one's inputs and outputs."""
    return json.dumps(
        {
            name: {
                "inputs": [_tensor(*shaped) for shaped in inputs],
                "outputs": [_tensor(*shaped) for shaped in outputs],
                "runtimeConstraints": [],
            }
            for name, (inputs, outputs) in methods.items()
        }
    )


def _tensor(dtype: str, shape: Sequence[int | range]) -> dict[str, object]:
    return {"kind": "Tensor", "dtype": dtype, "shape": [_dimension(size) for size in shape]}


def _dimension(size: int | range) -> dict[str, object]:
    if isinstance(size, int):
        return {"kind": "constant", "value": size}
    return {"kind": "range", "range": {"min": size[0], "max": size[-1], "step": size.step}}
