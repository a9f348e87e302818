"""`rushlight compare`: two models on the same prompts."""

import itertools
import json
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from rushlight.chat.messages import Message, TurnReply, TurnRequest
from rushlight.chat.policy import PhoneVersion
from rushlight.cli.device_flag import exact_device_flag
from rushlight.cli.lab_input import working
from rushlight.cli.models import pull_with_progress
from rushlight.cli.phone_flags import chosen_policy, match_phone_flag, phone_version_flag
from rushlight.cli.reply_output import reply_as_json
from rushlight.cli.sampling_flags import given, sampling_flags
from rushlight.cli.terminal import printable, read_input
from rushlight.cli.threads_flag import threads_flag
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary
from rushlight.models.progress import format_size
from rushlight.paths import data_folder
from rushlight.service.requests import sampling_for

if TYPE_CHECKING:
    from rushlight.lab.compare import Agreement, Comparison

# Without chance, replies differ only where the models do. Greedy ones may loop, hence the limit.
_SETTINGS = {"temperature": 0, "max_tokens": 256}
_GUTTER = " | "


@click.command()
@click.argument("prompts", metavar="[PROMPT]...", nargs=-1)
@click.option(
    "-m", "--model", "names", metavar="MODEL", multiple=True, help="Twice. Installed if need be."
)
@click.option("--prompts", "file", metavar="FILE", help="More prompts, one a line.")
@click.option("--system", metavar="TEXT", help="The system prompt.")
@match_phone_flag
@phone_version_flag
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@sampling_flags
@threads_flag
@exact_device_flag
def compare(
    prompts: Sequence[str],
    names: Sequence[str],
    file: str | None,
    system: str | None,
    match_phone: bool,
    phone_version: PhoneVersion | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Put the same prompts to two models or variants.

    Shows the replies side by side, how often the models' best tokens agree, their KL divergence,
    their speed and their memory. Both get the first model's recommended settings, at temperature 0
    and up to 256 tokens unless options say otherwise.
    """
    if len(names) != 2:
        raise RushlightError("Name two models: -m FIRST -m SECOND.")
    lines = read_input("prompts' file", file).split("\n") if file else []
    prompts = [prompt.strip() for prompt in (*prompts, *lines) if prompt.strip()]
    if not prompts:
        raise RushlightError("Give at least one prompt.")
    policy, chosen = chosen_policy(match_phone, phone_version), _SETTINGS | given(flags)
    policy.sampling(chosen)
    library = ModelLibrary(data_folder())
    first, second = (pull_with_progress(library, n) for n in [*map(library.full_name, names)])
    sampling = sampling_for(first, chosen, policy)
    opening = (Message("system", system),) if system else ()
    requests = [
        TurnRequest((*opening, Message("user", text)), sampling, policy=policy) for text in prompts
    ]

    from rushlight.lab.compare import compare_models

    with working() as (cancel, on_progress):
        result = compare_models((first, second), requests, cancel, on_progress)
    if as_json:
        click.echo(json.dumps(_as_json(result, prompts)))
    else:
        click.echo(printable("\n".join(_lines(result, prompts))))
    for side in result.sides:
        if error := next((reply.error for reply in side.replies if reply.error), None):
            raise RushlightError(f"{side.name} failed: {error}")


def _as_json(result: "Comparison", prompts: Sequence[str]) -> dict[str, object]:
    def figures(agreement: "Agreement") -> dict[str, object]:
        return {name: getattr(agreement, name) for name in ("positions", "top_token", "mean_kl")}

    measured = ("name", "load_s", "prefill_tokens_per_s", "decode_tokens_per_s")
    return {
        "models": [
            {name: getattr(side, name) for name in measured} | {"memory_mb": side.memory / 1e6}
            for side in result.sides
        ],
        "agreement": figures(result.overall),
        "prompts": [
            {
                "prompt": prompt,
                "replies": [reply_as_json(side.replies[index]) for side in result.sides],
                "agreement": figures(result.agreements[index]),
            }
            for index, prompt in enumerate(prompts)
        ],
    }


def _lines(result: "Comparison", prompts: Sequence[str]) -> Iterator[str]:
    sides = result.sides
    for index, prompt in enumerate(prompts):
        yield f"> {prompt}\n"
        yield from _columns([f"{side.name}\n\n{_text(side.replies[index])}" for side in sides])
        yield f"\n{_told(result.agreements[index])}\n"
    yield from _columns(
        [
            f"{side.name}\nLoad     {side.load_s:.2f} s\n"
            f"Prefill  {side.prefill_tokens_per_s:,.0f} tokens/s\n"
            f"Decode   {side.decode_tokens_per_s:,.1f} tokens/s\n"
            f"Memory   {format_size(side.memory)}"
            for side in sides
        ]
    )
    if len(prompts) > 1:
        yield f"\nOver all prompts: {_told(result.overall)}"


def _text(reply: TurnReply) -> str:
    thought = f"[Reasoning: {reply.reasoning}]\n" if reply.reasoning else ""
    return thought + reply.content + ("" if reply.finish_reason == "stop" else " [cut]")


def _told(agreement: "Agreement") -> str:
    if agreement.top_token is None:
        return "There are no tokens to compare."
    kl = agreement.mean_kl
    return (
        f"The best token is the same at {agreement.top_token:.1%} of {agreement.positions:,} "
        + (
            "positions. The vocabularies differ, so there is no KL."
            if kl is None
            else f"positions. Mean KL {kl:.4f} nats."
        )
    )


def _columns(texts: Sequence[str]) -> Iterator[str]:
    width = max(20, (shutil.get_terminal_size().columns - len(_GUTTER)) // 2)
    wrapped = (
        [row for line in printable(text).split("\n") for row in textwrap.wrap(line, width) or [""]]
        for text in texts
    )
    for left, right in itertools.zip_longest(*wrapped, fillvalue=""):
        yield f"{left:{width}}{_GUTTER}{right}".rstrip()
