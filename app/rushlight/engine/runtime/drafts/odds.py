"""How often the guesses of one source come true."""

from collections.abc import Sequence

# How many guesses a starting belief weighs, and how much of the record each new guess leaves.
_BELIEF_WEIGHT, _KEPT = 4.0, 0.96


class Odds:
    """A source grades its guesses. Each grade starts from a belief, and then follows its record."""

    def __init__(self, beliefs: Sequence[float]) -> None:
        self._beliefs = beliefs
        self._right, self._made = [0.0] * len(beliefs), [0.0] * len(beliefs)
        self._all_right = self._all_expected = 0.0

    def chance(self, grade: int) -> float:
        # A source that fails in some grades is doubted in those that it has not tried, too.
        trust = min((self._all_right + 1) / (self._all_expected + 1), 1.0)
        believed = _BELIEF_WEIGHT * self._beliefs[grade] * trust
        return (self._right[grade] + believed) / (self._made[grade] + _BELIEF_WEIGHT)

    def record(self, grade: int, right: bool) -> None:
        self._right[grade] = self._right[grade] * _KEPT + right
        self._made[grade] = self._made[grade] * _KEPT + 1
        self._all_right = self._all_right * _KEPT + right
        self._all_expected = self._all_expected * _KEPT + self._beliefs[grade]
