"""`rushlight models`: everything that the models page does."""

import json
from pathlib import Path

import click

from rushlight.cli.model_listing import entry_json, print_details, print_list, registry_details
from rushlight.cli.progress_bar import progress_bar
from rushlight.cli.terminal import printable
from rushlight.errors import RushlightError
from rushlight.models.entries import TRAITS, Entry, VariantEntry
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.models.progress import Progress, Reporter, format_size
from rushlight.models.records import ImportRequest
from rushlight.models.sources import LocalProgram, default_name, parse_source
from rushlight.paths import data_folder


def pull_with_progress(library: ModelLibrary, name: str) -> InstalledModel:
    """The named model, installed first if need be."""
    if model := library.installed(name):
        return model
    from rushlight.models.memory import Memory

    name = library.full_name(name)
    _, variant = _find(library, name)
    if variant.runnable and (warning := Memory.measure().warning(variant)):
        click.echo(f"Warning: {warning}", err=True)
    with progress_bar(name, resumable=True) as on_progress:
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
        click.echo(json.dumps([entry_json(entry, memory) for entry in entries], indent=2))
        return
    if not entries:
        click.echo("No model matches.", err=True)
        return
    print_list(entries, memory)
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
    with progress_bar(name, resumable=True) as on_progress:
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
        details = registry_details(*_find(library, library.full_name(name)))
        if model := library.installed(name):
            details["sampling"] = dict(model.sampling)
            details["imported_from"] = model.record.imported_from
            details["commits"] = {file.repo: file.commit for file in model.record.downloads}
            details |= declared(model.files.program)
    if as_json:
        click.echo(json.dumps(details, indent=2))
    else:
        print_details(details)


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
        with progress_bar("models") as on_progress:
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


def _print_note(progress: Progress) -> None:
    if progress.note:
        click.echo(printable(progress.note), err=True)
