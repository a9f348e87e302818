"""The one prefill loop and the one decode loop, over a cache that is reused by token ids."""

from collections.abc import Container, Iterator, Sequence
from threading import Event
from typing import Literal, Protocol

from rushlight.engine.method import Snapshot
from rushlight.engine.program import Logits, Program
from rushlight.errors import RushlightError

Ending = Literal["stop", "length", "cancelled"]

# Large enough for full speed. A stop waits for the chunk under way.
_CHUNK = 256
# The next prompt usually parts from this one within its closing assistant header, so a snapshot
# is taken this many tokens before the end.
_HEADER_TOKENS = 12
_MOST_SNAPSHOTS = 64


class Sampler(Protocol):
    def sample(self, logits: Logits) -> int: ...


class Runner:
    """`tokens` is exactly what the cache holds, with negative ids for the rows of media.

    No method here clears a cancel flag.
    """

    def __init__(self, program: Program, chunk: int = _CHUNK) -> None:
        self.program = program
        self.tokens: list[int] = []
        self.chunk = min(chunk, program.contract.chunk)
        self._snapshots: dict[int, Snapshot] = {}
        self._logits: Logits | None = None

    @property
    def logits(self) -> Logits:
        """What follows `tokens`. Sampling and rewinding use them up."""
        if self._logits is None:
            raise RushlightError("There are no logits until a prompt has been read.")
        return self._logits

    def reuse(self, prompt: Sequence[int]) -> int:
        """Keeps what the cache shares with `prompt`, and returns how many tokens that is.

        The prompt's last token is always left to be read, since its logits are needed.
        """
        pairs = enumerate(zip(self.tokens, prompt, strict=False))
        shared = next((index for index, (old, new) in pairs if old != new), len(self.tokens))
        self.rewind(min(shared, len(prompt) - 1))
        return len(self.tokens)

    def rewind(self, position: int) -> None:
        """Goes back to `position`, or further where only that is exact."""
        self._logits = None
        if position >= len(self.tokens):
            return
        self._snapshots = {at: saved for at, saved in self._snapshots.items() if at <= position}
        if self.program.rewind == "ring":
            position = position if position >= self.program.earliest_rewind else 0
        elif self.program.rewind != "position":
            position = max(self._snapshots, default=0)
        if position <= 0:
            self.reset()
            return
        if self.program.rewind == "snapshot":
            self.program.restore(self._snapshots[position])
        del self.tokens[position:]

    def reset(self) -> None:
        self.program.reset()
        self.tokens.clear()
        self._snapshots.clear()
        self._logits = None

    def prefill(self, tokens: Sequence[int], cancel: Event) -> Iterator[int]:
        """Appends `tokens` to the cache, yielding how many are done. Ends early if cancelled."""
        snapshots = self.program.rewind == "snapshot"
        pause = len(tokens) - _HEADER_TOKENS if snapshots else 0
        done = 0
        while done < len(tokens) and not cancel.is_set():
            if snapshots:
                self._take_snapshot()
            end = min(done + self.chunk, pause if done < pause else len(tokens))
            self._feed(tokens[done:end])
            done = end
            yield done

    def generate(
        self, sampler: Sampler, end_ids: Container[int], cancel: Event, max_tokens: int | None
    ) -> Iterator[int | Ending]:
        """Yields each token of the reply, and last why it ended. An end token is never yielded."""
        room = self.program.contract.context - len(self.tokens)
        token = None
        for _ in range(room if max_tokens is None else min(room, max_tokens)):
            if token is not None and not cancel.is_set():
                self._feed([token])
            if cancel.is_set():
                yield "cancelled"
                return
            token = self._sample(sampler)
            if token in end_ids:
                yield "stop"
                return
            yield token
        yield "length"

    def _sample(self, sampler: Sampler) -> int:
        logits, self._logits = self.logits, None
        try:
            return sampler.sample(logits)
        except RuntimeError as error:
            raise RushlightError(f"Cannot choose a token: {error}.") from error

    def _feed(self, tokens: Sequence[int]) -> None:
        try:
            self._logits = self.program.forward(tokens, len(self.tokens))
            self.tokens.extend(tokens)
        except BaseException:
            # The call may have changed some layers' state and not others'.
            self.reset()
            raise

    def _take_snapshot(self) -> None:
        self._snapshots[len(self.tokens)] = self.program.save()
        if len(self._snapshots) > _MOST_SNAPSHOTS:
            del self._snapshots[min(self._snapshots)]
