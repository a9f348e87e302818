"""`rushlight models`: everything that the models page does."""

import json
from functools import partial
from pathlib import Path

import click

from rushlight.cli.installing import find_variant, install
from rushlight.cli.model_listing import (
    entry_json,
    print_details,
    print_list,
    print_results,
    registry_details,
    result_json,
)
from rushlight.cli.progress_bar import countdown_line, progress_bar
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.engine.task import Task
from rushlight.errors import RushlightError
from rushlight.models.catalogue.entries import TRAITS, rebuild_offer
from rushlight.models.catalogue.sources import LocalProgram, parse_source
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.models.progress import Reporter, format_size
from rushlight.models.store.records import ImportRequest
from rushlight.paths import data_folder

_context_flag = click.option(
    "--context",
    type=click.IntRange(min=1),
    metavar="TOKENS",
    help="The longest chat, for a model that is built here. Default: its own, up to 32,768.",
)


def pull_with_progress(
    library: ModelLibrary, name: str, context: int | None = None, task: Task | None = "chat"
) -> InstalledModel:
    """The named model, installed first if need be. One of another `task` is refused."""
    if task:
        library.require_task(name, task)
    if (model := library.installed(name)) and context in (None, model.record.facts.context):
        return model
    from rushlight.models.catalogue.memory import SystemMemory

    name = library.full_name(name)
    _, variant = find_variant(library, name)
    if context and variant.built:
        variant = variant.with_context(context)
    if variant.runnable and (warning := SystemMemory.measure().warning(variant)):
        click.echo(f"Warning: {warning}", err=True)
    pull = partial(library.pull, name, context=context)
    return install(name, pull, "rebuild" if model else "pull")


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
    from rushlight.models.catalogue.memory import SystemMemory

    for problem in library.catalogue.problems:
        click.echo(printable(f"Warning: {problem}"), err=True)
    entries = [entry for entry in library.entries() if entry.matches(" ".join(words), only)]
    memory = SystemMemory.measure()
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
@click.argument("words", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def search(words: tuple[str, ...], as_json: bool) -> None:
    """Search the Hugging Face hub for WORDS, and say which results can be built."""
    from rushlight.models.catalogue.memory import SystemMemory
    from rushlight.models.search import search_hub

    with countdown_line() as on_progress:
        results = list(search_hub(" ".join(words), Reporter(on_progress)))
    memory = SystemMemory.measure()
    if as_json:
        click.echo(json.dumps([result_json(result, memory) for result in results], indent=2))
    elif results:
        print_results(results, memory)
        click.echo("\n`rushlight models import OWNER/REPO` installs one.", err=True)
    else:
        click.echo("Nothing on the hub matches.", err=True)


@models.command()
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@_context_flag
@threads_flag
@click.pass_obj
def pull(library: ModelLibrary, names: tuple[str, ...], context: int | None) -> None:
    """Install models, one after another. Ctrl+C pauses, and the same command resumes."""
    for name in [library.full_name(name) for name in names]:
        _print_installed(pull_with_progress(library, name, context, task=None))


@models.command()
@click.argument("name", metavar="MODEL")
@_context_flag
@threads_flag
@click.pass_obj
def rebuild(library: ModelLibrary, name: str, context: int | None) -> None:
    """Build a model again from its checkpoint. The old one is usable until the new one is."""
    name = library.full_name(name)
    _print_installed(install(name, partial(library.rebuild, name, context=context), "rebuild"))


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
@_context_flag
@threads_flag
@click.pass_obj
def import_model(
    library: ModelLibrary,
    source: str,
    name: str | None,
    family: str | None,
    in_place: bool,
    precision: str,
    context: int | None,
) -> None:
    """Add a model of your own.

    \b
    SOURCE is one of:
      a safetensors checkpoint: OWNER/REPO, the address of its page, or its folder
      a .pte with its tokenizer files beside it, their folder, or a file:// URL
      OWNER/REPO/FILE.pte on the hub, or the address of its page
    """
    name = library.name_for(parse_source(source)) if name is None else name
    request = ImportRequest(source, name, family, in_place, precision, context)
    _print_installed(install(name, partial(library.import_model, request), "pull"))


@models.command()
@click.argument("name", metavar="MODEL")
@click.pass_obj
def remove(library: ModelLibrary, name: str) -> None:
    """Delete a model, or cancel its unfinished download or rebuild."""
    name = library.full_name(name)
    _, variant = find_variant(library, name)
    if variant.installed and variant.downloaded is not None:
        freed = format_size(library.cancel_rebuild(name))
        click.echo(f"Cancelled the rebuild of {name}, which freed {freed}. The model is kept.")
    else:
        click.echo(f"Removed {name}, which freed {format_size(library.remove(name))}.")


@models.command()
@click.argument("name", metavar="MODEL")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def info(library: ModelLibrary, name: str, as_json: bool) -> None:
    """Print what a model's file declares. MODEL may also be the path of a .pte."""
    from rushlight.models.program_info import program_info

    if name.endswith(".pte") or Path(name).name != name:
        source = parse_source(name)
        if not isinstance(source, LocalProgram):
            raise RushlightError(f"{name} is not a .pte file on this machine.")
        details = program_info(source.program)
    else:
        entry, variant = find_variant(library, library.full_name(name))
        details = registry_details(entry, variant)
        if model := library.installed(name):
            details["recipe"] = model.recipe
            details["rebuild"] = rebuild_offer(variant) or None
            details["warning"] = variant.warning or None
            details["sampling"] = dict(model.sampling)
            details["imported_from"] = model.record.imported_from
            details["commits"] = {file.repo: file.commit for file in model.record.downloads}
            details |= program_info(model.files.program)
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
    with countdown_line() as on_progress:
        for finding in check(library, names, Reporter(on_progress)):
            click.echo(printable(f"{finding.subject}: {finding.message}"))
            stale |= finding.stale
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


def _print_installed(model: InstalledModel) -> None:
    facts = model.record.facts
    click.echo(
        f"{model.name} is installed (family {model.family.id}; {', '.join(facts.modalities)}; "
        f"context {facts.context:,}; {format_size(facts.size)})."
    )
