"""Models as tables and as JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rushlight.cli.terminal import printable
from rushlight.models.entries import TRAITS, Entry, VariantEntry
from rushlight.models.progress import format_size

if TYPE_CHECKING:
    from rushlight.models.memory import Memory


def print_list(entries: Sequence[Entry], memory: "Memory") -> None:
    rows = [("MODEL", "SIZE", "CONTEXT", "FEATURES", "STATE")]
    for entry in entries:
        features = ", ".join(t for t in TRAITS if t in entry.traits and t != "installed")
        for variant in entry.variants:
            if variant is entry.default or variant.runnable:
                name = entry.id if variant is entry.default else variant.name
                rows.append((name, *_measures(variant), features, _state(variant, memory)))
    _print_rows(rows, right_aligned=(1, 2))


def print_details(details: dict[str, Any]) -> None:
    _print_rows([row for key, value in details.items() for row in _detail_rows(key, value)])


def entry_json(entry: Entry, memory: "Memory") -> dict[str, Any]:
    return {
        "id": entry.id,
        "name": entry.display_name,
        "family": entry.family.id,
        "licence": entry.licence or None,
        "modalities": entry.modalities,
        "tool_format": entry.family.tool_format,
        "reasoning": "reasoning" in entry.traits,
        "variants": [
            {
                "id": variant.id,
                "backend": variant.backend,
                "precision": variant.precision,
                "runnable": variant.runnable,
                "installed": variant.installed,
                "default": variant is entry.default,
                "problem": variant.why_not_runnable or variant.damage or None,
                "size": variant.size,
                "download_size": variant.download_size,
                "downloaded": variant.downloaded,
                "context": variant.context,
                "memory": variant.memory,
                "fits": memory.fits(variant),
            }
            for variant in entry.variants
        ],
    }


def registry_details(entry: Entry, variant: VariantEntry) -> dict[str, Any]:
    return {
        "model": variant.name,
        "family": entry.family.id,
        "licence": ". ".join(filter(None, [entry.licence, entry.licence_note])) or None,
        "installed": variant.installed,
        "problem": variant.why_not_runnable or variant.damage or None,
        "variants": {other.id: other.why_not_runnable or "Runnable." for other in entry.variants},
        "size": variant.size,
        "memory": variant.memory,
        "context": variant.context,
        "modalities": list(entry.modalities),
    }


def _measures(variant: VariantEntry) -> tuple[str, str]:
    return (
        format_size(variant.size) if variant.size else "?",
        f"{variant.context:,}" if variant.context else "?",
    )


def _state(variant: VariantEntry, memory: "Memory") -> str:
    if variant.downloaded is not None:
        total = f" of {format_size(variant.download_size)}" if variant.download_size else ""
        return f"unfinished, {format_size(variant.downloaded)}{total}"
    states = {
        "installed": variant.installed,
        "damaged": variant.damage,
        "phone only": not variant.runnable,
        "may not fit in memory": variant.runnable and memory.fits(variant) is False,
    }
    return ", ".join(state for state, holds in states.items() if holds)


def _detail_rows(key: str, value: Any) -> list[tuple[str, str]]:
    def spelt(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ", ".join(map(spelt, value)) if isinstance(value, list) else str(value)

    if value is None:
        return []
    if isinstance(value, dict):
        lines = [f"{name}: {spelt(item)}" for name, item in value.items()]
    elif key in ("size", "memory", "working_memory"):
        lines = [format_size(value)]
    else:
        lines = value if key == "operators" else [spelt(value)]
    label = key.replace("_", " ").capitalize()
    return [("" if index else label, line) for index, line in enumerate(lines)]


def _print_rows(rows: Sequence[Sequence[str]], right_aligned: tuple[int, ...] = ()) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if index in right_aligned else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo(printable("  ".join(cells).rstrip()))
