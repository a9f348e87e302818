"""The table and the plot as HTML, which has no script and loads nothing."""

from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from rushlight.lab.evaluation.plot import label_heights, plot_of
from rushlight.lab.evaluation.table import MAX_KL, VariantRow, columns, recommend
from rushlight.paths import bundled

_LABEL_GAP = 0.08


def variants_html(rows: Sequence[VariantRow], max_kl: float = MAX_KL) -> Markup:
    """A part of a page, which takes its colours from the sweep's style sheet."""
    plot = plot_of(rows, max_kl)
    return render(
        "eval/variants.html",
        rows=rows,
        columns=columns(rows),
        advice=recommend(rows, max_kl) if len(rows) > 1 or rows[0].kl is not None else None,
        plot=plot,
        heights=label_heights(plot, _LABEL_GAP) if plot else [],
    )


def render(template: str, **values: object) -> Markup:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled("resources")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return Markup(environment.get_template(template).render(values))
