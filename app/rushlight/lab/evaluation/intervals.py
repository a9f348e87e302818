"""How sure an accuracy is, alone and against another model's on the same items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

SIGNIFICANT = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANT / 2)


def wilson(correct: int, asked: int) -> tuple[float, float]:
    """The 95% score interval, which holds for few items and for shares near 0 or 1."""
    middle = (correct + _Z**2 / 2) / (asked + _Z**2)
    reach = _Z * math.sqrt(correct * (asked - correct) / asked + _Z**2 / 4) / (asked + _Z**2)
    return (middle - reach if correct else 0.0), (middle + reach if correct < asked else 1.0)


@dataclass(frozen=True)
class Paired:
    """Items, by which of two models got them right."""

    both: int
    only_first: int
    only_second: int
    neither: int

    @classmethod
    def of(cls, first: Sequence[bool], second: Sequence[bool]) -> "Paired":
        count = list(zip(first, second, strict=True)).count
        return cls(*(count((a, b)) for a in (True, False) for b in (True, False)))

    @property
    def asked(self) -> int:
        return self.both + self.only_first + self.only_second + self.neither

    @property
    def difference(self) -> float:
        """The second's accuracy less the first's."""
        return (self.only_second - self.only_first) / self.asked

    @property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided."""
        split, term, tail = self.only_first + self.only_second, 1, 0
        for fewer in range(min(self.only_first, self.only_second) + 1):
            tail, term = tail + term, term * (split - fewer) // (fewer + 1)
        return min(1.0, 2 * tail / (1 << split))

    @property
    def interval(self) -> tuple[float, float]:
        """Of the difference, at 95%: Bonett and Price's, which adds an item to each side."""
        lost, won = ((n + 1) / (self.asked + 2) for n in (self.only_first, self.only_second))
        reach = _Z * math.sqrt((won + lost - (won - lost) ** 2) / (self.asked + 2))
        return max(-1.0, won - lost - reach), min(1.0, won - lost + reach)

    @property
    def second_is_worse(self) -> bool:
        return self.difference < 0 and self.p_value < SIGNIFICANT
