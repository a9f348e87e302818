"""A distribution over the vocabulary in a kilobyte, from which a KL divergence can be had.

It keeps the likeliest tokens, and an even sample of the rest by their probability. Leaving the
rest out would always understate the divergence.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from rushlight.errors import RushlightError

Floats = NDArray[np.float32]
Ids = NDArray[np.int32]

BEST = SAMPLED = 64
# Stands for the log-probability of a token that a model rules out, so that figures stay finite.
_RULED_OUT = -100.0
# Below this, float32 cannot tell the rest's probability from none.
_LEAST_REST = 1e-6


class Sketch(msgspec.Struct, frozen=True):
    """A row for each position: the `BEST` tokens, the best of all first, and then the sample."""

    ids: Ids
    log_probabilities: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> "Sketch":
        return Sketch(self.ids[rows], self.log_probabilities[rows])

    @classmethod
    def join(cls, parts: "list[Sketch]") -> "Sketch":
        ids = np.concatenate([part.ids for part in parts])
        return cls(ids, np.concatenate([part.log_probabilities for part in parts]))


def normalized(logits: Floats) -> Floats:
    """Log-probabilities, in a new array."""
    peaks = logits.max(axis=-1, keepdims=True)
    if not np.isfinite(peaks).all():
        raise RushlightError("The logits are not all numbers: some are NaN or infinite.")
    shifted: Floats = logits - peaks
    np.maximum(shifted, _RULED_OUT, out=shifted)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def sketch_of(rows: Floats) -> Sketch:
    """`rows` are log-probabilities."""
    if rows.shape[1] <= BEST:
        raise RushlightError(f"A reference needs a vocabulary of more than {BEST} tokens.")
    ids = np.empty((len(rows), BEST + SAMPLED), np.int32)
    for number, row in enumerate(rows):
        best = np.argpartition(row, -BEST)[-BEST:]
        best = best[np.lexsort((best, -row[best]))]
        rest = np.exp(row)
        rest[best] = 0
        mass = np.cumsum(rest, dtype=np.float64)
        # Fixed marks would pick the same tokens at every position, and their errors would add up.
        marks = (np.arange(SAMPLED) + _offset(row)) * (mass[-1] / SAMPLED)
        ids[number] = np.concatenate([best, np.searchsorted(mass, marks).clip(max=len(row) - 1)])
    return Sketch(ids, np.take_along_axis(rows, ids, axis=1))


def _offset(row: Floats) -> float:
    """Between 0 and 1, and as good as random, but the same for the same row."""
    return float(row[0]) * 997 % 1 or 0.5


def divergences(reference: Sketch, rows: Floats) -> Floats:
    """KL(reference || rows) at each position, in nats."""
    theirs = reference.log_probabilities.astype(np.float64)
    ours = np.take_along_axis(rows, reference.ids, axis=1).astype(np.float64)
    gaps, best = theirs - ours, np.exp(theirs[:, :BEST])
    their_rest = np.maximum(1 - best.sum(axis=1), _LEAST_REST)
    our_rest = np.maximum(1 - np.exp(ours[:, :BEST]).sum(axis=1), _LEAST_REST)
    # The chain rule: the rest as one outcome, and then the divergence within it.
    within = gaps[:, BEST:].mean(axis=1) + np.log(np.exp(-gaps[:, BEST:]).mean(axis=1))
    total = (best * gaps[:, :BEST]).sum(axis=1)
    total += their_rest * (np.log(their_rest / our_rest) + within)
    result: Floats = np.maximum(total, 0).astype(np.float32)
    return result
