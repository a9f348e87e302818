"""How likely some settings make a record's tokens, if its logits were ours plus rounding noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.chat.phone.sampler import uniform_draws
from rushlight.chat.policy import Policy
from rushlight.engine.sampling import SamplingOptions
from rushlight.lab.parity.trace import Trace

Floats = NDArray[np.floating[Any]]

_NOISY_COPIES = 64
# Some steps are far noisier than others, so each copy has a scale of its own.
_SPREAD_OF_SCALES = 0.5
# Even with the right seed, noise beyond what the copies show may move a draw.
_STRAY_DRAWS = 0.05
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Fit:
    probabilities: Floats
    """For each step, the probability of the recorded token."""

    @property
    def surprise(self) -> float:
        """In nats, over the whole reply."""
        return float(-np.log(self.probabilities + _LEAST_PROBABILITY).sum())


def draws(policy: Policy, seed: int, steps: int) -> Floats:
    """The uniform number that each step's token is drawn with, unless XTC has used it."""
    if policy.matches_phone:
        return np.array([uniform_draws(seed, step)[0] for step in range(steps)])
    halves = np.random.RandomState(seed).randint(2**32, size=(steps, 2), dtype=np.uint32)
    return halves[:, 1] * 2.0**-32


class NoisySteps:
    """Copies of each step's logits, disturbed by noise of `scale` and sorted best first."""

    def __init__(self, logits: Floats, scale: float) -> None:
        dice = np.random.default_rng(0)
        shape = (len(logits), _NOISY_COPIES if scale else 1)
        scales = scale * dice.lognormal(0, _SPREAD_OF_SCALES, (*shape, 1)).astype(np.float32)
        noise = dice.standard_normal((*shape, logits.shape[1]), np.float32)
        noisy = logits[:, None, :].astype(np.float32) + scales * noise
        self._place = (noisy > noisy[..., :1]).sum(axis=-1, keepdims=True)
        self._logits = -np.sort(-noisy, axis=-1)
        self._logits -= self._logits[..., :1]

    def fit(self, options: SamplingOptions, numbers: Floats | None) -> Fit:
        """`numbers` are the draws of the seed, if it is known."""
        kept = self._kept(options)
        if options.xtc_probability:
            # XTC may move the choice to any kept candidate, so they all count alike.
            among = np.take_along_axis(kept, self._place, -1) / kept.sum(axis=-1, keepdims=True)
            return Fit(among.mean(axis=(1, 2)))
        shares = _shares(self._logits / max(options.temperature, 1e-6), kept)
        own = np.take_along_axis(shares, self._place, -1)[..., 0]
        if numbers is None:
            return Fit(own.mean(axis=1))
        upto = np.take_along_axis(shares.cumsum(axis=-1), self._place, -1)[..., 0]
        hit = (upto - own < numbers[:, None]) & (numbers[:, None] <= upto)
        return Fit((1 - _STRAY_DRAWS) * hit.mean(axis=1) + _STRAY_DRAWS * own.mean(axis=1))

    def shortfalls(self, options: SamplingOptions) -> Floats:
        """How far each recorded token's logit lies below the last one that could be chosen."""
        greedy = not options.temperature and not options.xtc_probability
        floor = 0 if greedy else np.where(self._kept(options), self._logits, 0).min(axis=-1)
        own = np.take_along_axis(self._logits, self._place, -1)[..., 0]
        result: Floats = np.maximum(floor - own, 0).mean(axis=1)
        return result

    def _kept(self, options: SamplingOptions) -> NDArray[np.bool_]:
        places = np.arange(self._logits.shape[-1])
        within = places < (options.top_k or len(places))
        shares = _shares(self._logits, within)
        kept: NDArray[np.bool_] = shares >= options.min_p * shares[..., :1]
        if options.top_p < 1:
            kept &= shares.cumsum(axis=-1) - shares < options.top_p
        return (kept | (places < max(options.min_keep, 1))) & within


def with_penalty(trace: Trace, penalty: float) -> Floats:
    plain = np.array(trace.plain)
    lowered = np.where(plain > 0, plain / penalty, plain * penalty)
    return np.where(np.array(trace.repeated), lowered, plain)


def _shares(logits: Floats, kept: NDArray[np.bool_]) -> Floats:
    weights = np.exp(np.maximum(logits, -80)) * (kept & (logits > -80))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
