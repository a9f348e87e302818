"""Shows a turn: the answer on standard output, everything else on standard error."""

import dataclasses
import json
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import TextIO

import click

from rushlight.chat.messages import (
    PermissionRequest,
    PrefillProgress,
    Round,
    RoundUpdate,
    TextDelta,
    TurnEvent,
    TurnReply,
    TurnRequest,
)
from rushlight.chat.reading import DocumentProgress
from rushlight.chat.tools.permissions import Answer, Permissions
from rushlight.chat.tools.tool import ToolCall, ToolKey, ToolProgress
from rushlight.cli.terminal import printable
from rushlight.errors import RushlightError
from rushlight.paths import data_folder
from rushlight.service.load_progress import LoadProgress

Respond = Callable[[TurnRequest, Event], Iterator[TurnEvent]]

_CLEAR_LINE = "\r\x1b[K"
_ANSWERS: dict[str, Answer] = {"yes": "once", "no": "deny", "chat": "chat", "always": "always"}


@dataclasses.dataclass
class Output:
    as_json: bool
    allow_calls: bool
    after_reply: Callable[[TurnRequest, TurnReply], None] | None = None
    prepare: Callable[[TurnRequest, Event], TurnRequest] | None = None
    """Brings a request up to date just before its turn."""
    allowed_in_chat: set[ToolKey] = dataclasses.field(default_factory=set)
    _open_line: TextIO | None = None

    def show_turn(self, respond: Respond, request: TurnRequest) -> TurnReply:
        """Ctrl+C stops the turn, not the program."""
        told: set[tuple[int, int]] = set()
        with cancel_on_interrupt() as cancel:
            request = self.prepare(request, cancel) if self.prepare else request
            for event in respond(request, cancel):
                if isinstance(event, PrefillProgress):
                    _show_prefill(event)
                elif isinstance(event, PermissionRequest):
                    event.answer.set_result(self.allow_calls or self._allows(event, cancel))
                elif isinstance(event, ToolProgress):
                    show_status(f"Running: {event}")
                elif isinstance(event, TextDelta) and not self.as_json:
                    self._show_text(event)
                elif isinstance(event, RoundUpdate) and not self.as_json:
                    self._end_line()
                    show_status("")
                    for number, line in _round_lines(event.round):
                        if (event.index, number) not in told:
                            told.add((event.index, number))
                            note(line)
        assert isinstance(event, TurnReply)
        if not self._open_line:
            show_status("")  # A stop may have left the count standing.
        self._end_line()
        if self.as_json:
            click.echo(json.dumps(reply_as_json(event)))
        elif event.choice_probabilities:
            note(", ".join(f"{text} {share:.1%}" for text, share in event.choice_probabilities))
        if not (self.as_json or event.withdrawn):
            for line in _source_lines(event):
                note(line)
        if self.after_reply:
            self.after_reply(request, event)
        return event

    def _allows(self, request: PermissionRequest, cancel: Event) -> bool:
        permissions = Permissions(data_folder())
        if request.key in self.allowed_in_chat | permissions.tools:
            return True
        answer = _ask(request.call, cancel)
        if answer == "chat":
            self.allowed_in_chat.add(request.key)
        elif answer == "always":
            try:
                permissions.set_tool(request.key, allowed=True)
            except RushlightError as error:
                note(f"It is allowed only this once. {error}")
        return answer != "deny"

    def _show_text(self, delta: TextDelta) -> None:
        stream: TextIO = sys.stdout if delta.part == "content" else sys.stderr
        if delta.part == "content" and self._open_line not in (None, stream):
            _write("\n\n", sys.stderr)
        self._open_line = stream
        _write(delta.text, stream)

    def _end_line(self) -> None:
        if self._open_line:
            _write("\n", self._open_line)
        self._open_line = None


def _source_lines(reply: TurnReply) -> Iterator[str]:
    if reply.reading:
        yield from filter(None, (str(reply.reading), *reply.reading.remarks))
    for citation in dict.fromkeys(source.citation for source in reply.sources):
        yield f"  {citation}"


def _round_lines(round: Round) -> Iterator[tuple[int, str]]:
    """What there is to tell of a round so far, each line with a number that stays its own."""
    for number, text in enumerate(round.malformed):
        yield -1 - number, f"Not run, since it does not parse: {text}"
    for number, use in enumerate(round.uses):
        if use.outcome != "pending":
            yield number, f"{_written(use.call)} -> {use.result}"


def _written(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"


def _ask(call: ToolCall, cancel: Event) -> Answer:
    if not sys.stdin.isatty():
        note(f"There is no terminal to ask whether {call.name} may run. --yes allows it.")
        return "deny"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        question = f"Run {printable(_written(call))}? [y]es, [N]o, for this [c]hat, [a]lways"
        while True:
            typed = click.prompt(question, "n", show_default=False, err=True).strip().lower()
            if answers := [meant for word, meant in _ANSWERS.items() if typed in (word, word[0])]:
                return answers[0]
    except click.Abort:
        cancel.set()
        return "deny"
    finally:
        signal.signal(signal.SIGINT, previous)


def note(text: str) -> None:
    click.secho(printable(text), dim=True, err=True)


def _write(text: str, stream: TextIO) -> None:
    if stream.isatty():
        text = click.style(printable(text), dim=True) if stream is sys.stderr else printable(text)
    stream.write(text)
    stream.flush()


def show_progress(step: DocumentProgress) -> None:
    show_status(str(step))


def show_loading(load: LoadProgress | None) -> None:
    show_status(f"Loading {load.model.display_name}{load.suffix}" if load else "")


def _show_prefill(reading: PrefillProgress) -> None:
    under_way = 0 < reading.done < reading.total
    show_status(f"Reading {reading.done:,} of {reading.total:,} tokens" if under_way else "")


def show_status(text: str) -> None:
    """One line in a terminal, which the next replaces."""
    if sys.stderr.isatty():
        line = printable(text)[: shutil.get_terminal_size().columns - 1]
        click.echo(_CLEAR_LINE + line, nl=False, err=True)


def reply_as_json(reply: TurnReply) -> dict[str, object]:
    timings = reply.timings
    parts: list[Round | TurnReply] = [*reply.rounds, reply]
    return {
        "content": "\n".join(part.content for part in parts if part.content),
        "reasoning": "\n".join(part.reasoning for part in parts if part.reasoning),
        "tool_calls": [
            use.call.as_json() | {"outcome": use.outcome, "result": use.result}
            for round in reply.rounds
            for use in round.uses
        ],
        "malformed": [text for round in reply.rounds for text in round.malformed],
        "choice_probabilities": dict(reply.choice_probabilities),
        "reading": reply.reading and dataclasses.asdict(reply.reading),
        "sources": [dataclasses.asdict(source) for source in reply.sources],
        "finish_reason": reply.finish_reason,
        "prompt_tokens": reply.prompt_tokens,
        "tokens": reply.tokens,
        "seed": reply.seed,
        "timings": dataclasses.asdict(timings)
        | {
            "prefill_tokens_per_s": timings.prefill_tokens_per_s,
            "decode_tokens_per_s": timings.decode_tokens_per_s,
            "draft_acceptance": timings.draft_acceptance,
            "draft_call_cost": timings.draft_call_cost,
        },
    }


@contextmanager
def cancel_on_interrupt() -> Iterator[Event]:
    cancel = Event()
    previous = signal.signal(signal.SIGINT, lambda number, frame: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
