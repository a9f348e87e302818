"""What the page says about a model and its install."""

from rushlight.models.catalogue.entries import Entry, VariantEntry
from rushlight.models.catalogue.memory import SystemMemory
from rushlight.models.download_queue import InstallJob
from rushlight.models.meter import measures, share
from rushlight.models.progress import Stage, format_size
from rushlight.ui.model_words import joined, size_and_context, variant_title

IN_USE, NOT_IN_USE = "In use", "Not in use"
ONE_EMBEDDER = "Search uses one embedding model. To use this one, delete the one that is in use."

_STEPS = {Stage.DOWNLOADING: 1, Stage.COPYING: 1, Stage.BUILDING: 2, Stage.TESTING: 3}
_CONTEXTS = (16384, 8192, 4096, 2048)
_LONGEST_CONTEXT = 32768


def variant_choice(variant: VariantEntry, *, recommended: bool) -> str:
    notes = {
        "recommended": recommended,
        "installed": variant.installed,
        "unfinished": variant.downloaded is not None,
        "phone only": not variant.runnable,
    }
    size = [format_size(variant.size)] if variant.size else []
    return " · ".join([variant_title(variant), *size, *(n for n, holds in notes.items() if holds)])


def context_choices(own: int | None) -> dict[int | None, str]:
    """None is the model's own, which is the longest that is offered."""
    longest = f"{own:,} tokens" if own else f"up to {_LONGEST_CONTEXT:,} tokens"
    choices: dict[int | None, str] = {None: f"The model's own, {longest}"}
    return choices | {n: f"{n:,} tokens" for n in _CONTEXTS if n < (own or _LONGEST_CONTEXT)}


def facts(entry: Entry, variant: VariantEntry) -> str:
    if entry.imported and not variant.installed:
        return "Not ready to use"
    parts = []
    if variant.built or variant.id != entry.default.id or any(v.built for v in entry.variants):
        parts.append(variant_title(variant))
    parts += size_and_context(entry, variant)
    if entry.imported and entry.task == "chat":
        parts.append(f"Family: {entry.family.name}")
    elif entry.licence:
        parts.append(f"{entry.licence} licence")
    return "\n".join(filter(None, [joined(parts), "" if variant.installed else costs(variant)]))


def use(entry: Entry, *, in_use: bool) -> str:
    """The action of an installed model."""
    if entry.task == "chat":
        return "Chat"
    return IN_USE if in_use else "Use" if entry.task == "transcription" else NOT_IN_USE


def costs(variant: VariantEntry) -> str:
    if not (variant.built and variant.download_size and variant.size and variant.peak_disk):
        return ""
    download, peak = format_size(variant.download_size), format_size(variant.peak_disk)
    return joined([f"{download} to download", f"{peak} of disk while it is built"])


def rebuild_offer(variant: VariantEntry) -> str:
    size = variant.download_size
    cost = f" A rebuild downloads {format_size(size)}." if size else ""
    return f"Built by an older recipe, which is less accurate.{cost}"


def fit(variant: VariantEntry, memory: SystemMemory) -> str:
    if variant.memory is None or not variant.runnable:
        return ""
    return "Fits in memory" if memory.fits(variant) else f"Needs {format_size(variant.memory)} free"


def memory_need(variant: VariantEntry) -> str:
    return f"It takes about {format_size(variant.memory or 0)} {variant.judged_at}."


def status(variant: VariantEntry, job: InstallJob | None) -> str:
    if job and job.state == "queued":
        return "Waiting for its turn"
    if job and job.state == "running":
        stage = job.progress.stage
        far, *rest = measures(job.progress, job.speed) or [""]
        step = [f"Step {_STEPS[stage]} of 3"] if variant.built and stage in _STEPS else []
        if countdown := job.progress.countdown:
            return joined([*step, f"Waiting at {far}" if far else "Waiting", str(countdown)])
        return joined([*step, f"{stage.value} {far}" if far else f"{stage.value}…", *rest])
    if variant.downloaded and variant.download_size:
        if variant.downloaded == variant.download_size:
            return f"The download is kept ({format_size(variant.downloaded)})"
        return f"Paused at {share(variant.downloaded, variant.download_size)}"
    return "Stopped" if job and job.state == "failed" else "Paused"
