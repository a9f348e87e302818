"""How a model is described, alike on the Models page and in the picker."""

from collections.abc import Iterable

from rushlight.models.catalogue.entries import TRAITS, Entry, Trait, VariantEntry
from rushlight.models.progress import format_size

FEATURES: dict[Trait, str] = {name: name.capitalize() for name in TRAITS if name != "installed"}

_BACKENDS = {"xnnpack": "published", "mlx": "MLX", "vulkan": "Vulkan"}


def variant_title(variant: VariantEntry) -> str:
    origin = "built here" if variant.built else _BACKENDS[variant.backend]
    return f"{variant.precision}, {origin}" if variant.precision else variant.id


def size_and_context(entry: Entry, variant: VariantEntry) -> list[str]:
    size = format_size(variant.size) if variant.size else "Size not known"
    context = f"Context {variant.context:,}" if variant.context else "Context not known"
    return [size, context] if entry.task == "chat" else [size]


def joined(parts: Iterable[str]) -> str:
    # A narrow card breaks its line between facts, never inside one.
    return "  ·  ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)
