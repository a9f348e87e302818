"""The `rushlight` command. A failure is one plain message and a non-zero exit."""

import faulthandler
import gc
import importlib
import sys
from typing import NoReturn

import click

from rushlight import __version__
from rushlight.cli.device_flag import device_flag
from rushlight.cli.streams import OutputFailed, prepare_streams
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.errors import Cancelled, RushlightError
from rushlight.signals import unwinding_on_termination

_INTERRUPTED = 130


class _Commands(click.Group):
    """Each command lives in the module of its name, which is imported only when it runs."""

    def list_commands(self, context: click.Context) -> list[str]:
        return [
            "chat",
            "chats",
            "transcribe",
            "models",
            "serve",
            "parse",
            "inspect",
            "parity",
            "compare",
            "eval",
            "sweep",
            "bench",
            "export",
            "doctor",
        ]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        command: click.Command = getattr(importlib.import_module(f"rushlight.cli.{name}"), name)
        return command


@click.group(
    "rushlight",
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@threads_flag
@device_flag
@click.pass_context
def commands(context: click.Context) -> None:
    """Chat with ExecuTorch language models on this machine.

    With no command, opens the window, or the terminal chat where there is no display.
    """
    if context.invoked_subcommand:
        return
    from rushlight.diagnostics import desktop

    if desktop.has_display():
        desktop.require_qt_libraries()
        gc.disable()  # Starting makes many objects and little garbage. `run` enables it again.
        from rushlight.ui.app import run

        context.exit(run())
    from rushlight.cli.chat import chat

    click.echo("There is no display, so this is the terminal chat.", err=True)
    chat.main([], standalone_mode=False)


def main() -> NoReturn:
    prepare_streams()
    if sys.__stderr__:
        faulthandler.enable(sys.__stderr__)
    with unwinding_on_termination():
        try:
            try:
                _run()
            finally:
                sys.stdout.flush()
        except OutputFailed as error:
            # `| head` has what it wanted, and expects no complaint.
            if error.reader_left:
                sys.exit(1)
            _fail(f"Error: {error}", 1)


def _run() -> NoReturn:
    try:
        # On Windows click would take a prompt or `--regex .*` for a pattern of file names.
        sys.exit(
            commands.main(prog_name="rushlight", standalone_mode=False, windows_expand_args=False)
        )
    except click.exceptions.NoArgsIsHelpError as error:
        _fail(error.format_message(), error.exit_code)
    except click.ClickException as error:
        _fail(f"Error: {error.format_message()}", error.exit_code)
    except click.Abort:
        sys.exit(_INTERRUPTED)
    except Cancelled as stop:
        _fail(str(stop), _INTERRUPTED)
    except RushlightError as error:
        _fail(f"Error: {error}", 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(printable(message), err=True)
    sys.exit(status)
