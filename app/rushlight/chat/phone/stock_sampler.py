"""ExecuTorch's own sampler, which react-native-executorch 0.10 uses."""

import numpy as np
from numpy.typing import NDArray

from rushlight.chat.phone.sampler import apply_mask, require_choice
from rushlight.engine.constraints.matcher import Mask
from rushlight.engine.runtime.program import Logits

TOP_P = 0.9
# The phone seeds a new generator for each token, with the clock's second. Here the seed is the
# first second, and the clock goes by the tokens.
TOKENS_A_SECOND = 20
_BITS = 2**64 - 1


def first_draw(second: int) -> np.float32:
    """The first uniform number of a xorshift* generator."""
    state = second ^ second >> 12
    state ^= state << 25 & _BITS
    state ^= state >> 27
    return np.float32(((state * 0x2545F4914F6CDD1D & _BITS) >> 40) / 2**24)


def nucleus(logits: Logits, temperature: float) -> tuple[NDArray[np.int64], Logits]:
    """The tokens that top-p leaves after the temperature, best first, and their running sum."""
    with np.errstate(over="ignore"):
        shares = np.exp((logits - logits.max()) / np.float32(max(temperature, 1e-30)))
    shares /= shares.cumsum()[-1]  # Summed in order, which `sum` does not do.
    likely = np.flatnonzero(shares >= (1 - TOP_P) / (len(logits) - 1))
    likely = likely[np.argsort(-shares[likely], kind="stable")]
    running = shares[likely].cumsum()
    count = np.searchsorted(running, np.float32(TOP_P), side="right") + 1
    return likely[:count], running[:count]


class StockSampler:
    def __init__(self, temperature: float, seed: int, written: int, vocabulary: int) -> None:
        self._temperature, self._seed = temperature, seed
        self._written, self._vocabulary = written, vocabulary

    def sample(self, logits: Logits, allowed: Mask | None = None) -> int:
        logits, step = logits[: self._vocabulary], self._written
        apply_mask(logits, allowed)
        require_choice(logits)
        self._written += 1
        # The prefill chooses the first token, and is not told the temperature.
        if not step or not self._temperature:
            return int(logits.argmax())
        kept, running = nucleus(logits, self._temperature)
        drawn = first_draw(self._seed + step // TOKENS_A_SECOND) * running[-1]
        return int(kept[min(np.searchsorted(running, drawn, side="right"), len(kept) - 1)])
