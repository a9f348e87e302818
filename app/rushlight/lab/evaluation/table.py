"""A model's variants side by side, and which of them to ship. Every front shows these cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rushlight.lab.evaluation.intervals import SIGNIFICANT, Paired, wilson
from rushlight.models.progress import format_size

MAX_KL = 0.1
# Two runs of one file differ by about this much.
_SPEED_NOISE = 0.1
_NOTHING = "–"


@dataclass(frozen=True)
class VariantRow:
    name: str
    size: int
    memory: int | None = None
    prefill: float | None = None
    decode: float | None = None
    perplexity: float | None = None
    kl: float | None = None
    top_agreement: float | None = None
    correct: int | None = None
    asked: int | None = None
    is_reference: bool = False
    bits_per_byte: float | None = None
    paired: Paired | None = None
    """Against the first row."""

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.asked if self.asked and self.correct is not None else None

    @property
    def divergence(self) -> float | None:
        return 0.0 if self.is_reference else self.kl


@dataclass(frozen=True)
class Advice:
    name: str
    """Empty if the figures do not allow any."""
    reason: str


@dataclass(frozen=True)
class TableColumn:
    title: str
    unit: str
    cells: list[str]


def columns(rows: Sequence[VariantRow]) -> list[TableColumn]:
    """Those that any row has a figure for."""

    def figure(name: str, write: Callable[[float], str]) -> list[str]:
        values = (getattr(row, name) for row in rows)
        return [_NOTHING if value is None else write(value) for value in values]

    def against_reference(cells: list[str], own: str) -> list[str]:
        compared = any(row.kl is not None for row in rows)
        pairs = zip(rows, cells, strict=True)
        return [own if compared and row.is_reference else cell for row, cell in pairs]

    # Where every row shares the reference's tokens, perplexity says the same.
    unlike = len(rows) == 1 or any(row.divergence is None for row in rows)
    every = [
        TableColumn("Variant", "", [row.name for row in rows]),
        TableColumn("Size", "", figure("size", lambda size: format_size(int(size)))),
        TableColumn("Memory", "", figure("memory", lambda size: format_size(int(size)))),
        TableColumn("Prefill", "tokens/s", figure("prefill", "{:,.0f}".format)),
        TableColumn("Decode", "tokens/s", figure("decode", "{:,.1f}".format)),
        TableColumn("Perplexity", "", figure("perplexity", _perplexity)),
        TableColumn("Bits", "a byte", figure("bits_per_byte", "{:.3f}".format) if unlike else []),
        TableColumn("KL", "nats", against_reference(figure("kl", "{:.4f}".format), "reference")),
        TableColumn("Top token", "the same", figure("top_agreement", "{:.1%}".format)),
        TableColumn("Accuracy", "95% interval", [_accuracy(row) for row in rows]),
    ]
    return [column for column in every if set(column.cells) - {_NOTHING}]


def recommend(rows: Sequence[VariantRow], max_kl: float = MAX_KL) -> Advice:
    """Of the variants that are as good as the reference, the fastest, or at a tie the smallest."""
    if not any(row.kl is not None for row in rows):
        return Advice("", "No variant has a KL against a reference, so there is no advice.")
    faults = {row.name: _fault(row, rows[0].name, max_kl) for row in rows}
    left_out = [f"{name} is out: {fault}." for name, fault in faults.items() if fault]
    if not (good := [row for row in rows if not faults[row.name]]):
        return Advice("", " ".join(["No variant is good enough.", *left_out]))
    fastest = max(row.decode or 0 for row in good)
    quick = [row for row in good if (row.decode or 0) >= fastest * (1 - _SPEED_NOISE)]
    best = min(quick, key=lambda row: (row.size, row.divergence))
    if len(good) == 1 and best.is_reference:
        why = "It is the reference, and no other variant is near enough to it."
    elif len(good) == 1:
        why = f"Its KL is {best.kl:.4f}, within the limit of {max_kl:g}."
    else:
        merit = "the fastest" if len(quick) == 1 else "the smallest of the fastest"
        merit = merit if fastest else "the smallest"
        why = f"It is {merit} of the {len(good)} variants within a KL of {max_kl:g}."
    return Advice(best.name, " ".join([why, *left_out]))


def describe_paired(first: str, second: str, paired: Paired) -> str:
    low, high = (100 * end for end in paired.interval)
    if paired.p_value < SIGNIFICANT:
        finding = f"{second if paired.difference > 0 else first} is more accurate"
    else:
        finding = "this set cannot tell them apart"
    return (
        f"{second} against {first}: {100 * paired.difference:+.1f} points "
        f"(95% interval {low:+.1f} to {high:+.1f}). It wins {paired.only_second:,} and loses "
        f"{paired.only_first:,} of {paired.asked:,}; p = {paired.p_value:.2g}, so {finding}."
    )


def _fault(row: VariantRow, first: str, max_kl: float) -> str:
    if row.divergence is None:
        return "it has no KL against the reference"
    if row.divergence > max_kl:
        return f"its KL of {row.kl:.4f} is over the limit of {max_kl:g}"
    if row.paired and row.paired.second_is_worse:
        return f"it is less accurate than {first} (p = {row.paired.p_value:.2g})"
    return ""


def _perplexity(value: float) -> str:
    return f"{value:,.2f}" if value < 1e5 else f"{value:.1e}"


def _accuracy(row: VariantRow) -> str:
    if not row.asked or row.correct is None:
        return _NOTHING
    low, high = wilson(row.correct, row.asked)
    return f"{row.accuracy:.0%} ({100 * low:.0f}–{100 * high:.0f})"
