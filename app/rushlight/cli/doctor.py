"""`rushlight doctor`: what to paste into a bug report."""

import click

from rushlight.cli.terminal import printable
from rushlight.diagnostics.report import report
from rushlight.paths import data_folder


@click.command()
def doctor() -> None:
    """Describe this installation, and what is wrong with it.

    Prints versions, the CPU's features, the GPU, memory, folders, models and missing system
    libraries. What is wrong is marked PROBLEM. It changes nothing, and uses no network.
    """
    click.echo(printable(report(data_folder())))
