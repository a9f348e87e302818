"""The lines of a conversation: typed in a terminal, or piped in by a script."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

import click

from rushlight.paths import data_folder

KEYS = """\
  Enter sends, and Alt+Enter starts a new line. A paste is one message.
  Up, Down and Ctrl+R bring back what you typed, and Tab completes a command.
  Ctrl+C stops a reply or clears the line, and Ctrl+D leaves."""


def read_lines(model_names: Callable[[], list[str]]) -> Iterator[str]:
    """Those that are not blank. A typed one may hold line breaks."""
    if not sys.stdin.isatty():
        with click.open_file("-", encoding="utf-8-sig", errors="surrogateescape") as source:
            yield from (line.rstrip("\n") for line in source if line.strip())
        return
    read = _read_plainly
    if (sys.stdout.isatty() or sys.stderr.isatty()) and os.environ.get("TERM") != "dumb":
        from rushlight.cli.line_editor import LineEditor

        read = LineEditor(data_folder(), model_names).read
    with suppress(EOFError):
        while True:
            if (line := read()).strip():
                yield line.rstrip("\n")


def _read_plainly() -> str:
    click.echo("> ", nl=False, err=True)
    try:
        return input()
    except EOFError:
        click.echo(err=True)
        raise
