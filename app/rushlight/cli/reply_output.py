"""Shows a turn: the answer on standard output, everything else on standard error."""

import dataclasses
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING, TextIO

import click

from rushlight.chat.messages import Reading, Reply, TextDelta, TurnRequest
from rushlight.cli.terminal import printable

if TYPE_CHECKING:
    from rushlight.chat.session import Chat

_CLEAR_LINE = "\r\x1b[K"


def show_turn(chat: "Chat", request: TurnRequest, *, as_json: bool) -> Reply:
    """Ctrl+C stops the turn, not the program."""
    open_part = None
    with _cancel_on_interrupt() as cancel:
        for event in chat.respond(request, cancel):
            if isinstance(event, Reading):
                _show_progress(event)
            elif isinstance(event, TextDelta) and not as_json:
                if open_part == "reasoning" != event.part:
                    _write("\n\n", sys.stderr)
                open_part = event.part
                _write(event.text, sys.stdout if open_part == "content" else sys.stderr)
    assert isinstance(event, Reply)
    if not open_part:
        _show_progress(Reading(0, 0))  # A stop may have left the count standing.
    if as_json:
        click.echo(json.dumps(_as_json(event)))
    elif open_part:
        _write("\n", sys.stdout if open_part == "content" else sys.stderr)
    return event


def note(text: str) -> None:
    click.secho(printable(text), dim=True, err=True)


def _write(text: str, stream: TextIO) -> None:
    if stream.isatty():
        text = click.style(printable(text), dim=True) if stream is sys.stderr else printable(text)
    stream.write(text)
    stream.flush()


def _show_progress(reading: Reading) -> None:
    if sys.stderr.isatty():
        under_way = 0 < reading.done < reading.total
        status = f"Reading {reading.done:,} of {reading.total:,} tokens" if under_way else ""
        click.echo(_CLEAR_LINE + status, nl=False, err=True)


def _as_json(reply: Reply) -> dict[str, object]:
    timings = reply.timings
    return {
        "content": reply.content,
        "reasoning": reply.reasoning,
        "tool_calls": [],
        "finish_reason": reply.finish_reason,
        "prompt_tokens": reply.prompt_tokens,
        "tokens": reply.tokens,
        "seed": reply.seed,
        "timings": dataclasses.asdict(timings)
        | {
            "prefill_tokens_per_s": timings.prefill_tokens_per_s,
            "decode_tokens_per_s": timings.decode_tokens_per_s,
        },
    }


@contextmanager
def _cancel_on_interrupt() -> Iterator[Event]:
    cancel = Event()
    previous = signal.signal(signal.SIGINT, lambda number, frame: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
