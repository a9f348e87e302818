"""A sweep from start to end: each model fetched, checked and recorded, cell by cell."""

import hashlib
import itertools
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

import psutil

from rushlight import __version__
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.sweep.checks import ACROSS_MODELS, Check, MemoryCheck
from rushlight.lab.sweep.child import Job, start_child
from rushlight.lab.sweep.comparing import compare_across, compare_runs
from rushlight.lab.sweep.exports import Export
from rushlight.lab.sweep.folder import claimed, save_results, write_reports
from rushlight.lab.sweep.references import Standard, catalogue_standards
from rushlight.lab.sweep.regressions import Measure
from rushlight.lab.sweep.results import (
    LOAD,
    RESULTS_FILE,
    Cell,
    Heading,
    ModelResult,
    Run,
    read_run,
)
from rushlight.lab.sweep.selection import share_of
from rushlight.lab.sweep.subject import Listing
from rushlight.lab.sweep.suite import Suite
from rushlight.lab.sweep.template_checks import COMPANIONS
from rushlight.lab.weights import weights_differ
from rushlight.models.library import InstalledModel, ModelLibrary

TIME_LIMIT_S = 900

OnCell = Callable[[str, Heading, Cell], None]
Fetch = Callable[[str], InstalledModel]


@dataclass(frozen=True)
class Plan:
    models: Sequence[str]
    """Full names, from `choose_models`."""
    suite: Suite
    folder: Path
    """Where the results go."""
    resume: bool = False
    delete: bool = False
    """Delete each model that the sweep itself downloaded, once it has been checked."""
    shard: tuple[int, int] | None = None
    time_limit: float = TIME_LIMIT_S
    """Seconds for the load, and for each check."""
    baseline: Run | None = None
    exports: Sequence[Export] = ()
    """Models that are given by their paths, besides `models`."""
    gate: Mapping[Measure, float] | None = None
    """The tolerances, if the run is to be judged by its regressions."""

    @property
    def names(self) -> list[str]:
        return [*self.models, *(export.name for export in self.exports)]

    @property
    def headings(self) -> list[Heading]:
        return [LOAD, *(Heading(c.id, c.title or c.id, c.kind) for c in self.suite.checks)]


def run_sweep(
    library: ModelLibrary,
    plan: Plan,
    on_cell: OnCell = lambda model, check, cell: None,
    cancel: Event | None = None,
    fetch: Fetch | None = None,
) -> Run:
    """Blocks until every cell is there, or raises `Cancelled`. Either way it writes the reports.

    `on_cell` hears of each cell once, resumed ones too. Without `fetch`, nothing is downloaded.
    """
    with claimed(plan.folder):
        sweep = _Sweep(library, plan, on_cell, cancel or Event(), fetch)
        try:
            sweep.check_all()
        finally:
            if plan.baseline:
                sweep.run.baseline = compare_runs(sweep.run, plan.baseline, plan.gate)
            write_reports(sweep.run, plan.folder)
    return sweep.run


class _Sweep:
    def __init__(
        self, library: ModelLibrary, plan: Plan, on_cell: OnCell, cancel: Event, fetch: Fetch | None
    ) -> None:
        self._library, self._plan, self._fetch = library, plan, fetch
        self._on_cell, self._cancel = on_cell, cancel
        self._headings = {heading.id: heading for heading in plan.headings}
        self._listed = {v.name: (entry, v) for entry in library.entries() for v in entry.variants}
        self._exports = {export.name: export for export in plan.exports}
        earlier = self._earlier_run()
        kept = {model.name: model for model in earlier.models} if earlier else {}
        names = sorted(share_of(plan.names, plan.shard) if plan.shard else plan.names)
        self.run = Run(
            rushlight=__version__,
            suite=plan.suite.name,
            suite_digest=plan.suite.digest,
            started=earlier.started if earlier else datetime.now(UTC).isoformat("T", "seconds"),
            shard=plan.shard,
            checks=plan.headings,
            models=[self._starting_point(name, kept.get(name)) for name in names],
        )

    def check_all(self) -> None:
        for model, heading, cell in self.run.cells():
            if cell:
                self._on_cell(model.name, heading, cell)
        for _, group in itertools.groupby(self.run.models, key=lambda model: model.model_id):
            variants = list(group)
            for model in variants:
                self._check_model(model)
                self._delete(model)
            for model, check in itertools.product(variants, self._plan.suite.checks):
                if check.kind in ACROSS_MODELS:
                    self._record(model, check.id, compare_across(check.kind, model, variants))

    def _earlier_run(self) -> Run | None:
        path = self._plan.folder / RESULTS_FILE
        if not self._plan.resume or not path.exists():
            return None
        run = read_run(path)
        if (run.suite_digest, run.rushlight) != (self._plan.suite.digest, __version__):
            raise RushlightError(
                f"{path} cannot be resumed: it was made with other checks or another Rushlight."
            )
        return run

    def _starting_point(self, name: str, earlier: ModelResult | None) -> ModelResult:
        """What an earlier run found stands, unless the model did not load or has changed since."""
        export, catalogue = self._exports.get(name), self._library.catalogue
        installed, restarted = None, False
        with suppress(RushlightError):  # The load cell reports it.
            installed = export.open(catalogue) if export else self._library.installed(name)
        path = str(export.source.program) if export else None
        if earlier and earlier.end_ids is not None and earlier.path == path:
            for heading in self._headings.values():
                if heading.kind in ACROSS_MODELS:
                    earlier.cells.pop(heading.id, None)
            restarted = installed is not None and weights_differ(earlier, installed)
            unchanged = installed and not restarted and _stamp(installed) == earlier.stamp
            done_and_deleted = not (installed or export) and not self._pending(earlier)
            if unchanged or done_and_deleted:
                return earlier
        return ModelResult(
            name=name,
            family=(export.family(catalogue) if export else self._listed[name][0].family).id,
            path=path,
            machine=_machine(),
            restarted=restarted,
            to_delete=bool(earlier and earlier.to_delete),
        )

    def _pending(self, model: ModelResult) -> tuple[Check, ...]:
        checks = (c for c in self._plan.suite.checks if c.kind not in ACROSS_MODELS)
        # A process's peak never falls, so memory is measured before anything else can raise it.
        ordered = sorted(checks, key=lambda check: not isinstance(check, MemoryCheck))
        return tuple(check for check in ordered if check.id not in model.cells)

    def _check_model(self, model: ModelResult) -> None:
        if LOAD.id in model.cells and not self._pending(model):
            return
        try:
            installed = self._installed(model)
        except Cancelled:
            raise
        except RushlightError as error:
            self._give_up(model, Cell("error", str(error)))
            return
        model.stamp = _stamp(installed)
        model.recipe, model.weights = installed.recipe, installed.weights
        model.size = installed.record.facts.size
        while LOAD.id not in model.cells or self._pending(model):
            self._use_one_child(model, installed)

    def _installed(self, model: ModelResult) -> InstalledModel:
        if export := self._exports.get(model.name):
            return export.open(self._library.catalogue)
        if installed := self._library.installed(model.name):
            return installed
        variant = self._listed[model.name][1]
        if not self._fetch:
            raise RushlightError(variant.damage or f"{model.name} is not installed.")
        if self._plan.delete and not variant.on_disk:
            model.to_delete = True
            save_results(self.run, self._plan.folder)
        return self._fetch(model.name)

    def _use_one_child(self, model: ModelResult, installed: InstalledModel) -> None:
        """Until the checks are done, or the child process has crashed or hung."""
        checks, limit = self._pending(model), self._plan.time_limit
        listing = replace(self._listing(installed), standard=_standard(model))
        job = Job(installed, listing, checks, self._plan.suite.attachments, limit)
        with start_child(job) as child:
            loaded = child.next_answer(limit, self._cancel)
            if loaded.cell.status == "error":
                self._give_up(model, loaded.cell)
                return
            model.end_ids, model.traits = loaded.end_ids, loaded.traits
            if LOAD.id not in model.cells:
                self._record(model, LOAD.id, loaded.cell)
            for check in checks:
                cell = child.next_answer(limit, self._cancel).cell
                self._record(model, check.id, cell)
                if cell.status == "error":
                    return

    def _listing(self, installed: InstalledModel) -> Listing:
        _, listed = self._library.catalogue.models.get(installed.model_id, (None, None))
        if not listed or ":" not in installed.name:
            return Listing(reasoning=installed.family.reasoning)
        reasoning = listed.reasoning or installed.family.reasoning
        # Whoever made an export chose its context.
        variant = listed.variant(installed.variant)
        context = installed.record.chosen_context or (variant.context if variant else None)
        return Listing(context, listed.modalities, reasoning)

    def _give_up(self, model: ModelResult, load: Cell) -> None:
        model.end_ids = model.traits = None
        self._record(model, LOAD.id, load)
        for check in self._pending(model):
            self._record(model, check.id, Cell("skip", "The model did not load."))

    def _delete(self, model: ModelResult) -> None:
        if not (model.to_delete and self._plan.delete):
            return
        entries = self._library.entries()
        if any(v.on_disk for entry in entries for v in entry.variants if v.name == model.name):
            self._library.remove(model.name)
        model.to_delete = False
        save_results(self.run, self._plan.folder)

    def _record(self, model: ModelResult, check_id: str, cell: Cell) -> None:
        model.cells[check_id] = cell
        save_results(self.run, self._plan.folder)
        self._on_cell(model.name, self._headings[check_id], cell)


def _standard(model: ModelResult) -> Standard | None:
    """Never from the baseline: cells outlast it, in a resume, a merge and the next baseline."""
    # An import may bear the id of a model that it is not.
    return catalogue_standards().get(model.model_id) if ":" in model.name else None


def _stamp(installed: InstalledModel) -> str:
    folder = installed.files.tokenizer_folder
    companions = [name for name in COMPANIONS if (folder / name).exists()]
    names = [*installed.record.tokenizer_files, *companions]
    paths = [*installed.program_files, *(folder / name for name in names)]
    facts = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs, {memory:.0f} GiB"
