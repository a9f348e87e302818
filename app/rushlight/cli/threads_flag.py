"""`--threads`, for every command that runs or builds a model."""

import os

import click

from rushlight.engine.cores import MOST_THREADS, THREADS_VARIABLE


def _force(context: click.Context, _: click.Parameter, count: int | None) -> None:
    if count is None:
        return
    # Through the variable, it also reaches the child processes that try and check models.
    before = os.environ.get(THREADS_VARIABLE, "")
    os.environ[THREADS_VARIABLE] = str(count)
    context.call_on_close(lambda: os.environ.update({THREADS_VARIABLE: before}))


threads_flag = click.option(
    "--threads",
    type=click.IntRange(1, MOST_THREADS),
    metavar="N",
    expose_value=False,
    callback=_force,
    help="How many threads to run on. Default: one for each performance core.",
)
