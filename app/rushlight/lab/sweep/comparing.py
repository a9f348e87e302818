"""What only several results show: variants that disagree, and changes from a baseline."""

from collections.abc import Mapping, Sequence

from rushlight.lab.sweep.quality_checks import compare_siblings
from rushlight.lab.sweep.regressions import TOLERANCES, Measure, counterpart, find_regressions
from rushlight.lab.sweep.results import Baseline, Cell, Change, ModelResult, Run, verdict
from rushlight.lab.weights import weights_differ


def compare_across(kind: str, model: ModelResult, models: Sequence[ModelResult]) -> Cell:
    return (compare_variants if kind == "variants" else compare_siblings)(model, models)


def compare_variants(model: ModelResult, models: Sequence[ModelResult]) -> Cell:
    if model.end_ids is None:
        return Cell("skip", "The model did not load.")
    others = {
        other.name: sorted(set(other.end_ids))
        for other in models
        if other is not model and other.model_id == model.model_id and other.end_ids is not None
    }
    if not others:
        return Cell("skip", "No other variant of it was loaded in this sweep.")
    own = sorted(set(model.end_ids))
    return verdict(
        [f"It ends at {own}, and {name} at {ids}." for name, ids in others.items() if ids != own],
        f"It ends at {own}, like {', '.join(others)}.",
    )


def compare_runs(run: Run, baseline: Run, gate: Mapping[Measure, float] | None = None) -> Baseline:
    """`gate` holds the tolerances, if the exit status is to go by the regressions."""
    renamed = {old.name: m.name for m in run.models if (old := counterpart(m, run, baseline))}
    models = {renamed.get(model.name, model.name): model for model in baseline.models}
    earlier = {(name, id): cell for name, m in models.items() for id, cell in m.cells.items()}
    tolerances = gate or TOLERANCES
    changes = [
        Change(model.name, check.id, before)
        for model, check, cell in run.cells()
        if cell and (before := earlier.get((model.name, check.id))) and _differ(before, cell)
    ]
    loaded = {name: model for name, model in models.items() if model.end_ids is not None}
    return Baseline(
        started=baseline.started,
        same_suite=baseline.suite_digest == run.suite_digest,
        changes=changes,
        figures={name: model.figures for name, model in models.items()},
        regressions=list(find_regressions(run, baseline, tolerances)),
        tolerances={str(measure): percent for measure, percent in tolerances.items()},
        gates=gate is not None,
        other_weights=[
            model.name
            for model in run.models
            if model.name in loaded and weights_differ(loaded[model.name], model)
        ],
    )


def _differ(before: Cell, after: Cell) -> bool:
    old, new = ([exchange.reply for exchange in cell.exchanges] for cell in (before, after))
    return before.outcome != after.outcome or old != new
