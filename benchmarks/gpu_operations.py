"""MLX's operations for one decoded token, ours beside mlx-lm's for the same checkpoint.

It needs no GPU: it counts the primitives in the graph that is about to be evaluated. Needs
`pip install mlx-lm`. Run from the project's root: python -m benchmarks.gpu_operations
"""

import io
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx_lm.models.cache import make_prompt_cache
from mlx_lm.utils import load_model

from rushlight.engine.runtime.gpu import executable, fusion
from rushlight.engine.runtime.gpu.operations import OPERATIONS
from rushlight.engine.runtime.gpu.program import load_gpu_program
from tests.support.architectures import build, write_checkpoint

MOST = 1.25
PROMPT = [11]
# For the tests' tiny checkpoints, the keys that mlx-lm has no default for.
EXTRA_KEYS = {
    "llama": {},
    "mistral": {"rms_norm_eps": 1e-6},
    "smollm3": {"rms_norm_eps": 1e-6, "tie_word_embeddings": True},
    "qwen2": {"rms_norm_eps": 1e-6},
    "qwen3": {"rms_norm_eps": 1e-6, "tie_word_embeddings": False},
    "phi3": {"rms_norm_eps": 1e-6},
    "gemma3": {},
    "lfm2": {
        **{"norm_eps": 1e-5, "conv_bias": False, "conv_L_cache": 3, "block_dim": 64},
        **{"block_ffn_dim_multiplier": 1.0, "block_auto_adjust_ff_dim": True},
    },
}


class Counted(Exception):
    pass


def primitives(*arrays):
    text = io.StringIO()
    mx.export_to_dot(text, *arrays)
    return text.getvalue().count("shape=rectangle")


def as_one_primitive(function):
    """MLX's CPU device spells out the fast operations, which are one kernel on a GPU."""

    def stand_in(*arguments, **options):
        result = function(*arguments, **options)
        operands = [each for each in (*arguments, *options.values()) if isinstance(each, mx.array)]
        return mx.depends(mx.array(np.zeros(result.shape, np.float32), result.dtype), operands)

    return stand_in


def as_on_a_gpu():
    stack = ExitStack()
    fast = "rms_norm", "rope", "scaled_dot_product_attention"
    for module, name in (*((mx.fast, name) for name in fast), (mx, "dequantize")):
        stack.enter_context(patch.object(module, name, as_one_primitive(getattr(module, name))))
    mx.enable_compile()
    stack.callback(mx.disable_compile)  # Evaluating would run a C++ compiler.
    return stack


def ours(path):
    def count(*arrays):
        raise Counted(primitives(*arrays))

    program = load_gpu_program(path)
    program.forward(PROMPT, 0)
    with as_on_a_gpu(), patch.object(mx, "eval", count):
        try:
            program.forward([14], len(PROMPT))
        except Counted as counted:
            return counted.args[0]


def theirs(folder, keys):
    model, _ = load_model(folder, model_config=keys)
    nn.quantize(model, group_size=32, bits=4)
    cache = make_prompt_cache(model)
    mx.eval(model.parameters(), model(mx.array([PROMPT]), cache=cache), [c.state for c in cache])
    with as_on_a_gpu():
        logits = model(mx.array([[14]]), cache=cache)[:, -1]
        carried = [each for layer in cache for each in getattr(layer, "cache", ())]
        return primitives(logits, *carried)


def compare(name, program, folder, keys):
    whole, peer = ours(program), theirs(folder, keys)
    with patch.object(executable, "OPERATIONS", {**OPERATIONS, "rotate": lambda x, _block: x}):
        unrotated = ours(program)
    print(f"| {name} | {peer} | {unrotated} | {unrotated / peer:.2f} | {whole} |", flush=True)
    return unrotated <= MOST * peer


def main():
    """With a `.pte` and its checkpoint's folder as arguments, that model comes first."""
    os.environ["RUSHLIGHT_MLX_DEVICE"] = "cpu"
    mx.set_default_device(mx.cpu)
    mx.disable_compile()
    print("| Model | mlx-lm | Ours | Ratio | With rotations |\n|---|---|---|---|---|")
    held = []
    with patch.object(fusion, "compiles_kernels", lambda: True):
        if sys.argv[1:]:
            program, folder = map(Path, sys.argv[1:])
            held.append(compare(program.parent.parent.name, program, folder, {}))
        for name, keys in EXTRA_KEYS.items():
            with tempfile.TemporaryDirectory() as temporary:
                folder = write_checkpoint(Path(temporary), name)
                held.append(compare(name, build(folder, "int4"), folder, keys))
    sys.exit(0 if all(held) else f"Some model takes more than {MOST} times mlx-lm's operations.")


if __name__ == "__main__":
    main()
