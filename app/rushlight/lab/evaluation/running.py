"""Measures each model in turn, so that only one is in memory at a time."""

import hashlib
import io
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from time import perf_counter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rushlight import __version__
from rushlight.chat.session import Chat
from rushlight.engine import _native
from rushlight.engine.devices.choice import exact_loads
from rushlight.engine.files import ModelFiles
from rushlight.engine.runtime.scoring import scores_in_blocks
from rushlight.errors import Cancelled, RushlightError
from rushlight.lab.bench import measure_decode, measure_prefill
from rushlight.lab.evaluation.answers import Answer, ask
from rushlight.lab.evaluation.dataset import Item
from rushlight.lab.evaluation.journal import Journal, open_journal
from rushlight.lab.evaluation.plan import EvalPlan
from rushlight.lab.evaluation.reference import Reference
from rushlight.lab.evaluation.results import Evaluation, Measured
from rushlight.lab.evaluation.scores import TextScore, bits_per_byte, score_windows
from rushlight.lab.evaluation.sketch import Sketch
from rushlight.lab.replay import OnProgress, no_progress
from rushlight.models.library import InstalledModel
from rushlight.models.store.disk import disk_errors
from rushlight.service.pool import load_chat

_PROMPT = 512
# A slow model's single round is long enough to be steady.
_ROUNDS, _ENOUGH_S = 3, 5.0


def evaluate(
    plan: EvalPlan,
    home: Path,
    cancel: Event,
    on_progress: OnProgress = no_progress,
    load: Callable[[ModelFiles], Chat] = load_chat,
) -> Evaluation:
    """What a stopped run had finished is kept in `home`, and the next one goes on from it."""
    on_progress("Reading the text and the set", 0, 1)
    windows = [plan.checked_windows(model) for model in plan.models]
    reference, measured = plan.reference, list[Measured]()
    with exact_loads(), open_journal(home) as journal:
        for model, own in zip(plan.models, windows, strict=True):
            if cancel.is_set():
                raise Cancelled
            on_progress(f"Loading {model.name}", 0, 1)
            keep = not (measured or reference) and (plan.keep_reference or len(plan.models) > 1)
            shared = reference if reference and reference.windows == own else None
            try:
                with closing(load(model.files)) as chat:
                    trial = _Trial(plan, model, chat, journal, cancel, on_progress)
                    measured.append(trial.measure(own, shared, keep))
            except Cancelled:
                raise
            except RushlightError as error:
                raise RushlightError(f"{model.name} failed. {error}") from error
            if (score := measured[-1].score) and score.reference:
                about = {"model": model.name, "text": plan.text, "window": plan.window_length}
                reference = msgspec.structs.replace(score.reference, **about)
    return Evaluation(plan, measured, reference, journal.resumed)


class _Trial:
    """One loaded model."""

    def __init__(
        self,
        plan: EvalPlan,
        model: InstalledModel,
        chat: Chat,
        journal: Journal,
        cancel: Event,
        on_progress: OnProgress,
    ) -> None:
        self._plan, self._model, self._chat = plan, model, chat
        self._journal, self._cancel, self._on_progress = journal, cancel, on_progress
        source = hashlib.sha256(chat.model.tokenizer.source.encode()).hexdigest()
        # A file that was left in place may be exported anew between two runs.
        programs = [(path, *_size_and_time(path)) for path in model.program_files]
        files = programs, source, chat.model.config, sorted(chat.model.end_ids)
        self._identity = __version__, _native.BUILD, chat.runner.device, *files

    def measure(
        self, windows: list[list[int]], reference: Reference | None, keep: bool
    ) -> Measured:
        chat, model = self._chat, self._model
        score = TextScore.join(list(self._scores(windows, reference, keep))) if windows else None
        chat.runner.reset()
        answers = list(self._answers())
        memory, prefill, decode = self._costs() if self._plan.timed else (None, None, None)
        bits = bits_per_byte(score, chat.model.tokenizer, windows) if score else None
        size, in_blocks = model.record.facts.size, scores_in_blocks(chat.runner.program)
        return Measured(model.name, size, memory, prefill, decode, score, bits, answers, in_blocks)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._cancel.is_set():
            raise Cancelled
        self._on_progress(f"{self._model.name}: {stage}", done, total)

    def _scores(
        self, windows: list[list[int]], reference: Reference | None, keep: bool
    ) -> Iterator[TextScore]:
        runner, total, done = self._chat.runner, sum(len(ids) - 1 for ids in windows), 0

        def advance(tokens: int) -> None:
            nonlocal done
            done += tokens
            self._report("scoring tokens", done, total)
            runner.wait_for_model()

        def score(ids: list[int], part: Reference | None) -> bytes:
            return _packed(score_windows(runner.program, [ids], part, keep=keep, on_tokens=advance))

        for number, ids in enumerate(windows):
            first = done
            advance(0)
            part = reference.part(number, first) if reference else None
            held_to = part and hashlib.sha256(part.sketch.log_probabilities.tobytes()).hexdigest()
            depends_on = self._identity, ids, held_to, keep
            yield _unpacked(self._journal.piece(depends_on, partial(score, ids, part)), ids)
            done = first + len(ids) - 1

    def _answers(self) -> Iterator[Answer]:
        plan = self._plan

        def answer(item: Item) -> bytes:
            try:
                return msgspec.json.encode(ask(self._chat, item, self._cancel, plan.max_tokens))
            except Cancelled:
                raise
            except RushlightError as error:
                raise RushlightError(f"At line {item.line} of {plan.set_name}: {error}") from error

        for number, item in enumerate(plan.items):
            self._report("answering items", number, len(plan.items))
            # Not the line, so that mending one item of a set costs no other its answer.
            asked = item.system, item.prompt, item.match, item.answers, item.choices, item.rule
            depends_on = self._identity, asked, plan.max_tokens
            piece = self._journal.piece(depends_on, partial(answer, item))
            yield msgspec.json.decode(piece, type=Answer)

    def _costs(self) -> tuple[int, float | None, float | None]:
        """Never from an earlier run: speeds compare only if the machine was in the same state."""
        chat, began, memory = self._chat, perf_counter(), 0
        prefills, decodes = [], []
        for number in range(_ROUNDS):
            self._report("timing rounds", number, _ROUNDS)
            prefills.append(measure_prefill(chat, min(_PROMPT, chat.context_length)))
            memory = chat.model.weights_memory + chat.runner.memory
            self._report("timing rounds", number, _ROUNDS)
            decodes.append(measure_decode(chat, 0))
            if perf_counter() - began > _ENOUGH_S:
                break
        return memory, _median(prefills), _median(decodes)


def _size_and_time(path: Path) -> tuple[int, int]:
    with disk_errors(path):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


def _median(speeds: list[float | None]) -> float | None:
    return statistics.median(known) if (known := list(filter(None, speeds))) else None


def _packed(score: TextScore) -> bytes:
    sketch = score.reference.sketch if score.reference else None
    arrays: list[NDArray[Any] | None] = [score.log_probabilities, score.divergences, score.same_top]
    arrays += [sketch.ids, sketch.log_probabilities] if sketch else [None, None]
    np.savez(file := io.BytesIO(), *(np.empty(0) if array is None else array for array in arrays))
    return file.getvalue()


def _unpacked(piece: bytes, window: list[int]) -> TextScore:
    with np.load(io.BytesIO(piece)) as saved:
        chosen, divergences, same_top, ids, kept = saved.values()
    own = Reference([window], Sketch(ids, kept)) if ids.size else None
    if not divergences.size:
        return TextScore(chosen, reference=own)
    return TextScore(chosen, divergences, same_top, own)
