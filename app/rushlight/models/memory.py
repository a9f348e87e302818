"""Whether a model fits in this machine, and which three to offer on the first run."""

from dataclasses import dataclass

import psutil

from rushlight.models.entries import Entry, VariantEntry
from rushlight.models.progress import format_size

# Above this size a laptop's CPU writes more slowly than a person reads.
_BRISK_SIZE = 1_500_000_000


@dataclass(frozen=True)
class Memory:
    total: int
    available: int

    @classmethod
    def measure(cls, unloading: VariantEntry | None = None) -> "Memory":
        """`unloading` is the model that this process would drop for the new one."""
        system = psutil.virtual_memory()
        # Its cache costs only as far as it was used, so it cannot free more than we hold.
        freed = min(unloading.memory or 0, psutil.Process().memory_info().rss) if unloading else 0
        return cls(system.total, min(system.total, system.available + freed))

    def fits(self, variant: VariantEntry) -> bool | None:
        """None where the model's size is not known."""
        return None if variant.memory is None else variant.memory <= self.available

    def warning(self, variant: VariantEntry) -> str:
        if variant.memory is None or self.fits(variant):
            return ""
        return (
            f"{variant.name} needs about {format_size(variant.memory)} of memory with its context "
            f"full, and {format_size(self.available)} is free. Long chats may be slow or fail."
        )


@dataclass(frozen=True)
class Suggestion:
    entry: Entry
    reason: str


def suggest(entries: list[Entry], memory: Memory) -> list[Suggestion]:
    """A built model, a brisk one and a large one, each leaving half the memory to the rest."""
    candidates = sorted(
        (entry for entry in entries if _is_safe_choice(entry)),
        key=lambda entry: entry.default.size or 0,
    )
    built = [entry for entry in candidates if entry.default.built]
    published = [entry for entry in candidates if not entry.default.built]
    brisk = [entry for entry in published if (entry.default.size or 0) <= _BRISK_SIZE]

    def largest(choices: list[Entry]) -> list[Entry]:
        fitting = [entry for entry in choices if (entry.default.memory or 0) <= memory.total / 2]
        return fitting[-1:] or sorted(choices, key=lambda entry: entry.default.memory or 0)[:1]

    large = largest(published)
    picks = {
        "Quickest to start": built[:1],
        "A good balance": largest([entry for entry in brisk if entry not in large]),
        "Most capable": large,
    }
    return [Suggestion(entry, reason) for reason, found in picks.items() for entry in found]


def _is_safe_choice(entry: Entry) -> bool:
    variant = entry.default
    # A model whose cache is unknown has only its weights counted.
    measured = variant.size is not None and (variant.memory or 0) > variant.size
    plain = entry.modalities == ("text",) and not (entry.imported or entry.licence_note)
    return variant.runnable and measured and plain
