"""What the page says about a model and its install."""

from rushlight.models.download_queue import Job
from rushlight.models.entries import Entry, VariantEntry
from rushlight.models.memory import Memory
from rushlight.models.progress import format_size

_BACKENDS = {"xnnpack": "published", "mlx": "MLX", "vulkan": "Vulkan"}


def variant_title(variant: VariantEntry) -> str:
    origin = "built here" if variant.built else _BACKENDS[variant.backend]
    return f"{variant.precision}, {origin}" if variant.precision else variant.id


def variant_choice(variant: VariantEntry, *, default: bool) -> str:
    notes = {
        "recommended": default,
        "installed": variant.installed,
        "unfinished": variant.downloaded is not None,
        "phone only": not variant.runnable,
    }
    size = [format_size(variant.size)] if variant.size else []
    return " · ".join([variant_title(variant), *size, *(n for n, holds in notes.items() if holds)])


def facts(entry: Entry, variant: VariantEntry) -> str:
    if entry.imported and not variant.installed:
        return "Not ready to use"
    parts = []
    if variant is not entry.default or sum(other.runnable for other in entry.variants) > 1:
        parts.append(variant_title(variant))
    parts.append(format_size(variant.size) if variant.size else "Size not known")
    if not variant.installed and variant.built and variant.download_size:
        parts[-1] += f" ({format_size(variant.download_size)} to download)"
    parts.append(f"Context {variant.context:,}" if variant.context else "Context not known")
    if entry.imported:
        parts.append(f"Family: {entry.family.name}")
    elif entry.licence:
        parts.append(f"{entry.licence} licence")
    # A narrow card breaks its line between facts, never inside one.
    return "  ·  ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)


def fit(variant: VariantEntry, memory: Memory) -> str:
    if variant.memory is None or not variant.runnable:
        return ""
    return "Fits in memory" if memory.fits(variant) else f"Needs {format_size(variant.memory)} free"


def status(variant: VariantEntry, job: Job | None) -> str:
    if job and job.state == "queued":
        return "Waiting for its turn"
    if job and job.state == "running":
        progress = job.progress
        if not progress.total:
            return f"{progress.stage.value}…"
        parts = [f"{progress.stage.value} {_share(progress.done, progress.total)}"]
        if job.speed and job.seconds_left is not None:
            parts += [f"{format_size(job.speed)}/s", f"{_duration(job.seconds_left)} left"]
        return "  ·  ".join(parts)
    if variant.downloaded and variant.download_size:
        return f"Paused at {_share(variant.downloaded, variant.download_size)}"
    return "Paused"


def _share(done: int, total: int) -> str:
    """Both numbers in the total's unit, so that the first one only ever grows."""
    whole, unit = format_size(total).split()
    scale = {"kB": 1e3, "MB": 1e6, "GB": 1e9}[unit]
    return f"{done / scale:.{1 if '.' in whole else 0}f} of {whole} {unit}"


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
