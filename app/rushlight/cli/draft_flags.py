"""`--draft` and `--no-speculate`."""

import click

from rushlight.cli.sampling_flags import Command
from rushlight.errors import RushlightError
from rushlight.models.library import ModelLibrary

draft_flag = click.option(
    "--draft",
    metavar="MODEL",
    help="A small model with the same vocabulary, whose guesses make replies faster.",
)
_no_speculate_flag = click.option(
    "--no-speculate",
    is_flag=True,
    help="Write one token for each pass over the weights, with no drafts. The reply is the same.",
)


def draft_flags(command: Command) -> Command:
    return draft_flag(_no_speculate_flag(command))


def check_draft_flags(
    library: ModelLibrary, draft: str | None, no_speculate: bool = False, match_phone: bool = False
) -> None:
    """Whatever can be refused before a download."""
    if draft is None:
        return
    if no_speculate:
        raise RushlightError("Give only one of --draft and --no-speculate.")
    if match_phone:
        raise RushlightError("--match-phone decodes as the phone does, so it takes no --draft.")
    library.require_task(draft, "chat")
