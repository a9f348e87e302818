"""`rushlight bench`."""

import dataclasses
import json

import click

from rushlight.cli.device_flag import device_flag
from rushlight.cli.draft_flags import check_draft_flags, draft_flag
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
_DRAFT_ROWS = {
    "rewrite_without_drafts": ("Rewrite without drafts", "{:,.1f} tokens/s"),
    "rewrite_with_drafts": ("Rewrite with drafts", "{:,.1f} tokens/s"),
    "draft_acceptance": ("Drafts accepted", "{:.0%}"),
    "call_cost_6": ("A call of 6 tokens", "{:.2f} times a call of one"),
    "call_cost_16": ("A call of 16 tokens", "{:.2f} times a call of one"),
}


@click.command()
@click.option("-m", "--model", metavar="MODEL", required=True, help="Installed if need be.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@draft_flag
@threads_flag
@device_flag
def bench(model: str, as_json: bool, draft: str | None) -> None:
    """Measure a model's speed and memory on this machine.

    Prefill and decode are medians of three rounds, without drafts. Then one short text is
    rewritten both with drafts and without.
    """
    from rushlight.lab.bench import benchmark
    from rushlight.service.drafting import Drafting

    library = ModelLibrary(data_folder())
    check_draft_flags(library, draft)
    installed = pull_with_progress(library, model)
    drafting = Drafting.checked(installed, pull_with_progress(library, draft) if draft else None)
    measured = benchmark(
        installed, drafting, _ROUNDS, lambda n: click.echo(f"Round {n} of {_ROUNDS}", err=True)
    )
    figures = dataclasses.asdict(measured)
    if as_json:
        click.echo(json.dumps(figures))
        return
    click.echo(f"{'Device':23}{measured.device.upper()}")
    for name, (label, layout) in _ROWS.items():
        value = figures[name]
        click.echo(f"{label:23}{'context too short' if value is None else layout.format(value)}")
    for name, (label, layout) in _DRAFT_ROWS.items():
        if figures[name] is not None:
            click.echo(f"{label:23}{layout.format(figures[name])}")
