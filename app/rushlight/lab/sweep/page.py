"""A run as one HTML page, which has no script and loads nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import jinja2

from rushlight.lab.evaluation.page import variants_html
from rushlight.lab.evaluation.table import VariantRow
from rushlight.lab.sweep.results import RED, Cell, Figure, Heading, ModelResult, Run
from rushlight.lab.sweep.visible import visible
from rushlight.paths import bundled

_CHARTS: dict[Figure, tuple[str, str, int]] = {
    "prefill_512": ("Prefill", "tokens/s over 512 tokens", 0),
    "decode_0": ("Decode", "tokens/s", 1),
    "load_s": ("Load time", "seconds", 2),
    "peak_rss_mb": ("Peak memory", "MB", 0),
}
_BRIEF: tuple[tuple[Figure, str], ...] = (
    ("perplexity", "PPL {:,.1f}"),
    ("kl", " · KL {:.2g}"),
    ("load_s", "{:.1f} s"),
    ("prefill_512", "{:,.0f} · "),
    ("decode_0", "{:,.0f} tok/s"),
    ("peak_rss_mb", "{:,.0f} MB"),
)
_TRENDS = ("Now fails", "Now passes", "Now misses", "Now skipped", "Still fails", "New reply")


@dataclass(frozen=True)
class Bar:
    model: str
    value: str
    share: float
    baseline_share: float | None
    change: str


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    bars: list[Bar]


@dataclass(frozen=True)
class Square:
    """One place of the matrix."""

    anchor: str
    model: ModelResult
    check: Heading
    cell: Cell | None
    before: Cell | None
    """The baseline's cell, if that differs."""

    @property
    def measured(self) -> str:
        figures = self.cell.figures if self.cell else {}
        return "".join(layout.format(figures[name]) for name, layout in _BRIEF if name in figures)

    @property
    def trend(self) -> str:
        if not self.cell or not self.before:
            return ""
        was, now = self.before.outcome, self.cell.outcome
        if was == now:
            return "New reply"
        if now in RED:
            return "Still fails" if was in RED else "Now fails"
        return {"pass": "Now passes", "miss": "Now misses"}.get(now, "Now skipped")


def report_page(run: Run) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled("resources") / "sweep"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    changes = {(c.model, c.check): c.before for c in run.baseline.changes} if run.baseline else {}
    squares = [
        Square(f"cell-{number}", model, check, cell, changes.get((model.name, check.id)))
        for number, (model, check, cell) in enumerate(run.cells(), 1)
    ]
    changed = [square for square in squares if square.trend]
    return environment.get_template("report.html").render(
        run=run,
        squares=squares,
        rows=[(check, squares[n :: len(run.checks)]) for n, check in enumerate(run.checks)],
        failures=[square for square in squares if square.cell and square.cell.status in RED],
        changed=sorted(changed, key=lambda square: _TRENDS.index(square.trend)),
        variants={name: variants_html(rows) for name, rows in _variants(run).items()},
        charts=list(_charts(run)),
        machines=list(dict.fromkeys(model.machine for model in run.models)),
    )


def _as_text(value: object) -> object:
    # A macro's output is a subclass of str, which must stay one or be escaped twice.
    return visible(value) if type(value) is str else value


def _variants(run: Run) -> dict[str, list[VariantRow]]:
    """Of each model that has several without a failure. One with a failure is not for shipping."""
    rows: dict[str, list[VariantRow]] = {}
    for model in run.models:
        figures, (right, asked) = model.figures, model.score
        is_sound = all(cell.status not in RED for cell in model.cells.values())
        if is_sound and model.size and "perplexity" in figures:
            row = VariantRow(
                name=model.name,
                size=model.size,
                memory=round(figures.get("peak_rss_mb", 0) * 1e6) or None,
                prefill=figures.get("prefill_512"),
                decode=figures.get("decode_0"),
                perplexity=figures["perplexity"],
                kl=figures.get("kl"),
                top_agreement=figures.get("top_agreement"),
                correct=right if asked else None,
                asked=asked or None,
            )
            rows.setdefault(model.model_id, []).append(row)
    return {name: each for name, each in rows.items() if len(each) > 1}


def _charts(run: Run) -> Iterator[Chart]:
    earlier = run.baseline.figures if run.baseline else {}
    for figure, (title, unit, decimals) in _CHARTS.items():
        pairs = {
            model.name: (model.figures[figure], earlier.get(model.name, {}).get(figure))
            for model in run.models
            if figure in model.figures
        }
        most = max((value or 0 for pair in pairs.values() for value in pair), default=0)
        if most <= 0:
            continue
        bars = [
            Bar(
                model=name,
                value=f"{now:,.{decimals}f}",
                share=now / most,
                baseline_share=before / most if before else None,
                change=f"{now / before - 1:+z.0%}".replace("-", "−") if before else "",
            )
            for name, (now, before) in pairs.items()
        ]
        yield Chart(title, unit, bars)
