"""The copies of a model's carried state that a runner can go back to, within a budget."""

from collections.abc import Iterator

from rushlight.engine.method import Snapshot
from rushlight.engine.pte.state import MethodState

BUDGET = 256 << 20
LARGEST = BUDGET // 4
"""In bytes. Fewer than four snapshots would save little."""

# As far as the budget allows, there are this many, and two more for each `spacing` positions.
_SPARE = 64
_MOST_LANDMARKS = 16


def can_hold(state: MethodState) -> bool:
    return state.is_restorable and sum(place.size for place in state.carried) <= LARGEST


class Snapshots:
    """Past the limit, one is dropped where they lie closest.

    So no gap exceeds `spacing` while the budget lasts, and after that they stay evenly spread.
    """

    def __init__(self, spacing: int) -> None:
        self.spacing = spacing
        # Both are replaced and never changed, so that any thread may read them.
        self._held: dict[int, Snapshot] = {}
        """By position, in rising order."""
        self._landmarks: tuple[int, ...] = ()

    def __iter__(self) -> Iterator[int]:
        return iter(self._held)

    def __getitem__(self, position: int) -> Snapshot:
        return self._held[position]

    @property
    def memory(self) -> int:
        return sum(map(_size, self._held.values()))

    def latest(self, position: int) -> int:
        """The highest position up to this one that has a snapshot. The start needs none."""
        return next((at for at in reversed(self._held) if at <= position), 0)

    def add(self, position: int, snapshot: Snapshot, *, landmark: bool = False) -> None:
        """A landmark is where a rewind is likely to go. The last few are never dropped."""
        held, most = self._held | {position: snapshot}, self.most(position, snapshot)
        if landmark and position not in self._landmarks:
            self._landmarks = (*self._landmarks, position)[-min(most // 4, _MOST_LANDMARKS) :]
        if len(held) > most:
            places = [0, *held]
            spare = (n for n in range(1, len(held)) if places[n] not in self._landmarks)
            del held[places[min(spare, key=lambda n: places[n + 1] - places[n - 1])]]
        self._held = held

    def most(self, positions: int, snapshot: Snapshot) -> int:
        return min(_SPARE + 2 * positions // self.spacing, BUDGET // max(_size(snapshot), 1))

    def drop_after(self, position: int) -> None:
        self._held = {at: kept for at, kept in self._held.items() if at <= position}
        self._landmarks = tuple(at for at in self._landmarks if at <= position)

    def clear(self) -> None:
        self.drop_after(0)

    def copy_from(self, other: "Snapshots") -> None:
        self._held, self._landmarks = other._held, other._landmarks


def _size(snapshot: Snapshot) -> int:
    return sum(part.size for part in snapshot)
