"""Writes commands.md from the program's own help: python docs/generate.py"""

from pathlib import Path

import click

from rushlight.cli.main import commands
from rushlight.cli.sampling_flags import flag_of
from rushlight.engine.sampling import OPTIONS

PAGE = Path(__file__).with_name("commands.md")
HEAD = """# Commands

This page is generated from the program by `make format`.

`MODEL` is a registry id (`smollm2-135m`), perhaps with a variant (`smollm2-135m:built-int4`), or
an imported name. Results go to standard output and progress to standard error. A failure is one
message and a non-zero exit; a stop with Ctrl+C exits with 130.

| Variable | Meaning |
|---|---|
| `RUSHLIGHT_HOME` | The folder for all data, in place of the platform's data folder. |
| `RUSHLIGHT_THREADS` | How many [threads](threads.md) a model runs on, unless `--threads` says. |
| `RUSHLIGHT_VECTOR_PATH` | `avx512` (without AMX), `avx_vnni`, `avx2`, `neon` or `baseline`. |

`chat --json` prints one object for each reply:

| Key | Holds |
|---|---|
| `content`, `reasoning` | The text. The parts before and after tool calls are joined by newlines. |
| `tool_calls` | For each call: `name`, `arguments`, `outcome` and `result`. |
| `malformed` | The text of calls that did not parse. |
| `choice_probabilities` | Under `--choice`, each option's probability. |
| `finish_reason` | `stop`, `length`, `cancelled`, `max_tool_turns` or `error`. |
| `prompt_tokens`, `tokens` | The ids of the last prompt, and those written after it. |
| `seed`, `timings` | The seed that repeats the reply, and counts, seconds and speeds. |

## Sampling options

Their meanings, order and defaults are llama.cpp's. A model's recommended values go over these
defaults, and yours over those. The penalties see the prompt as well as the reply.

| Flag | Default | Range | Meaning |
|---|---|---|---|
"""


def option_row(option):
    default = "" if option.default in (None, ()) else f"`{option.default!r}`"
    bounds = f"{option.low:,} to {option.high:,}" if option.high else ""
    return f"| `{flag_of(option)}` | {default} | {bounds} | {option.help} |\n"


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"\n## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from sections(command.get_command(context, inner), inner, context)


def page():
    return "".join([HEAD, *map(option_row, OPTIONS), *sections(commands, "rushlight")])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
