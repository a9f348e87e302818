"""What an import did and what it left out, in the words of every front."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from rushlight.history.imports.merging import Change
from rushlight.history.work import chats_counted

_NAMED_CHATS, _LISTED_FAULTS = 3, 100


@dataclass
class ImportReport:
    chat_ids: dict[Change, list[int]] = field(default_factory=lambda: defaultdict(list))
    sources: set[str] = field(default_factory=set)
    folders: int = 0
    left_out: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each kind of thing, how many there were under each title."""
    faults: list[str] = field(default_factory=list)
    """A sentence for each chat or file that could not be imported."""
    stopped: bool = False

    @property
    def total(self) -> int:
        return sum(map(len, self.chat_ids.values()))

    @property
    def has_failed(self) -> bool:
        """Nothing could be read."""
        return bool(self.faults) and not (self.total or self.folders)

    @property
    def summary(self) -> str:
        if self.has_failed:
            others = len(self.faults) - 1
            return self.faults[0] + (f" {others:,} more could not be imported." if others else "")
        added, updated, unchanged = (
            len(self.chat_ids[k]) for k in ("added", "updated", "unchanged")
        )
        source = f" from {' and '.join(sorted(self.sources))}" if self.sources else ""
        sentences = [
            "Stopped." if self.stopped else "",
            f"Imported {chats_counted(added)}{source}." if added else "",
            f"Added to {chats_counted(updated)} that had grown." if updated else "",
            "" if added or updated or self.folders else "Nothing was added.",
            f"{chats_counted(unchanged)} {'was' if unchanged == 1 else 'were'} here already."
            if unchanged
            else "",
            "Imported no chats, only their folders." if self.folders and not self.total else "",
            f"{len(self.faults):,} could not be imported." if self.faults else "",
        ]
        return " ".join(filter(None, sentences))

    @property
    def listed_faults(self) -> list[str]:
        unlisted = len(self.faults) - _LISTED_FAULTS
        return self.faults[:_LISTED_FAULTS] + [f"And {unlisted:,} more."] * (unlisted > 0)

    @property
    def omissions(self) -> list[str]:
        return [
            f"{kind}: {counts.total():,}{_places(list(filter(None, counts)))}"
            for kind, counts in sorted(self.left_out.items())
        ]


def _places(titles: list[str]) -> str:
    named = ", ".join(f"“{title[:60]}”" for title in titles[:_NAMED_CHATS])
    others = len(titles) - _NAMED_CHATS
    return (f", in {named}" if named else "") + (f" and {others:,} more" if others > 0 else "")
