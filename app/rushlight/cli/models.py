"""`rushlight models`: everything that the models page does."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rushlight.cli.terminal import printable
from rushlight.errors import Cancelled, RushlightError
from rushlight.models.entries import TRAITS, Entry, VariantEntry
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.models.progress import OnProgress, Progress, Reporter, Stage, format_size
from rushlight.models.records import ImportRequest
from rushlight.models.sources import LocalProgram, default_name, parse_source
from rushlight.paths import data_folder

if TYPE_CHECKING:
    from rushlight.models.memory import Memory


def pull_with_progress(library: ModelLibrary, name: str) -> InstalledModel:
    """The named model, installed first if need be."""
    if model := library.installed(name):
        return model
    from rushlight.models.memory import Memory

    name = library.full_name(name)
    _, variant = _find(library, name)
    if variant.runnable and (warning := Memory.measure().warning(variant)):
        click.echo(f"Warning: {warning}", err=True)
    with _progress_bar(name, resumable=True) as on_progress:
        return library.pull(name, on_progress)


@click.group()
@click.pass_context
def models(context: click.Context) -> None:
    """List, install, import and remove models."""
    context.obj = ModelLibrary(data_folder())


@models.command("list")
@click.argument("words", nargs=-1)
@click.option("--only", type=click.Choice(TRAITS), multiple=True, help="Keep models with this.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every variant.")
@click.pass_obj
def list_models(
    library: ModelLibrary, words: tuple[str, ...], only: tuple[str, ...], as_json: bool
) -> None:
    """List the catalogue and your imports, or those that match WORDS."""
    from rushlight.models.memory import Memory

    for problem in library.catalogue.problems:
        click.echo(printable(f"Warning: {problem}"), err=True)
    entries = [entry for entry in library.entries() if entry.matches(" ".join(words), only)]
    memory = Memory.measure()
    if as_json:
        click.echo(json.dumps([_entry_json(entry, memory) for entry in entries], indent=2))
        return
    if not entries:
        click.echo("No model matches.", err=True)
        return
    rows = [("MODEL", "SIZE", "CONTEXT", "FEATURES", "STATE")]
    for entry in entries:
        features = ", ".join(t for t in TRAITS if t in entry.traits and t != "installed")
        for variant in entry.variants:
            if variant is entry.default or variant.runnable:
                name = entry.id if variant is entry.default else variant.name
                rows.append((name, *_measures(variant), features, _state(variant, memory)))
    _print_rows(rows, right_aligned=(1, 2))
    click.echo(
        f"\n{format_size(library.disk_use())} used in {library.folder}\n"
        "`rushlight models info MODEL` shows the licence and the phone-only variants.",
        err=True,
    )


@models.command()
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@click.pass_obj
def pull(library: ModelLibrary, names: tuple[str, ...]) -> None:
    """Install models, one after another. Ctrl+C pauses, and the same command resumes."""
    for name in [library.full_name(name) for name in names]:
        _print_installed(pull_with_progress(library, name))


@models.command("import")
@click.argument("source")
@click.option("--name", help="What to call it. The default comes from the file's name.")
@click.option("--family", help="Its family, if the chat template suggests the wrong one.")
@click.option("--in-place", is_flag=True, help="Use a local .pte where it is, without a copy.")
@click.option(
    "--precision",
    type=click.Choice(["int8", "int4"]),
    default="int8",
    show_default=True,
    help="How a checkpoint is quantized.",
)
@click.pass_obj
def import_model(
    library: ModelLibrary,
    source: str,
    name: str | None,
    family: str | None,
    in_place: bool,
    precision: str,
) -> None:
    """Add a model of your own.

    \b
    SOURCE is one of:
      a .pte with its tokenizer files beside it, their folder, or a file:// URL
      OWNER/REPO/FILE.pte on the hub, or the address of its page
      a fine-tune of a built model: its folder, or OWNER/REPO
    """
    name = default_name(parse_source(source)) if name is None else name
    with _progress_bar(name, resumable=True) as on_progress:
        request = ImportRequest(source, name, family, in_place, precision)
        model = library.import_model(request, on_progress)
    _print_installed(model)


@models.command()
@click.argument("name", metavar="MODEL")
@click.pass_obj
def remove(library: ModelLibrary, name: str) -> None:
    """Delete a model, or cancel its unfinished download."""
    name = library.full_name(name)
    click.echo(f"Removed {name}, which freed {format_size(library.remove(name))}.")


@models.command()
@click.argument("name", metavar="MODEL")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def info(library: ModelLibrary, name: str, as_json: bool) -> None:
    """Print what a model's file declares. MODEL may also be the path of a .pte."""
    from rushlight.models.declared import declared

    if name.endswith(".pte") or Path(name).name != name:
        source = parse_source(name)
        if not isinstance(source, LocalProgram):
            raise RushlightError(f"{name} is not a .pte file on this machine.")
        details = declared(source.program)
    else:
        details = _registry_details(*_find(library, library.full_name(name)))
        if model := library.installed(name):
            details["sampling"] = dict(model.sampling)
            details["imported_from"] = model.record.imported_from
            details["commits"] = {file.repo: file.commit for file in model.record.downloads}
            details |= declared(model.files.program)
    if as_json:
        click.echo(json.dumps(details, indent=2))
    else:
        _print_rows([row for key, value in details.items() for row in _detail_rows(key, value)])


@models.command("check")
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.pass_obj
def check_models(library: ModelLibrary, names: tuple[str, ...]) -> None:
    """Compare the registry with the hub and the installed files. Exits with 1 if any is stale."""
    from rushlight.models.check import check

    stale = False
    for finding in check(library, names, Reporter(_print_note)):
        click.echo(printable(f"{finding.subject}: {finding.message}"))
        stale = True
    if stale:
        raise click.exceptions.Exit(1)
    click.echo("Nothing is stale.")


@models.command()
@click.argument("name", metavar="MODEL")
@click.argument("family_id", metavar="FAMILY")
@click.pass_obj
def family(library: ModelLibrary, name: str, family_id: str) -> None:
    """Correct the family of an imported model."""
    library.set_family(name, family_id)
    click.echo(f"{library.full_name(name)} is now of the family {family_id}.")


@models.command()
@click.option(
    "--move-to",
    type=click.Path(file_okay=False, path_type=Path),
    help="Move the models to this new or empty folder.",
)
@click.pass_obj
def folder(library: ModelLibrary, move_to: Path | None) -> None:
    """Print where the models are kept."""
    if move_to:
        with _progress_bar("models") as on_progress:
            library.move_folder(move_to, on_progress)
    click.echo(library.folder)


def _find(library: ModelLibrary, full_name: str) -> tuple[Entry, VariantEntry]:
    return next((e, v) for e in library.entries() for v in e.variants if v.name == full_name)


def _print_installed(model: InstalledModel) -> None:
    facts = model.record.facts
    click.echo(
        f"{model.name} is installed (family {model.family.id}; {', '.join(facts.modalities)}; "
        f"context {facts.context:,}; {format_size(facts.size)})."
    )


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


def _entry_json(entry: Entry, memory: "Memory") -> dict[str, Any]:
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


def _registry_details(entry: Entry, variant: VariantEntry) -> dict[str, Any]:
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


def _print_rows(rows: "list[Any]", right_aligned: tuple[int, ...] = ()) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if index in right_aligned else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo(printable("  ".join(cells).rstrip()))


def _print_note(progress: Progress) -> None:
    if progress.note:
        click.echo(printable(progress.note), err=True)


@contextmanager
def _progress_bar(subject: str, resumable: bool = False) -> Iterator[OnProgress]:
    """A bar on a terminal, and one line a stage in a log."""
    import rich.progress as columns
    from rich.console import Console

    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.DownloadColumn(),
        columns.TransferSpeedColumn(),
        columns.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=False,
    )
    stage: Stage | None = None

    def show(progress: Progress) -> None:
        nonlocal stage
        if progress.stage is not stage:
            stage = progress.stage
            title = f"{subject}: {stage.value.lower()}"
            for finished in bar.task_ids:
                bar.remove_task(finished)
            bar.add_task(title, total=progress.total or None, completed=progress.done)
            if bar.disable:
                size = f" {format_size(progress.total)}" if progress.total else ""
                click.echo(title + size, err=True)
        if progress.note:
            bar.console.out(printable(progress.note), highlight=False)
        bar.update(bar.task_ids[0], completed=progress.done)

    try:
        with bar:
            yield show
    except KeyboardInterrupt:
        resume = f"Paused. `rushlight models pull {subject}` resumes it."
        raise Cancelled(resume if resumable else "Stopped.") from None
