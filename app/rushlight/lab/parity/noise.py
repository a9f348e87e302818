"""How far rounding moves the logits of the model in hand.

A quantized model rounds each layer's input to 8 bits, so the least change to its arithmetic rounds
other values up and down, as another runtime's does. The change here is the precision of the cache.
"""

from dataclasses import dataclass
from threading import Event

import numpy as np

from rushlight.chat.session import Chat
from rushlight.lab.parity.trace import Trace, drift
from rushlight.lab.replay import Exchange, OnProgress, Replay

WINDOW = 8
# As multiples of the typical drift: the most at one step, over `WINDOW` steps, and over a reply.
_STEP_LIMIT, _WINDOW_LIMIT, _MEAN_LIMIT = 25.0, 2.8, 1.4
# A rare step of a sound run drifts ten times as far as the rest, so in a mean it counts as this.
_MOST_WEIGHT = 6.0
# The mean of a few steps is itself uncertain, by this much over the root of their number.
_MEAN_SPREAD = 2.0
_MOST_STEPS = 96
# A record's logits may be rounded.
LEAST_DRIFT = 0.005
# SmolLM2-135M's, the largest seen. For a quantized file whose cache has only one precision.
_ASSUMED_DRIFT = 0.25
# Sums in 16 bits are out by a few of their last places.
_BFLOAT16_DRIFT, _FLOAT16_DRIFT = 0.15, 0.03


@dataclass(frozen=True)
class Noise:
    drift: float
    """The typical distance between two sound runs' top logits."""
    is_measured: bool

    def first_beyond(self, drifts: list[float]) -> int | None:
        """The step by which `drifts` have left the noise."""
        if not drifts:
            return None
        sizes = np.array(drifts) / self.drift
        weights = np.minimum(sizes, _MOST_WEIGHT)
        windows = np.convolve(weights, np.ones(WINDOW))[: len(sizes)] / WINDOW
        if (far := (sizes > _STEP_LIMIT) | (windows > _WINDOW_LIMIT)).any():
            return int(far.argmax())
        too_large = weights.mean() > _MEAN_LIMIT + _MEAN_SPREAD / len(sizes) ** 0.5
        return len(sizes) - 1 if too_large else None


def measure_noise(
    chat: Chat, exchange: Exchange, trace: Trace, cancel: Event, on_progress: OnProgress
) -> Noise:
    """`trace` is of `exchange` on `chat`."""
    if not chat.runner.program.is_quantized:
        return Noise(_drift_of_floats(trace), is_measured=False)
    twin = chat.fork()
    twin.runner.before_call, twin.runner.saved = chat.runner.before_call, None
    try:
        twin.stay_exact()
        replay = Replay(twin, exchange, cancel, on_progress)
        twin.runner.keep_as_stock(not exchange.request.policy.stock_cache)
        rows = replay.score(trace.tokens, min(len(trace.tokens), _MOST_STEPS), "Measuring noise")
        drifts = [drift(logits, top) for logits, top in zip(rows, trace.tops, strict=False)]
    finally:
        twin.close()
    if np.mean(drifts) < LEAST_DRIFT:
        return Noise(_ASSUMED_DRIFT, is_measured=False)
    # Too little would turn noise into a fault, so a few steps count for more.
    return Noise(float(np.mean(drifts)) * (1 + 1 / len(drifts)), is_measured=True)


def _drift_of_floats(trace: Trace) -> float:
    """By the precision that the logits show."""
    logits = np.array([[logit for _, logit in top] for top in trace.tops], np.float32)
    bits = np.bitwise_or.reduce(logits.view(np.uint32), axis=None)
    if not bits & 0xFFFF:
        return _BFLOAT16_DRIFT
    return LEAST_DRIFT if bits & 0x1FFF else _FLOAT16_DRIFT
