"""`rushlight parity`: why a run elsewhere differs from this runtime."""

import dataclasses
import json
from typing import TYPE_CHECKING, Any

import click

from rushlight.chat.phone.policy import PHONE
from rushlight.cli.device_flag import exact_device_flag
from rushlight.cli.lab_input import load_record, model_for, working_on
from rushlight.cli.sampling_flags import given, sampling_flags
from rushlight.cli.terminal import printable, read_input
from rushlight.cli.threads_flag import threads_flag
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.parity.record import pasted_record

if TYPE_CHECKING:
    from rushlight.lab.parity.verdict import Verdict


class _NoVerdict(click.ClickException):
    """Has an exit status of its own, since 1 means that the runs differ."""

    exit_code = 2


@click.command()
@click.argument("file")
@click.option("-m", "--model", metavar="MODEL", help="Installed if need be. Default: the record's.")
@click.option("--prompt", metavar="TEXT", help="FILE is only the text of a phone's reply to this.")
@click.option("--system", metavar="TEXT", help="The system prompt that went with --prompt.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@sampling_flags
@threads_flag
@exact_device_flag
@click.pass_context
def parity(context: click.Context, /, as_json: bool, **flags: Any) -> None:
    """Replay a run from elsewhere, and say why it differs.

    FILE is a record of the run, or - for standard input. The sampling options say what the phone
    used for --prompt, where that was not the model's own settings.

    Exits with 0 for a match or rounding noise, 1 for any other cause, and 2 without a verdict.
    """
    try:
        verdict = _judge(**flags)
    except Cancelled:
        raise
    except RushlightError as error:
        raise _NoVerdict(str(error)) from error
    click.echo(json.dumps(dataclasses.asdict(verdict)) if as_json else _as_text(verdict))
    context.exit(0 if verdict.agrees else 1)


def _judge(
    file: str, model: str | None, prompt: str | None, system: str | None, **flags: Any
) -> "Verdict":
    chosen = given(flags)
    if prompt is not None:
        PHONE.sampling(chosen)
        record = pasted_record(prompt, read_input("reply", file), system or "")
    elif chosen or system is not None:
        raise RushlightError(
            "--system and sampling options go with --prompt. A record has its own."
        )
    else:
        record = load_record(file)
    installed = model_for(model, record)

    from rushlight.lab.parity.exchanges import other_weights_of
    from rushlight.lab.parity.settings import with_settings
    from rushlight.lab.parity.verdict import judge_record

    record, other = with_settings(record, installed, chosen), other_weights_of(record, installed)
    with working_on(installed) as (chat, cancel, on_progress):
        return judge_record(chat, record, cancel, on_progress, other)


def _as_text(verdict: "Verdict") -> str:
    texts = [printable(step.token.text) for step in verdict.steps]
    if (first := verdict.first_difference) is not None:
        texts[first] = click.style(f"[[{texts[first]}]]", reverse=True)
    evidence = (printable(f"- {line}") for line in verdict.evidence)
    headline = click.style(printable(verdict.summary), bold=True)
    return "\n".join([headline, *evidence, "", "".join(texts)])
