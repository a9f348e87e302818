"""`rushlight parity`: why a run elsewhere differs from this runtime."""

import dataclasses
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rushlight.chat.policy import PhoneVersion
from rushlight.cli.device_flag import exact_device_flag
from rushlight.cli.lab_input import model_for, working, working_on
from rushlight.cli.phone_flags import chosen_policy, phone_version_flag
from rushlight.cli.sampling_flags import given, sampling_flags
from rushlight.cli.terminal import printable, read_input
from rushlight.cli.threads_flag import threads_flag
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.parity.record import MAX_RECORD_CHARACTERS, pasted_record
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder

if TYPE_CHECKING:
    from rushlight.lab.parity.folder_run import RecordResult
    from rushlight.lab.parity.loading import NamedRecord
    from rushlight.lab.parity.verdict import Verdict


class _NoVerdict(click.ClickException):
    """Has an exit status of its own, since 1 is for a verdict."""

    exit_code = 2


@click.command()
@click.argument("file")
@click.option("-m", "--model", metavar="MODEL", help="Installed if need be. Default: the record's.")
@click.option("--prompt", metavar="TEXT", help="FILE is only the text of a phone's reply to this.")
@click.option("--system", metavar="TEXT", help="The system prompt that went with --prompt.")
@phone_version_flag
@click.option(
    "--try-system", metavar="TEXT", default="", help="A system prompt that the app may have used."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE",
    help="Also write the verdicts as JUnit XML.",
)
@sampling_flags
@threads_flag
@exact_device_flag
@click.pass_context
def parity(
    context: click.Context,
    /,
    file: str,
    try_system: str,
    as_json: bool,
    junit: Path | None,
    **flags: Any,
) -> None:
    """Replay a run from elsewhere, and say why it differs.

    FILE is a record of the run, a folder of records, or - for standard input. A folder's run that
    was stopped goes on from where it was. The sampling options say what the phone used for
    --prompt, where that was not the model's own settings. --phone-version is for --prompt, and for
    records that name no release.

    Exits with 0 for a match or rounding noise, 1 for any other verdict, undecided included, and 2
    without a verdict.
    """
    is_folder = file != "-" and Path(file).is_dir()
    try:
        if junit and not junit.parent.is_dir():
            raise RushlightError(f"Cannot write {junit}: there is no such folder.")
        records = _read(file, is_folder, **flags)
        results = (_judge_all if is_folder else _judge_one)(records, try_system)
        click.echo(_as_json(results, is_folder) if as_json else _as_text(results, is_folder))
        if junit:
            _write_junit(junit, results)
    except Cancelled:
        raise
    except RushlightError as error:
        raise _NoVerdict("\n".join(map(printable, str(error).split("\n")))) from error

    from rushlight.lab.parity.report import exit_status

    context.exit(exit_status(results))


def _read(
    file: str,
    is_folder: bool,
    model: str | None,
    prompt: str | None,
    system: str | None,
    phone_version: PhoneVersion | None,
    **flags: Any,
) -> list["NamedRecord"]:
    from rushlight.lab.parity.loading import NamedRecord, RecordLoader
    from rushlight.lab.parity.settings import with_settings

    chosen, name = given(flags), "The record" if file == "-" else file
    if prompt is not None:
        chosen_policy(True, phone_version).sampling(chosen)
        record = pasted_record(prompt, read_input("reply", file), system or "", phone_version)
        installed = model_for(model, record)
        return [NamedRecord(name, with_settings(record, installed, chosen), installed)]
    if chosen or system is not None:
        raise RushlightError(
            "--system and sampling options go with --prompt. A record has its own."
        )
    named = cache(lambda: model_for(model, None))
    loader = RecordLoader(lambda each: named() if model else model_for(None, each), phone_version)
    if is_folder:
        return loader.from_folder(Path(file))
    return [loader.from_text(read_input("record", file, MAX_RECORD_CHARACTERS), name)]


def _judge_one(records: Sequence["NamedRecord"], system_prompt: str) -> list["RecordResult"]:
    from rushlight.lab.parity.folder_run import judge_named
    from rushlight.lab.parity.suspects import Suspects, variants_of

    (named,) = records
    suspects = Suspects(variants_of(ModelLibrary(data_folder()), named.model), system_prompt)
    with working_on(named.model) as (chat, cancel, on_progress):
        return [judge_named(chat, named, suspects, cancel, on_progress)]


def _judge_all(records: Sequence["NamedRecord"], system_prompt: str) -> list["RecordResult"]:
    from rushlight.lab.parity.folder_run import FolderRun
    from rushlight.service.pool import load_chat

    run = FolderRun(ModelLibrary(data_folder()), data_folder(), system_prompt)
    with working() as (cancel, on_progress):
        return run.judge(records, load_chat, cancel, on_progress)


def _write_junit(path: Path, results: Sequence["RecordResult"]) -> None:
    from rushlight.lab.parity.report import results_as_junit

    try:
        path.write_bytes(results_as_junit(results))
    except OSError as error:
        raise RushlightError(f"Cannot write {path}: {error.strerror}.") from error


def _as_json(results: Sequence["RecordResult"], is_folder: bool) -> str:
    from rushlight.lab.parity.report import summarize

    listed = [dataclasses.asdict(result) for result in results]
    whole = {"summary": summarize(results), "records": listed}
    return json.dumps(whole if is_folder else listed[0]["verdict"])


def _as_text(results: Sequence["RecordResult"], is_folder: bool) -> str:
    from rushlight.lab.parity.report import cause_of, summarize, summary_of

    if not is_folder and (verdict := results[0].verdict):
        return _in_full(verdict)
    width = max(len(result.name) for result in results)
    lines = (printable(f"{r.name:{width}}  {cause_of(r):11}  {summary_of(r)}") for r in results)
    return "\n".join([*lines, "", click.style(summarize(results), bold=True)])


def _in_full(verdict: "Verdict") -> str:
    texts = [printable(step.token.text) for step in verdict.steps]
    if (first := verdict.first_difference) is not None:
        texts[first] = click.style(f"[[{texts[first]}]]", reverse=True)
    evidence = (printable(f"- {line}") for line in verdict.evidence)
    headline = click.style(printable(verdict.summary), bold=True)
    return "\n".join([headline, *evidence, "", "".join(texts)])
