"""The sampler of 0.11. Its arithmetic is float32, so a draw lands where it would on a phone."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.constraints.matcher import Mask
from rushlight.engine.runtime.program import Logits
from rushlight.engine.sampling import SamplingOptions
from rushlight.errors import RushlightError

_FURTHEST_BELOW_BEST = 16


def uniform_draws(seed: int, step: int) -> list[np.float32]:
    """The first two uniform numbers of the `std::mt19937` that token number `step` is given."""
    bits = np.random.RandomState((seed + step) % 2**32).randint(2**32, size=2, dtype=np.uint32)
    return list(bits.astype(np.float32) * np.float32(2**-32))


def apply_mask(logits: Logits, allowed: Mask | None) -> None:
    if allowed is not None:
        bits = np.unpackbits(allowed.view(np.uint8), count=len(logits), bitorder="little")
        logits[bits == 0] = -np.inf


def require_choice(logits: Logits) -> np.float32:
    """Returns the best logit."""
    best: np.float32 = logits.max()
    if best == -np.inf:
        raise RushlightError("Cannot choose a token: every token is masked or banned.")
    if not np.isfinite(best):
        raise RushlightError("Cannot choose a token: a logit is NaN or infinity.")
    return best


class PhoneSampler:
    """Its penalties see only `written`, the reply so far."""

    def __init__(
        self,
        options: SamplingOptions,
        seed: int,
        written: Sequence[int],
        breakers: Collection[int],
        vocabulary: int,
    ) -> None:
        self._options, self._seed, self._breakers = options, seed, breakers
        self._written, self._vocabulary = list(written), vocabulary
        # The phone skips ids that the model lacks.
        known = np.arange(vocabulary)
        self._refused = np.isin(known, options.banned_tokens)
        if options.allowed_tokens:
            self._refused |= ~np.isin(known, options.allowed_tokens)

    def sample(self, logits: Logits, allowed: Mask | None = None) -> int:
        logits = logits[: self._vocabulary]
        logits[self._refused] = -np.inf
        apply_mask(logits, allowed)
        with np.errstate(over="ignore"):  # A penalty that overflows bans its token.
            self._penalize_repeats(logits)
            self._penalize_sequences(logits)
            self._written.append(self._draw(logits, self._candidates(logits)))
        return self._written[-1]

    def _window(self, size: int) -> list[int]:
        return self._written[-size:] if size > 0 else self._written

    def _penalize_repeats(self, logits: Logits) -> None:
        seen = list(set(self._window(self._options.repeat_last_n)))
        penalty, values = self._options.repeat_penalty, logits[seen]
        logits[seen] = np.where(values > 0, values / penalty, values * penalty)

    def _penalize_sequences(self, logits: Logits) -> None:
        options = self._options
        if not options.dry_multiplier:
            return
        window = np.array(self._window(options.dry_penalty_last_n), np.int64)
        # Each pass keeps the places whose run matches one more token of the window's end.
        followers, longest = np.arange(1, len(window)), {}
        for length in range(1, len(window)):
            followers = followers[followers >= length]
            followers = followers[window[followers - length] == window[-length]]
            if not followers.size or int(window[-length]) in self._breakers:
                break
            longest.update(dict.fromkeys(window[followers].tolist(), length))
        for token, length in longest.items():
            if length >= options.dry_allowed_length and token not in self._breakers:
                growth = np.float32(options.dry_base) ** (length - options.dry_allowed_length)
                logits[token] -= options.dry_multiplier * growth

    def _candidates(self, logits: Logits) -> NDArray[np.int64]:
        """What top-k, top-p and min-p leave, best first."""
        options, best = self._options, require_choice(logits)
        near = np.flatnonzero(logits >= best - _FURTHEST_BELOW_BEST)
        if len(near) > options.top_k:
            near = near[logits[near] >= np.partition(logits[near], -options.top_k)[-options.top_k]]
        kept = near[np.argsort(-logits[near], kind="stable")][: options.top_k]
        shares = _softmax(logits[kept])
        if options.top_p < 1:
            kept = kept[: np.searchsorted(shares.cumsum(), np.float32(options.top_p)) + 1]
        return kept[: np.count_nonzero(shares >= shares[0] * options.min_p)]

    def _draw(self, logits: Logits, kept: NDArray[np.int64]) -> int:
        options, numbers = self._options, iter(uniform_draws(self._seed, len(self._written)))
        if options.xtc_probability and options.xtc_threshold:
            likely = np.count_nonzero(_softmax(logits[kept]) >= options.xtc_threshold)
            if likely > 1 and next(numbers) < options.xtc_probability:
                kept = kept[1:]
        scaled = logits[kept] * np.float32(1 / (options.temperature or 1))
        if not options.temperature or not np.isfinite(scaled[0]):
            return int(kept[0])
        running = _softmax(scaled).cumsum()
        return int(kept[np.searchsorted(running, next(numbers) * running[-1])])


def _softmax(descending: Logits) -> Logits:
    weights: Logits = np.exp(descending - descending[0])
    weights /= weights.cumsum()[-1]  # Summed in order, which `sum` does not do.
    return weights
