"""Shows the progress of an install or a move."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from rushlight.cli.terminal import printable
from rushlight.errors import Cancelled
from rushlight.models.progress import OnProgress, Progress, Stage, format_size


@contextmanager
def progress_bar(subject: str, resumable: bool = False) -> Iterator[OnProgress]:
    """A bar on a terminal, and one line a stage in a log."""
    import rich.progress as columns
    from rich.console import Console

    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.DownloadColumn(),
        columns.TransferSpeedColumn(),
        columns.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=False,
    )
    stage: Stage | None = None

    def show(progress: Progress) -> None:
        nonlocal stage
        if progress.stage is not stage:
            stage = progress.stage
            title = f"{subject}: {stage.value.lower()}"
            for finished in bar.task_ids:
                bar.remove_task(finished)
            bar.add_task(title, total=progress.total or None, completed=progress.done)
            if bar.disable:
                size = f" {format_size(progress.total)}" if progress.total else ""
                click.echo(title + size, err=True)
        if progress.note:
            bar.console.out(printable(progress.note), highlight=False)
        bar.update(bar.task_ids[0], completed=progress.done)

    try:
        with bar:
            yield show
    except KeyboardInterrupt:
        resume = f"Paused. `rushlight models pull {subject}` resumes it."
        raise Cancelled(resume if resumable else "Stopped.") from None
