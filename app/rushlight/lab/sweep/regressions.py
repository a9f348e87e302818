"""What has become worse since the baseline, which `--fail-on regressions` goes by."""

from collections.abc import Iterator, Mapping
from typing import Literal

from rushlight.lab.sweep.results import RED, Figure, Heading, ModelResult, Regression, Run
from rushlight.lab.sweep.traits import template_differences, tokenizer_differences

Measure = Literal["quality", "speed", "memory"]

TOLERANCES: Mapping[Measure, float] = {"quality": 5, "speed": 25, "memory": 15}
"""In percent."""

# What tolerates it, its name, and the sign of a change for the worse.
_FIGURES: dict[Figure, tuple[Measure, str, int]] = {
    "perplexity": ("quality", "Perplexity", 1),
    "prefill_512": ("speed", "Prefill in tokens/s", -1),
    "decode_0": ("speed", "Decode in tokens/s", -1),
    "peak_rss_mb": ("memory", "Peak memory in MB", 1),
}


def counterpart(model: ModelResult, run: Run, baseline: Run) -> ModelResult | None:
    """By name. A build's folder may have a new name each time, so a lone path needs none."""
    if model.path and len(run.models) == len(baseline.models) == 1 and not run.shard:
        return baseline.models[0]
    return next((each for each in baseline.models if each.name == model.name), None)


def find_regressions(
    run: Run, baseline: Run, tolerances: Mapping[Measure, float]
) -> Iterator[Regression]:
    for model in run.models:
        earlier = counterpart(model, run, baseline)
        for check in run.checks:
            cell, before = model.cells.get(check.id), earlier and earlier.cells.get(check.id)
            if not cell:
                yield Regression(model.name, check.id, "The check did not run.")
            elif cell.status in RED and not (before and before.status in RED):
                yield Regression(model.name, check.id, f"A new failure. {cell.message}")
            elif earlier and cell.outcome == "skip" and (lost := _lost(model, earlier, check)):
                yield Regression(model.name, check.id, lost)
        if earlier:
            yield from _worse_figures(model, earlier, tolerances)


def _lost(model: ModelResult, earlier: ModelResult, check: Heading) -> str:
    """What a skipped check hides, if anything."""
    own, old, whose = model.traits, earlier.traits, "the baseline's"
    if own and old and check.kind == "reference":
        found = *tokenizer_differences(own, old, whose), *template_differences(own, old, whose)
        return " ".join(found)
    before = earlier.cells.get(check.id)
    if own and check.kind == "reply" and before and before.status == "pass":
        return f"It passed before, and no longer applies. {model.cells[check.id].message}"
    return ""


def _worse_figures(
    model: ModelResult, earlier: ModelResult, tolerances: Mapping[Measure, float]
) -> Iterator[Regression]:
    for figure, (measure, title, sign) in _FIGURES.items():
        now, before = model.figures.get(figure), earlier.figures.get(figure)
        if now is not None and before and sign * (now / before - 1) * 100 > tolerances[measure]:
            yield Regression(
                model.name,
                measure,
                f"{title} went from {before:,.1f} to {now:,.1f} ({now / before - 1:+.0%}). "
                f"The tolerance is {tolerances[measure]:g}%.",
            )
