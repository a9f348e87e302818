"""SmolLM2-135M's KL from float32 transformers, along the recorded sample chat.

For the whole chat on both paths: python -m tests.support.smollm2_kl MODEL.pte
"""

import sys
from pathlib import Path

import numpy as np

from rushlight.engine.runtime.program import load_program
from tests.support.measures import log_softmax, mean_kl
from tests.support.tiny import RECORDED

_PROMPT, _ROWS = 40, 16


def recorded_kl(program, length=None):
    """Over the 32 likeliest tokens and the rest taken together."""
    recorded = np.load(RECORDED / "transformers-smollm2.npz")
    tokens = recorded["tokens"][:length].tolist()
    rows = [program.forward_rows(tokens[:_PROMPT], 0, 1)]
    for start in range(_PROMPT, len(tokens), _ROWS):
        piece = tokens[start : start + _ROWS]
        rows.append(program.forward_rows(piece, start, len(piece)))
    ours = log_softmax(np.vstack(rows))
    likeliest = np.take_along_axis(ours, recorded["best"][: len(ours)], 1)
    return mean_kl(_with_rest(recorded["log_probabilities"][: len(ours)]), _with_rest(likeliest))


def _with_rest(logs):
    rest = np.maximum(1 - np.exp(logs).sum(axis=1, keepdims=True), 1e-9)
    return np.hstack([logs, np.log(rest)])


if __name__ == "__main__":
    from rushlight.engine.runtime.gpu.program import load_gpu_program

    for device, load in (("CPU", load_program), ("MLX", load_gpu_program)):
        print(device, f"{recorded_kl(load(Path(sys.argv[1]))):.5f}")
