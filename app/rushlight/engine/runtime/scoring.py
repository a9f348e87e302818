"""What a model predicts at every position of a text."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.runtime.program import Logits, Program

# Larger calls are hardly faster, and progress is reported only between calls.
_CHUNK = 256
# Without a head, all of a call's logits are in memory at once.
_CHUNK_WITHOUT_HEAD = 32


def logits_along(program: Program, tokens: Sequence[int], first: int = 0) -> Iterator[Logits]:
    """The logits after each of `tokens[first:]`, in blocks of rows that the next one overwrites.

    It starts from a clean cache, and leaves `tokens` there. A file that is not `scores_in_blocks`
    gives one row a call, and so runs at decode speed from `first` on.
    """
    program.reset()
    chunk = min(program.contract.chunk, _CHUNK if program.head else _CHUNK_WITHOUT_HEAD)
    start, in_blocks = 0, scores_in_blocks(program)
    while start < len(tokens):
        end = min(start + chunk, len(tokens) if in_blocks else max(first, start) + 1, len(tokens))
        wanted = range(max(first - start, 0), end - start)
        if len(wanted) > 1 and not program.head:
            yield program.forward_rows(tokens[start:end], start, len(wanted))
        else:
            last = program.forward(tokens[start:end], start)
            if program.head:
                yield from program.head.logits(wanted)
            elif wanted:
                yield last[None]
        start = end


def scores_in_blocks(program: Program) -> bool:
    """Whether one call can give the logits after each of its tokens."""
    return program.contract.chunk > 1 and (program.head is not None or program.most_rows > 1)


def log_probabilities(program: Program, tokens: Sequence[int]) -> Iterator[NDArray[np.float64]]:
    """Of each token but the first, given those before it, in blocks."""
    done = 1
    for logits in logits_along(program, tokens[:-1]):
        yield log_softmax(logits)[range(len(logits)), tokens[done : done + len(logits)]]
        done += len(logits)


def log_softmax(logits: Logits) -> NDArray[np.float64]:
    """Along the last axis."""
    shifted: NDArray[np.float64] = logits.astype(np.float64)
    shifted -= shifted.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted
