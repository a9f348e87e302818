"""What a call of a few tokens costs on this machine, learnt from the calls that are made."""

from collections import deque
from statistics import median_low

import numpy as np

_SAMPLES = 5
# Each sample keeps a size's cost for this many calls. A size that looked dear because the machine
# was busy is then tried again.
_CALLS_PER_SAMPLE = 64
# What a further token is hoped to add, until a call of several has been timed.
_HOPED_SLOPE = 0.1


class CallCosts:
    """Costs are multiples of a call of one token, so they hold as the machine's speed drifts."""

    def __init__(self, most_rows: int) -> None:
        self._most_rows, self._calls = most_rows, 0
        self._plain = deque[float](maxlen=_SAMPLES)
        self._ratios: dict[int, deque[float]] = {}
        self._expiry: dict[int, int] = {}
        self._next_expiry = 0
        self.plain_s = 0.0
        """The seconds of a call of one token, or zero before the first."""
        self.by_rows = self._estimate()
        """For each number of tokens from none to `most_rows`. It never falls."""

    def record(self, rows: int, seconds: float) -> None:
        self._calls += 1
        if rows == 1:
            self._plain.append(seconds)
            self.plain_s = median_low(self._plain)
        elif self.plain_s:
            ratios = self._ratios.setdefault(rows, deque(maxlen=_SAMPLES))
            ratios.append(max(seconds / self.plain_s, 1.0))
            self._expiry[rows] = self._calls + _CALLS_PER_SAMPLE * len(ratios)
        if rows > 1 or self._calls == self._next_expiry:
            self._expiry = {size: end for size, end in self._expiry.items() if end > self._calls}
            self._ratios = {size: self._ratios[size] for size in self._expiry}
            self._next_expiry = min(self._expiry.values(), default=0)
            self.by_rows = self._estimate()

    def _estimate(self) -> list[float]:
        known = {1: 1.0} | {rows: median_low(self._ratios[rows]) for rows in sorted(self._ratios)}
        if (largest := max(known)) < self._most_rows:
            # Hopeful up to about twice what has been timed, or a larger call would never be tried.
            slope = (known[largest] - 1) / largest if largest > 1 else _HOPED_SLOPE
            hoped = min(2 * largest + 1, self._most_rows)
            known[hoped] = known[largest] + slope * (hoped - largest)
            known[self._most_rows] = known[hoped] + self._most_rows - hoped
        # Noise only ever adds time, so no size costs more than a larger one has.
        costs = np.minimum.accumulate([*known.values()][::-1])[::-1]
        by_rows: list[float] = np.interp(range(self._most_rows + 1), [*known], costs).tolist()
        return by_rows
