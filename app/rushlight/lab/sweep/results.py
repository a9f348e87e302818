"""What a sweep found, exactly as `sweep.json` holds it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from rushlight.lab.sweep.traits import Traits
from rushlight.models.store.documents import read_document

Status = Literal["pass", "fail", "error", "skip"]
Figure = Literal[
    "load_s", "prefill_512", "decode_0", "peak_rss_mb", "perplexity", "kl", "top_agreement"
]

RESULTS_FILE = "sweep.json"
RED: tuple[Status, ...] = ("fail", "error")


class SweepExchange(msgspec.Struct, frozen=True):
    """A prompt and its reply as the model read and wrote them, control tokens included."""

    prompt: str
    reply: str
    finish_reason: str
    label: str = ""


class Cell(msgspec.Struct):
    status: Status
    """`error` is a check with no verdict: a crash, a hang, or a model that did not load."""
    message: str
    exchanges: tuple[SweepExchange, ...] = ()
    figures: dict[Figure, float] = {}
    seconds: float = 0.0
    right: bool | None = None
    """Whether the answer was right, in a check that counts towards the model's score."""

    def __post_init__(self) -> None:
        # A message may quote a path that is not valid Unicode.
        self.message = self.message.encode(errors="replace").decode()

    @property
    def outcome(self) -> str:
        """The status, or `miss` for a wrong answer that is not required of the model."""
        return "miss" if self.status == "skip" and self.right is False else self.status


class Heading(msgspec.Struct, frozen=True):
    id: str
    title: str
    kind: str


LOAD = Heading("load", "The model loads", "load")
"""The first check of every sweep, whatever its suite."""


class ModelResult(msgspec.Struct, kw_only=True):
    name: str
    family: str
    machine: str
    path: str | None = None
    """Of a model that was given by its path."""
    size: int | None = None
    traits: Traits | None = None
    recipe: str | None = None
    weights: str | None = None
    """The SHA-256 of the `.pte`, if that is known."""
    restarted: bool = False
    """A resumed sweep found other weights installed, and dropped this model's earlier cells."""
    end_ids: tuple[int, ...] | None = None
    """The file's own; None until it has loaded."""
    stamp: str = ""
    """Changes with the model's files, so that a resumed sweep keeps no stale cell."""
    to_delete: bool = False
    """This sweep downloaded the model, and has yet to delete it."""
    cells: dict[str, Cell] = {}

    @property
    def model_id(self) -> str:
        return self.name.partition(":")[0]

    @property
    def figures(self) -> dict[Figure, float]:
        return {name: value for cell in self.cells.values() for name, value in cell.figures.items()}

    @property
    def score(self) -> tuple[int, int]:
        """How many of the scored checks it answered rightly, and how many there were."""
        marks = [cell.right for cell in self.cells.values() if cell.right is not None]
        return sum(marks), len(marks)


class Change(msgspec.Struct, frozen=True):
    """A cell whose status differs from the baseline's or, if they are equal, whose reply does."""

    model: str
    check: str
    before: Cell


class Regression(msgspec.Struct, frozen=True):
    model: str
    subject: str
    """A check's id, or `quality`, `speed` or `memory`."""
    message: str


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    started: str
    same_suite: bool
    changes: list[Change]
    figures: dict[str, dict[Figure, float]]
    """Of every model in the baseline, whether or not this run has it."""
    other_weights: list[str] = []
    """The models whose weights are not those that the baseline ran."""
    regressions: list[Regression] = []
    tolerances: dict[str, float] = {}
    gates: bool = False
    """The exit status goes by `regressions`."""


class Run(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    rushlight: str
    suite: str
    suite_digest: str
    started: str
    shard: tuple[int, int] | None = None
    checks: list[Heading]
    models: list[ModelResult]
    baseline: Baseline | None = None

    def cells(self) -> Iterator[tuple[ModelResult, Heading, Cell | None]]:
        """The whole matrix, with None for what has not run."""
        for model in self.models:
            for check in self.checks:
                yield model, check, model.cells.get(check.id)

    @property
    def finished(self) -> bool:
        return all(cell for _, _, cell in self.cells())

    @property
    def passed(self) -> bool:
        return all(cell and cell.status not in RED for _, _, cell in self.cells())

    @property
    def summary(self) -> str:
        counts = Counter(cell and cell.outcome for _, _, cell in self.cells())
        parts = {
            "passed": counts["pass"],
            "failed": counts["fail"] + counts["error"],
            "missed": counts["miss"],
            "skipped": counts["skip"],
            "not run": counts[None],
        }
        if self.baseline and self.baseline.gates:
            count = len(self.baseline.regressions)
            parts["regression" if count == 1 else "regressions"] = count
        return ", ".join(f"{n} {word}" for word, n in parts.items() if n) or "No models"

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the weights, and about what they were held to."""
        changed = self.baseline.other_weights if self.baseline else []
        restarted = [model.name for model in self.models if model.restarted]
        compared = {check.id for check in self.checks if check.kind == "reference"}
        gates = self.baseline if self.baseline and self.baseline.gates else None
        earlier = gates.figures if gates else {}
        unreferenced = [
            model.name
            for model, check, cell in self.cells()
            if check.id in compared and model.traits and cell and cell.status == "skip"
            if "perplexity" not in earlier.get(model.name, {}).keys() & model.figures.keys()
        ]
        new = [model.name for model in self.models if gates and model.name not in gates.figures]
        notes = {
            "No reference in the catalogue or a gating baseline, so faults may pass": unreferenced,
            "Not in the baseline, so only their failures count as regressions": new,
            "The baseline ran on other weights, which may explain any change": changed,
            "Checked from the start, since the weights changed before the resume": restarted,
        }
        return [f"{note}: {', '.join(names)}." for note, names in notes.items() if names]


def verdict(problems: Sequence[str], otherwise: str) -> Cell:
    return Cell("fail", " ".join(problems)) if problems else Cell("pass", otherwise)


def read_run(path: Path) -> Run:
    """`path` is a `sweep.json`, or the folder that holds it."""
    return read_document(path / RESULTS_FILE if path.is_dir() else path, Run)
