"""`rushlight export`: a checkpoint to a `.pte`, and to a weightless graph."""

import importlib.util
from pathlib import Path
from typing import get_args

import click

from rushlight.errors import RushlightError
from rushlight.export.recipe import Precision, Recipe


@click.command()
@click.argument("checkpoint", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--precision",
    type=click.Choice(get_args(Precision)),
    default=Recipe.precision,
    show_default=True,
    help="Of the weights.",
)
@click.option(
    "--context", default=Recipe.context, show_default=True, help="Positions that the cache holds."
)
@click.option(
    "--chunk",
    type=int,
    help=f"The most tokens in one call.  [default: {Recipe.chunk}, or one below the context]",
)
@click.option(
    "--graph",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="NAME.json",
    help="Also write a weightless graph: this manifest, and NAME.xz beside it.",
)
def export(
    checkpoint: Path,
    output: Path,
    precision: Precision,
    context: int,
    chunk: int | None,
    graph: Path | None,
) -> None:
    """Export a Llama-shaped or SmolVLM CHECKPOINT folder into the folder OUTPUT.

    OUTPUT gets model.pte and the tokenizer files, ready for `rushlight models import`.
    This needs the `export` extra, and takes up to a minute for each layer.
    """
    from rushlight.export.folder import export_folder

    if not all(map(importlib.util.find_spec, ("torch", "executorch"))):
        raise RushlightError(
            'Exporting needs torch and executorch. In a checkout, run `pip install ".[export]"`.'
        )
    chunk = min(Recipe.chunk, context - 1) if chunk is None else chunk
    click.echo(export_folder(checkpoint, output, Recipe(precision, context, chunk), graph))
