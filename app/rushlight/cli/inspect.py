"""`rushlight inspect`: a model's insides, or a reply token by token."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from rushlight.cli.device_flag import exact_device_flag
from rushlight.cli.lab_input import load_record, model_for, working_on
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.models.progress import format_size

if TYPE_CHECKING:
    from rushlight.lab.anatomy import Anatomy
    from rushlight.lab.inspection import Inspection
    from rushlight.lab.tokens import DisplayToken

_ALTERNATIVES_SHOWN = 3


@click.command()
@click.argument("record", required=False)
@click.option("-m", "--model", metavar="MODEL", help="Installed if need be. Default: the record's.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@threads_flag
@exact_device_flag
def inspect(record: str | None, model: str | None, as_json: bool) -> None:
    """Show a model's insides, or a reply token by token.

    RECORD is a file that `rushlight chat --record` wrote, or - for standard input. Without one,
    this lists the model's methods, metadata, operators, backends and memory.
    """
    run = load_record(record) if record else None
    installed = model_for(model, run, "chat" if run else None)
    found: Anatomy | Inspection
    if run is None:
        from rushlight.lab.anatomy import describe_model

        found = describe_model(installed.files.program, for_gpu=True)
        lines = _model_lines(found)
    else:
        from rushlight.lab.inspection import inspect_reply
        from rushlight.lab.parity.exchanges import exchange_of, other_weights_of
        from rushlight.lab.parity.settings import with_settings

        run, other = with_settings(run, installed, {}), other_weights_of(run, installed)
        with working_on(installed) as (chat, cancel, on_progress):
            exchange = exchange_of(run, chat.model.tokenizer)
            found = inspect_reply(chat, exchange, cancel, on_progress, other_weights=other)
        lines = _reply_lines(found)
    click.echo(json.dumps(dataclasses.asdict(found)) if as_json else "\n".join(lines))


def _model_lines(model: "Anatomy") -> Iterator[str]:
    yield f"A model of the {model.kind} kind, which takes {', '.join(model.modalities)}."
    yield (
        f"Context {model.context:,}, up to {model.chunk:,} tokens a call, "
        f"vocabulary {model.vocabulary:,}."
    )
    yield "\nMemory as the file plans it: the context full, and a float32 cache not halved"
    for name, size in dataclasses.asdict(model.memory).items():
        yield f"  {name:28}{format_size(size)}"
    yield "\nMetadata"
    yield from (printable(f"  {name:27} {value}") for name, value in model.metadata.items())
    for method in model.methods:
        yield printable(f"\nMethod {method.name}")
        yield from (printable(f"  input   {value}") for value in method.inputs)
        yield from (printable(f"  output  {value}") for value in method.outputs)
        yield f"  memory  {format_size(method.planned_bytes)}"
        yield printable(
            f"  device  the CPU only: {method.why_cpu}"
            if method.why_cpu
            else "  device  the CPU or a GPU"
        )
        for name, calls in (method.backends | method.operators).items():
            yield printable(f"  {calls:6,}  {name}")


def _reply_lines(reply: "Inspection") -> Iterator[str]:
    yield from (printable(f"{note}\n") for note in reply.notes)
    cached = reply.cached or 0
    parts = {"Prompt, from the cache": reply.prompt[:cached], "Prompt": reply.prompt[cached:]}
    for title, tokens in parts.items():
        if tokens:
            yield f"{title}: {sum(token.positions for token in tokens):,} tokens"
            yield _bounded(tokens) + "\n"
    yield f"{'':4} {'Token':24} {'Prob.':>7}  Top alternatives"
    for number, step in enumerate(reply.steps, 1):
        others = [each for each in step.alternatives if each.token.id != step.token.id]
        rivals = (f"{_shown(o.token)} {o.probability:.1%}" for o in others[:_ALTERNATIVES_SHOWN])
        colour = (
            "green" if step.probability > 0.5 else "yellow" if step.probability > 0.1 else "red"
        )
        written = click.style(f"{_shown(step.token):24} {step.probability:7.1%}", fg=colour)
        yield f"{number:4} {written}  {', '.join(rivals)}"


def _bounded(tokens: Sequence["DisplayToken"]) -> str:
    return "".join(_shown(t) + ("\n" if t.text.endswith("\n") else " ") for t in tokens).rstrip()


def _shown(token: "DisplayToken") -> str:
    """Text is in quotes, so nothing that was typed can pass for a control token."""
    if token.kind == "text" and token.text:
        return printable(json.dumps(token.text, ensure_ascii=False))
    return printable(token.spelling if token.kind == "control" else f"[{token.spelling}]")
