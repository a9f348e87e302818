"""`rushlight bench`."""

import dataclasses
import json

import click

from rushlight.cli.models import pull_with_progress
from rushlight.cli.threads_flag import threads_flag
from rushlight.models.library import ModelLibrary
from rushlight.paths import data_folder

_ROUNDS = 3
_ROWS = {
    "load_s": ("Load", "{:.2f} s"),
    "prefill_512": ("Prefill 512", "{:,.0f} tokens/s"),
    "prefill_2048": ("Prefill 2,048", "{:,.0f} tokens/s"),
    "decode_0": ("Decode at depth 0", "{:,.1f} tokens/s"),
    "decode_2048": ("Decode at depth 2,048", "{:,.1f} tokens/s"),
    "peak_rss_mb": ("Peak memory", "{:,.0f} MB"),
}


@click.command()
@click.option("-m", "--model", metavar="MODEL", required=True, help="Installed if need be.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@threads_flag
def bench(model: str, as_json: bool) -> None:
    """Measure a model's speed and memory on this machine.

    Speeds are medians of three rounds.
    """
    from rushlight.lab.bench import benchmark

    installed = pull_with_progress(ModelLibrary(data_folder()), model)
    measured = benchmark(
        installed, _ROUNDS, lambda n: click.echo(f"Round {n} of {_ROUNDS}", err=True)
    )
    figures = dataclasses.asdict(measured)
    if as_json:
        click.echo(json.dumps(figures))
        return
    for name, (label, layout) in _ROWS.items():
        value = figures[name]
        click.echo(f"{label:23}{'context too short' if value is None else layout.format(value)}")
