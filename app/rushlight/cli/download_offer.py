"""Asks before a download that the user may not have expected."""

import sys

import click

from rushlight.cli.installing import find_variant
from rushlight.cli.models import pull_with_progress
from rushlight.cli.terminal import printable
from rushlight.engine.task import Task
from rushlight.models.library import ModelLibrary
from rushlight.models.progress import format_size


def offer_download(library: ModelLibrary, name: str, task: Task, purpose: str) -> bool:
    """Whether the user agreed, and the model is now installed. A script is never asked."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    name = library.full_name(name)
    entry, variant = find_variant(library, name)
    size = f" ({format_size(variant.download_size)})" if variant.download_size else ""
    question = f"Download {entry.display_name}{size} from huggingface.co, {purpose}?"
    if agreed := click.confirm(printable(question), default=True, err=True):
        pull_with_progress(library, name, task=task)
    return agreed
