"""`rushlight sweep`."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import count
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
    from rushlight.lab.sweep.regressions import Measure
    from rushlight.lab.sweep.results import Cell, Heading, Run

_PATH = click.Path(path_type=Path)
_COLOURS = {"pass": "green", "fail": "red", "error": "red", "skip": None, "miss": "yellow"}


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


def _tolerances(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    found = {}
    for text in (part for each in texts for part in each.split(",")):
        parts = re.fullmatch(r"\s*(quality|speed|memory)\s*=\s*(\d{1,6}(?:\.\d+)?)\s*%?\s*", text)
        if not parts:
            raise click.BadParameter(
                f"{text!r} is not quality, speed or memory with a percentage, such as speed=20."
            )
        found[parts[1]] = float(parts[2])
    return found


@click.command()
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.option("--family", "families", metavar="ID", multiple=True, help="Add a family's models.")
@click.option("--as", "model_id", metavar="ID", help="The model that the paths are exports of.")
@click.option("--suite", type=_PATH, metavar="FILE", help="A TOML suite, for the built-in one.")
@click.option("--check", "checks", metavar="ID", multiple=True, help="Run only these checks.")
@click.option("--quick", is_flag=True, help="Only check the files and score a short text.")
@click.option(
    "--out",
    type=_PATH,
    metavar="FOLDER",
    default="sweep-results",
    show_default=True,
    help="Where the JSON, the JUnit XML and the page go.",
)
@click.option("--baseline", type=_PATH, metavar="RUN", help="Show the changes from this run.")
@click.option(
    "--fail-on",
    type=click.Choice(["failures", "regressions"]),
    default="failures",
    show_default=True,
    help="What gives exit status 1: any failure, or what is worse than in the baseline.",
)
@click.option(
    "--tolerance",
    "tolerances",
    metavar="WHAT=PERCENT",
    multiple=True,
    callback=_tolerances,
    help="How much worse is no regression: quality=5, speed=25 and memory=15 by default.",
)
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
    fail_on: str,
    tolerances: "dict[Measure, float]",
    merge: bool,
    **options: Any,
) -> None:
    """Run a suite of checks on models, and write a report.

    MODEL is a name, a pattern such as 'qwen-3-*', or the path of a .pte or of its folder. With
    none, every installed model is checked.
    Exits with 0 if no check failed, 1 if one did, and 2 if the sweep could not run.
    """
    from rushlight.lab.sweep.regressions import TOLERANCES
    from rushlight.lab.sweep.results import read_run

    given = [n for n in options if context.get_parameter_source(n) != ParameterSource.DEFAULT]
    if merge and (given or not names):
        raise click.UsageError(
            "--merge takes the runs to join, --out and a baseline's flags, no more."
        )
    if options["delete"] and not options["download"]:
        raise click.UsageError("--delete needs --download: only what a sweep fetches is deleted.")
    gate = {**TOLERANCES, **tolerances} if fail_on == "regressions" else None
    if gate and not baseline:
        raise click.UsageError("--fail-on regressions needs a --baseline to compare with.")
    if tolerances and not gate:
        raise click.UsageError("--tolerance needs --fail-on regressions.")
    try:
        earlier = read_run(baseline) if baseline else None
        run = (
            _merge(names, out, earlier, gate)
            if merge
            else _run(names, out, earlier, gate, **options)
        )
    except (KeyboardInterrupt, Cancelled):
        raise Cancelled("Stopped. The same command with --resume goes on from here.") from None
    except RushlightError as error:
        raise _CannotRun(str(error)) from error
    _print_outcome(run, out)
    failed = run.baseline.regressions if gate and run.baseline else not run.passed
    context.exit(1 if failed else 0)


def _run(
    names: tuple[str, ...],
    out: Path,
    baseline: "Run | None",
    gate: "dict[Measure, float] | None",
    *,
    families: tuple[str, ...],
    model_id: str | None,
    quick: bool,
    suite: Path | None,
    checks: tuple[str, ...],
    resume: bool,
    download: bool,
    delete: bool,
    shard: tuple[int, int] | None,
    time_limit: int,
) -> "Run":
    from rushlight.lab.sweep.exports import find_exports, is_path
    from rushlight.lab.sweep.running import Plan, run_sweep
    from rushlight.lab.sweep.selection import choose_models, share_of
    from rushlight.lab.sweep.suite import load_suite

    library, loaded = ModelLibrary(data_folder()), load_suite(suite)
    for problem in library.catalogue.problems:
        click.echo(printable(f"Warning: {problem}"), err=True)
    model_ids = [entry.id for entry in library.entries()]
    paths = [name for name in names if is_path(name, model_ids)]
    if model_id is not None and not paths:
        raise RushlightError("--as says which model a path holds, and no path was given.")
    exports = find_exports(paths, model_id, library.catalogue)
    named, models = [name for name in names if name not in paths], []
    if named or families or not paths:
        models = choose_models(library, named, families, download=download)
    if taken := {*models} & {export.name for export in exports}:
        raise RushlightError(f"A path and an installed model would both be called {min(taken)}.")
    loaded = loaded.only(checks) if checks else loaded
    if quick and not (loaded := loaded.quick()).checks:
        raise RushlightError("--quick leaves none of these checks to run.")
    plan = Plan(
        models,
        loaded,
        out,
        resume=resume,
        delete=delete,
        shard=shard,
        time_limit=time_limit,
        baseline=baseline,
        exports=exports,
        gate=gate,
    )
    fetch = partial(pull_with_progress, library) if download else None
    names_due = share_of(plan.names, shard) if shard else plan.names
    progress = partial(_print_progress, count(1), len(names_due) * len(plan.headings))
    return run_sweep(library, plan, progress, fetch=fetch)


def _merge(
    paths: tuple[str, ...], out: Path, baseline: "Run | None", gate: "dict[Measure, float] | None"
) -> "Run":
    from rushlight.lab.sweep.comparing import compare_runs
    from rushlight.lab.sweep.folder import claimed, write_reports
    from rushlight.lab.sweep.merging import merge_runs

    run = merge_runs([Path(path) for path in paths])
    run.baseline = compare_runs(run, baseline, gate) if baseline else None
    with claimed(out):
        write_reports(run, out)
    return run


def _print_progress(
    done: Iterator[int], due: int, model: str, check: "Heading", cell: "Cell"
) -> None:
    status = click.style(f"{cell.outcome:5}", fg=_COLOURS[cell.outcome], dim=cell.outcome == "skip")
    line = f"{status}  {printable(model)}  {check.id}  ({cell.seconds:.1f} s)  {next(done)}/{due}"
    click.echo(line, err=True)


def _print_outcome(run: "Run", out: Path) -> None:
    from rushlight.lab.sweep.folder import PAGE_FILE
    from rushlight.lab.sweep.results import RED

    before = {(c.model, c.check): c.before for c in run.baseline.changes} if run.baseline else {}
    lines = []
    for model, check, cell in run.cells():
        old = before.get((model.name, check.id))
        was = f" (was {old.outcome})" if cell and old and old.outcome != cell.outcome else ""
        if cell and (was or cell.status in RED):
            message = " ".join(cell.message.split())
            lines.append(f"{cell.outcome.upper()}{was} {model.name} {check.id}: {message}")
    for model in run.models:
        if missed := [name for name, cell in model.cells.items() if cell.outcome == "miss"]:
            right, asked = model.score
            lines.append(f"{model.name} scores {right} of {asked}. It missed {', '.join(missed)}.")
    if run.baseline and run.baseline.gates:
        lines += [
            f"REGRESSION {each.model} {each.subject}: {' '.join(each.message.split())}"
            for each in run.baseline.regressions
        ] or ["No regressions."]
    elif run.baseline:
        failed = {(m.name, c.id) for m, c, cell in run.cells() if not cell or cell.status in RED}
        lines += [
            f"WORSE {each.model} {each.subject}: {' '.join(each.message.split())}"
            for each in run.baseline.regressions
            if (each.model, each.subject) not in failed
        ]
    lines += [*run.notes, f"{run.summary}. Report: {out / PAGE_FILE}"]
    click.echo(printable("\n".join(lines)))
