"""`rushlight chat`: one reply, or a conversation in the terminal."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from rushlight.chat.messages import MAX_MESSAGE_CHARACTERS, Message, TurnRequest
from rushlight.chat.policy import PhoneVersion
from rushlight.cli.attachments import AttachedFiles, attachment_flags, require_sight
from rushlight.cli.chat_model import ChatModel
from rushlight.cli.conversation import Conversation, ask
from rushlight.cli.device_flag import device_flag
from rushlight.cli.draft_flags import check_draft_flags, draft_flags
from rushlight.cli.installing import choose_first_model
from rushlight.cli.mcp_flags import mcp_flags, take_servers
from rushlight.cli.models import pull_with_progress
from rushlight.cli.phone_flags import chosen_policy, match_phone_flag, phone_version_flag
from rushlight.cli.piped_input import mention_unread_input, require_one_reader, return_to_keyboard
from rushlight.cli.reply_flags import reply_flags, take_format, take_tools
from rushlight.cli.reply_output import Output, cancel_on_interrupt, show_loading
from rushlight.cli.sampling_flags import given, sampling_flags
from rushlight.cli.terminal import read_input
from rushlight.cli.threads_flag import threads_flag
from rushlight.engine.devices.choice import exact_loads
from rushlight.errors import Cancelled, RushlightError
from rushlight.media.attachment import Attachment
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder
from rushlight.service.documents import DocumentService
from rushlight.service.drafting import Drafting
from rushlight.service.service import Service

_TEXT_MODEL = "smollm2-135m"


@click.command()
@click.argument("prompt", required=False)
@click.option(
    "-m", "--model", metavar="MODEL", help="Installed if need be. Default: the first installed one."
)
@click.option("--system", metavar="TEXT", help="The system prompt.")
@click.option("--think/--no-think", default=None, help="For models with a Think switch.")
@click.option("--json", "as_json", is_flag=True, help="Print each reply as one JSON object.")
@match_phone_flag
@phone_version_flag
@click.option(
    "--record",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE",
    help="Save the last reply as a record, for `inspect` and `parity`.",
)
@attachment_flags
@reply_flags
@mcp_flags
@click.option("--yes", is_flag=True, help="Allow every tool call without asking.")
@sampling_flags
@draft_flags
@threads_flag
@device_flag
def chat(
    prompt: str | None,
    model: str | None,
    system: str | None,
    think: bool | None,
    as_json: bool,
    match_phone: bool,
    phone_version: PhoneVersion | None,
    record: Path | None,
    yes: bool,
    show_text: bool,
    draft: str | None,
    no_speculate: bool,
    **flags: Any,
) -> None:
    """Answer PROMPT, or hold a conversation in the terminal.

    A PROMPT of - is read from standard input, and `--attach -` sends standard input with the
    prompt. Sampling options that are left out take the model's recommended values. Attached files
    go with the first message. In a conversation, `/help` lists the commands.
    """
    # Whatever is wrong with the options is refused before any download.
    attaches_input = "-" in flags["attached"]
    reads_input = _check_input_readers(prompt, flags)
    servers = take_servers(flags)
    output_format, tools = take_format(flags), take_tools(flags, has_servers=bool(servers))
    library, service = ModelLibrary(data_folder()), Service(on_loading=show_loading)
    check_draft_flags(library, draft, no_speculate, match_phone or bool(phone_version))
    documents = DocumentService(service, library, data_folder())
    attached = AttachedFiles(flags, library, documents)
    if show_text:
        attached.print_texts()
        return
    if attaches_input and prompt is None:
        return_to_keyboard()
    policy, chosen = chosen_policy(match_phone, phone_version), given(flags)
    if policy.sampling(chosen).seed is not None or policy.matches_phone:
        click.get_current_context().with_resource(exact_loads())
    if record and not record.parent.is_dir():
        raise RushlightError(f"Cannot write {record}: there is no such folder.")
    request = TurnRequest(
        messages=(Message("system", system),) if system else (),
        thinking=think,
        tools=tools,
        output_format=output_format,
        policy=policy,
    )
    if prompt is not None:
        prompt = _read_prompt(prompt, may_be_empty=bool(attached.items))
    name = model or _default_model(library, attached.items)
    library.require_task(name, "chat")
    attached.suit(name)
    installed = pull_with_progress(library, name)
    attached.check(installed)
    guesser = pull_with_progress(library, draft) if draft else None
    service.drafting = Drafting.checked(installed, guesser, enabled=not no_speculate)

    if servers:
        click.get_current_context().call_on_close(servers.close)
        servers.start()  # They start while the model loads.
    answering = ChatModel(service, documents, installed, chosen, policy)
    keep = partial(answering.save_record, record) if record else None
    output = Output(as_json=as_json, allow_calls=yes, after_reply=keep)
    if servers:
        output.prepare = servers.offer
        with cancel_on_interrupt() as cancel:
            servers.offer(request, cancel)  # What is wrong with one is said before any question.
        if cancel.is_set():
            raise Cancelled
    if prompt is None:
        Conversation(answering, request, output, attached, library).hold()
        return
    if not reads_input:
        mention_unread_input()
    question = Message("user", prompt, attachments=tuple(attached.items))
    request = replace(request, folders=tuple(attached.folders))
    if ask(answering, request, question, output).finish_reason == "cancelled":
        raise Cancelled


def _check_input_readers(prompt: str | None, flags: dict[str, Any]) -> bool:
    """Whether an argument asks for standard input. Only one may."""
    named = [("--attach", path) for path in flags["attached"]]
    named += [
        ("the prompt", prompt),
        ("--schema", flags["schema"]),
        ("--grammar", flags["grammar"]),
    ]
    require_one_reader([name for name, value in named if value == "-"])
    return any(value in ("-", "/dev/stdin") for _, value in named)


def _read_prompt(prompt: str, *, may_be_empty: bool) -> str:
    if prompt == "-":
        prompt = read_input("message", longest=MAX_MESSAGE_CHARACTERS).rstrip("\n")
    if not prompt.strip() and not may_be_empty:
        raise RushlightError("The prompt is empty.")
    return prompt


def _default_model(library: ModelLibrary, attached: Sequence[Attachment]) -> str:
    kinds = {item.kind for item in attached}
    entries = library.entries("chat")
    for entry in sorted(entries, key=lambda entry: not kinds <= {*entry.modalities}):
        for variant in entry.variants:
            if variant.installed:
                return variant.name
    # The first run offers text models. With a picture, this names one that can take it.
    require_sight(library, _TEXT_MODEL, attached)
    return choose_first_model(library)
