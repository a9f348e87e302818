"""`rushlight eval`: how good each of a model's variants is, and which one to ship."""

import json
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rushlight.cli.device_flag import exact_device_flag
from rushlight.cli.lab_input import working
from rushlight.cli.models import pull_with_progress
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.cli.variants_output import variant_lines
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.evaluation.table import MAX_KL
from rushlight.models.library import InstalledModel, ModelLibrary
from rushlight.paths import data_folder

if TYPE_CHECKING:
    from rushlight.lab.evaluation.dataset import Match
    from rushlight.lab.evaluation.plan import EvalPlan
    from rushlight.lab.evaluation.results import Evaluation

_PARTS = ("text", "set", "speed")
_LOG_EVERY_S = 10.0
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@click.option("--text", "text_file", type=_FILE, help="The text to score, for the built-in one.")
@click.option(
    "--window", type=click.IntRange(2), metavar="N", help="Tokens that are scored together: 512."
)
@click.option("--against", metavar="MODEL", help="The reference. By default, the largest model.")
@click.option("--reference", "reference_file", type=_FILE, help="Saved logits to take KL from.")
@click.option("--save-reference", type=_FILE, help="Save the reference's logits, as an .npz.")
@click.option("--set", "set_file", type=_FILE, help="A labelled set, as JSON Lines or CSV.")
@click.option(
    "--match",
    type=click.Choice(["exact", "choice", "regex", "schema"]),
    help="How to read an item that has only an answer: exact.",
)
@click.option("--system", metavar="TEXT", default="", help="For items with no system prompt.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="For each reply: 256.")
@click.option("--only", type=click.Choice(_PARTS), multiple=True, help="Measure this. Repeatable.")
@click.option(
    "--max-kl",
    type=click.FloatRange(0),
    default=MAX_KL,
    metavar="NATS",
    help=f"The most that a variant may have and ship: {MAX_KL}.",
)
@click.option("--report", type=_FILE, help="Write an HTML page, with every wrong reply.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@threads_flag
@exact_device_flag
def eval(
    names: Sequence[str],
    text_file: Path | None,
    window: int | None,
    against: str | None,
    reference_file: Path | None,
    save_reference: Path | None,
    set_file: Path | None,
    match: "Match | None",
    system: str,
    max_tokens: int | None,
    only: Sequence[str],
    max_kl: float,
    report: Path | None,
    as_json: bool,
) -> None:
    """Measure perplexity, KL and accuracy, and say which variant to ship.

    A MODEL without a variant stands for all of its installed ones. The built-in text and set need
    no network. After a stop or a crash, the same command goes on from where it was.
    """
    from rushlight.lab.evaluation.answers import MAX_TOKENS
    from rushlight.lab.evaluation.dataset import builtin_set, read_set
    from rushlight.lab.evaluation.plan import BUILT_IN_SET, BUILT_IN_TEXT, EvalPlan
    from rushlight.lab.evaluation.reference import read_reference
    from rushlight.lab.evaluation.results import write_output
    from rushlight.lab.evaluation.texts import builtin_text, read_scored_text

    parts = only or _PARTS
    of_text = {"--text": text_file, "--window": window, "--save-reference": save_reference}
    of_set = {"--set": set_file, "--match": match, "--system": system, "--max-tokens": max_tokens}
    if reference_file:
        _refuse(of_text | {"--against": against}, "--reference has its own text and logits")
    if "text" not in parts:
        _refuse(of_text | {"--reference": reference_file}, "--only leaves out the text")
    if "set" not in parts:
        _refuse(of_set, "--only leaves out the set")
    if not set_file:
        _refuse({"--match": match, "--system": system}, "it needs a --set")
    if not math.isfinite(max_kl):
        raise click.UsageError("--max-kl must be a number.")
    _require_outputs([report, save_reference], [text_file, set_file, reference_file])
    text = read_scored_text(text_file) if text_file else builtin_text()
    items = read_set(set_file, match or "exact", system) if set_file else builtin_set()
    reference = read_reference(reference_file) if reference_file else None
    plan = EvalPlan(
        _models(names, against),
        text if "text" in parts else "",
        items if "set" in parts else (),
        timed="speed" in parts,
        reference=reference,
        keep_reference=bool(save_reference),
        window=window,
        max_tokens=max_tokens or MAX_TOKENS,
        text_name=str(reference_file or text_file or BUILT_IN_TEXT),
        set_name=str(set_file or BUILT_IN_SET),
    )
    found = _run(plan)
    if as_json:
        click.echo(json.dumps(found.as_json(max_kl)))
    else:
        click.echo(printable("\n".join(variant_lines(found.rows, max_kl, found.notes()))))
    if save_reference and found.reference:
        write_output(save_reference, found.reference.to_bytes())
    if report:
        write_output(report, found.as_html(max_kl))


def _refuse(flags: Mapping[str, object], reason: str) -> None:
    if given := next((flag for flag, value in flags.items() if value), None):
        raise click.UsageError(f"{given} would do nothing: {reason}.")


def _require_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Now, and not at the end of a long run."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise RushlightError(f"{path} is named twice, and would be overwritten.")
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise RushlightError(f"Cannot write {path}: its folder is missing or read-only.")
        taken.add(path.resolve())


def _models(names: Sequence[str], against: str | None) -> list[InstalledModel]:
    from rushlight.lab.evaluation.plan import installed_variants, largest_first

    library = ModelLibrary(data_folder())
    for name in filter(None, (against, *names)):
        library.require_task(name, "chat")

    def pull(name: str) -> InstalledModel:
        return pull_with_progress(library, library.full_name(name))

    first = [pull(against)] if against else []
    rest = [model for name in names for model in installed_variants(library, name) or [pull(name)]]
    return list({model.name: model for model in (*first, *largest_first(rest))}.values())


def _run(plan: "EvalPlan") -> "Evaluation":
    from rushlight.lab.evaluation.running import evaluate

    logged, last_stage = 0.0, ""

    def log(stage: str, done: int, total: int) -> None:
        nonlocal logged, last_stage
        if stage != last_stage or time.monotonic() - logged >= _LOG_EVERY_S:
            click.echo(printable(stage + f": {done:,} of {total:,}" * (total > 1)), err=True)
            logged, last_stage = time.monotonic(), stage

    try:
        with working() as (cancel, show):
            found = evaluate(plan, data_folder(), cancel, show if sys.stderr.isatty() else log)
    except Cancelled:
        raise Cancelled("Stopped. The same command goes on from here.") from None
    if found.resumed:
        click.echo(f"Windows and items that an earlier run had done: {found.resumed:,}.", err=True)
    return found
