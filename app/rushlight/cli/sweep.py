"""`rushlight sweep`."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from rushlight.cli.device_flag import exact_device_flag
from rushlight.cli.models import pull_with_progress
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.errors import Cancelled, RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder

if TYPE_CHECKING:
    from rushlight.lab.sweep.results import Cell, Heading, Run

_PATH = click.Path(path_type=Path)
_COLOURS = {"pass": "green", "fail": "red", "error": "red", "skip": None}


class _CannotRun(click.ClickException):
    """Has an exit status of its own, since 1 means that a check failed."""

    exit_code = 2


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    parts = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter(f"{text!r} is not K/N with K from 1 to N, such as 2/4.")
    return int(parts[1]), int(parts[2])


@click.command()
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.option("--family", "families", metavar="ID", multiple=True, help="Add a family's models.")
@click.option("--suite", type=_PATH, metavar="FILE", help="A TOML suite, for the built-in one.")
@click.option("--check", "checks", metavar="ID", multiple=True, help="Run only these checks.")
@click.option(
    "--out",
    type=_PATH,
    metavar="FOLDER",
    default="sweep-results",
    show_default=True,
    help="Where the JSON, the JUnit XML and the page go.",
)
@click.option("--baseline", type=_PATH, metavar="RUN", help="Show the changes from this run.")
@click.option("--resume", is_flag=True, help="Keep the cells that FOLDER already holds.")
@click.option("--download", is_flag=True, help="Also take models that are not installed.")
@click.option("--delete", is_flag=True, help="Delete each downloaded model after its checks.")
@click.option("--shard", metavar="K/N", callback=_shard, help="Run the Kth of N shares.")
@click.option(
    "--time-limit",
    type=click.IntRange(1, 1_000_000),
    metavar="SECONDS",
    default=900,
    show_default=True,
    help="For a model's load, and for each check.",
)
@click.option("--merge", is_flag=True, help="Run nothing: join the runs given in place of MODEL.")
@threads_flag
@exact_device_flag
@click.pass_context
def sweep(
    context: click.Context,
    /,
    names: tuple[str, ...],
    out: Path,
    baseline: Path | None,
    merge: bool,
    **options: Any,
) -> None:
    """Run a suite of checks on models, and write a report.

    MODEL is a name, or a pattern such as 'qwen-3-*'. With none, every installed model is checked.
    Exits with 0 if no check failed, 1 if one did, and 2 if the sweep could not run.
    """
    from rushlight.lab.sweep.results import read_run

    given = [n for n in options if context.get_parameter_source(n) != ParameterSource.DEFAULT]
    if merge and (given or not names):
        raise click.UsageError("--merge takes the runs to join, --out and --baseline, and no more.")
    if options["delete"] and not options["download"]:
        raise click.UsageError("--delete needs --download: only what a sweep fetches is deleted.")
    try:
        earlier = read_run(baseline) if baseline else None
        run = _merge(names, out, earlier) if merge else _run(names, out, earlier, **options)
    except (KeyboardInterrupt, Cancelled):
        raise Cancelled("Stopped. The same command with --resume goes on from here.") from None
    except RushlightError as error:
        raise _CannotRun(str(error)) from error
    _print_outcome(run, out)
    context.exit(0 if run.passed else 1)


def _run(
    names: tuple[str, ...],
    out: Path,
    baseline: "Run | None",
    *,
    families: tuple[str, ...],
    suite: Path | None,
    checks: tuple[str, ...],
    resume: bool,
    download: bool,
    delete: bool,
    shard: tuple[int, int] | None,
    time_limit: int,
) -> "Run":
    from rushlight.lab.sweep.running import Plan, run_sweep
    from rushlight.lab.sweep.selection import choose_models
    from rushlight.lab.sweep.suite import load_suite

    library, loaded = ModelLibrary(data_folder()), load_suite(suite)
    for problem in library.catalogue.problems:
        click.echo(printable(f"Warning: {problem}"), err=True)
    plan = Plan(
        choose_models(library, names, families, download=download),
        loaded.only(checks) if checks else loaded,
        out,
        resume=resume,
        delete=delete,
        shard=shard,
        time_limit=time_limit,
        baseline=baseline,
    )
    fetch = partial(pull_with_progress, library) if download else None
    return run_sweep(library, plan, _print_progress, fetch=fetch)


def _merge(paths: tuple[str, ...], out: Path, baseline: "Run | None") -> "Run":
    from rushlight.lab.sweep.comparing import compare_runs
    from rushlight.lab.sweep.folder import claimed, write_reports
    from rushlight.lab.sweep.merging import merge_runs

    run = merge_runs([Path(path) for path in paths])
    run.baseline = compare_runs(run, baseline) if baseline else None
    with claimed(out):
        write_reports(run, out)
    return run


def _print_progress(model: str, check: "Heading", cell: "Cell") -> None:
    status = click.style(f"{cell.status:5}", fg=_COLOURS[cell.status], dim=cell.status == "skip")
    click.echo(f"{status}  {printable(model)}  {check.id}  ({cell.seconds:.1f} s)", err=True)


def _print_outcome(run: "Run", out: Path) -> None:
    from rushlight.lab.sweep.folder import PAGE_FILE
    from rushlight.lab.sweep.results import RED

    before = {(c.model, c.check): c.before for c in run.baseline.changes} if run.baseline else {}
    lines = []
    for model, check, cell in run.cells():
        old = before.get((model.name, check.id))
        was = f" (was {old.status})" if cell and old and old.status != cell.status else ""
        if cell and (was or cell.status in RED):
            message = " ".join(cell.message.split())
            lines.append(f"{cell.status.upper()}{was} {model.name} {check.id}: {message}")
    lines += [*run.notes, f"{run.summary}. Report: {out / PAGE_FILE}"]
    click.echo(printable("\n".join(lines)))
