"""Joins the shards of a sweep into one run."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from rushlight.errors import RushlightError
from rushlight.lab.sweep.checks import ACROSS_MODELS
from rushlight.lab.sweep.comparing import compare_across
from rushlight.lab.sweep.results import Run, read_run


def merge_runs(paths: Sequence[Path]) -> Run:
    """Refuses what would make a part of a sweep pass for the whole."""
    runs = [read_run(path) for path in paths]
    sources: dict[str, Path] = {}
    for path, run in zip(paths, runs, strict=True):
        if (run.suite_digest, run.checks) != (runs[0].suite_digest, runs[0].checks):
            raise RushlightError(f"{path} and {paths[0]} were run with different checks.")
        for model in run.models:
            if model.name in sources:
                raise RushlightError(f"{model.name} is in both {sources[model.name]} and {path}.")
            sources[model.name] = path
    shards = {run.shard for run in runs if run.shard}
    for count in {count for _, count in shards}:
        for number in range(1, count + 1):
            if (number, count) not in shards:
                raise RushlightError(f"Shard {number}/{count} is missing.")
    models = sorted((model for run in runs for model in run.models), key=lambda model: model.name)
    started = min(run.started for run in runs)
    merged = replace(runs[0], models=models, started=started, shard=None, baseline=None)
    for model, check, cell in merged.cells():
        if cell and check.kind in ACROSS_MODELS:
            model.cells[check.id] = compare_across(check.kind, model, models)
    return merged
