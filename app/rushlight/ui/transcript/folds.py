"""What is unfolded in a message. A row comes and goes with scrolling and the theme; this stays."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from rushlight.ui.transcript.places import Place


@dataclass
class Folds:
    chosen: dict[Place, bool] = field(default_factory=dict)
    found: set[Place] = field(default_factory=set)
    """Unfolded to show a match, until something else is looked for."""
    pages: dict[Hashable, int] = field(default_factory=dict)
    """The first item on show of each long list whose page has been turned."""
    source: int | None = None
    """The passage that is open."""
    all_sources: bool = False

    def is_open(self, place: Place) -> bool | None:
        """None if nobody has said."""
        return True if place in self.found else self.chosen.get(place)

    def choose(self, place: Place, unfolded: bool) -> None:
        self.found.discard(place)
        self.chosen[place] = unfolded

    def keep_found(self) -> None:
        self.chosen |= dict.fromkeys(self.found, True)
        self.found.clear()

    def forget(self, place: Place) -> None:
        self.found.discard(place)
        self.chosen.pop(place, None)
