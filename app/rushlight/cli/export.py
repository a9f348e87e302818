"""`rushlight export`: a checkpoint to a `.pte`, and to a weightless graph."""

from pathlib import Path
from typing import get_args

import click

from rushlight.cli.progress_bar import progress_bar
from rushlight.cli.terminal import printable
from rushlight.cli.threads_flag import threads_flag
from rushlight.convert.recipe import CHUNK, PHONE_CONTEXT, Precision
from rushlight.models.progress import Reporter, format_size


@click.command()
@click.argument("checkpoint", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--precision",
    type=click.Choice(get_args(Precision)),
    default="int8",
    show_default=True,
    help="Of the weights.",
)
@click.option(
    "--context",
    type=int,
    help=f"Positions that the cache holds.  [default: {PHONE_CONTEXT}, or an embedder's own limit]",
)
@click.option(
    "--chunk",
    type=int,
    help=f"The most tokens in one call.  [default: {CHUNK}, or one below the context]",
)
@click.option(
    "--graph",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="NAME.json",
    help="Round plainly, and also write a weightless graph: this manifest, and NAME.xz beside it.",
)
@threads_flag
def export(
    checkpoint: Path,
    output: Path,
    precision: Precision,
    context: int | None,
    chunk: int | None,
    graph: Path | None,
) -> None:
    """Build the safetensors in the folder CHECKPOINT into the folder OUTPUT.

    OUTPUT gets model.pte and the tokenizer files, ready for a phone or for
    `rushlight models import`.
    """
    from rushlight.models.install.exporting import Export

    if graph:
        click.echo(
            "Warning: a graph has plain rounding, which ruins some models, and so has this "
            "model.pte. Leave out --graph for an accurate one.",
            err=True,
        )
    job = Export(checkpoint, output, precision, context, chunk, graph)
    with progress_bar(output.name) as on_progress:
        blueprint = job.run(reporter := Reporter(on_progress))
        warning = job.check(reporter)
    if warning:
        click.echo(printable(f"Warning: {warning}"), err=True)
    needs = f"A phone needs about {format_size(blueprint.stock_memory)} of memory for it."
    if cache := blueprint.cache_per_token * blueprint.context:
        needs += f" The cache takes {format_size(cache)} of that, in proportion to --context."
    click.echo(needs, err=True)
    click.echo(job.program)
