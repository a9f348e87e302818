"""Guesses from a small model with the same vocabulary."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from statistics import median_low
from threading import Event
from time import perf_counter

import numpy as np

from rushlight.engine.runtime.drafts.odds import Odds
from rushlight.engine.runtime.runner import SequenceRunner

# A guess's grade goes by the probability that the small model gives it.
_SURENESS = (0.2, 0.35, 0.5, 0.7, 0.9, 0.98)
_BELIEFS = (0.25, 0.4, 0.52, 0.65, 0.78, 0.9, 0.97)
_USUAL_BELIEF = 0.7
# Logits this far below the best add nothing that would change a grade.
_NEGLIGIBLE = 9.0
# A long prompt is read in parts between the reply's calls, so a short reply hardly pays for it.
_READ_AT_ONCE = 192


class DraftModel:
    """It reads the reply only when it is asked for a guess, and never pictures or sound."""

    def __init__(
        self, runner: SequenceRunner, vocabulary: int, tokens: Sequence[int], cancel: Event
    ) -> None:
        self._runner, self._vocabulary, self._cancel = runner, vocabulary, cancel
        self._text = [token for token in tokens if token >= 0]
        self._agreed: int | None = None
        """How much of the runner's cache is known to be a prefix of the text."""
        self._odds, self._usual_odds = Odds(_BELIEFS), Odds([_USUAL_BELIEF])
        self._open = deque[tuple[int, int | None]]()
        """The guesses that the reply has not reached, with the grades of the model's own."""
        self._seconds = deque[float](maxlen=5)

    @property
    def usual_chance(self) -> float:
        """Of a guess that has not been made yet."""
        return self._usual_odds.chance(0)

    @property
    def guess_s(self) -> float:
        """Zero until a guess has been timed."""
        return median_low(self._seconds) if self._seconds else 0.0

    def append(self, token: int) -> bool:
        """Whether it had guessed this token."""
        self._text.append(token)
        guessed, grade = self._open.popleft() if self._open else (None, None)
        if guessed != token:
            self._open.clear()
        if grade is not None:
            self._odds.record(grade, guessed == token)
            self._usual_odds.record(0, guessed == token)
        return grade is not None and guessed == token

    def guess(self, after: Sequence[int]) -> tuple[int, float] | None:
        """The token that follows the reply and `after`, with its chance if those are right.

        None while it is still reading the prompt, and past the end of its context.
        """
        runner, wanted = self._runner, [*self._text, *after]
        if len(wanted) > runner.program.contract.context:
            return None
        began, was_reading = perf_counter(), self._agreed is not None
        self._keep_shared(wanted)
        unread = wanted[len(runner.tokens) :]
        read = max(runner.prefill(unread[:_READ_AT_ONCE], self._cancel), default=0)
        self._agreed = min(len(self._text), len(runner.tokens))
        if read < len(unread):
            return None
        logits = runner.logits[: self._vocabulary]
        token = int(logits.argmax())
        near = logits[logits > logits[token] - _NEGLIGIBLE]
        grade = bisect_right(_SURENESS, 1 / max(float(np.exp(near - logits[token]).sum()), 1.0))
        if [guessed for guessed, _ in self._open] != list(after):
            self._open = deque((given, None) for given in after)
        self._open.append((token, grade))
        if was_reading and len(unread) <= 2:
            self._seconds.append(perf_counter() - began)
        return token, self._odds.chance(grade)

    def _keep_shared(self, wanted: Sequence[int]) -> None:
        runner = self._runner
        if self._agreed is None:
            runner.reuse(wanted)
            return
        shared, most = (
            min(self._agreed, len(runner.tokens)),
            min(len(runner.tokens), len(wanted) - 1),
        )
        while shared < most and runner.tokens[shared] == wanted[shared]:
            shared += 1
        runner.rewind(min(shared, most))
