"""Calls that read guesses beyond a sequence's tokens, and what those leave behind."""

from collections import deque
from collections.abc import Sequence

from rushlight.engine.method import Snapshot
from rushlight.engine.runtime.program import Logits, Program


class ReadAhead:
    """Keys and values past the position are never read, so a wrong guess may stay there.

    Carried state has to be put back. The tokens that it thereby loses are read again at the start
    of the next call, which costs far less than a call of their own.
    """

    def __init__(self, program: Program, chunk: int) -> None:
        self._program, self._chunk = program, chunk
        self._guesses = deque[tuple[int, Logits]]()
        """Those of the last call that have not been taken, each with the logits after it."""
        self.resume: tuple[int, Snapshot] | None = None
        """While the carried state holds such guesses: a position before them, and its state."""

    def to_replay(self, position: int) -> int:
        return position - self.resume[0] if self.resume else 0

    def call(self, held: Sequence[int], tokens: Sequence[int], guesses: Sequence[int]) -> Logits:
        """The logits after `tokens`, which follow the `held` ones."""
        program, replayed = self._program, held[len(held) - self.to_replay(len(held)) :]
        self.drop_guesses()
        if self.resume:
            program.restore(self.resume[1])
        if len(replayed) + len(tokens) > self._chunk:
            program.forward(replayed, len(held) - len(replayed))
            replayed = []
        read, position = [*replayed, *tokens, *guesses], len(held) - len(replayed)
        if not guesses:
            self.resume = None
            return program.forward(read, position)
        if program.rewind == "snapshot" and not self.resume:
            self.resume = position, program.save()
        rows = program.forward_rows(read, position, len(guesses) + 1)
        self._guesses.extend(zip(guesses, rows[1:], strict=True))
        logits: Logits = rows[0]
        return logits

    def take(self, token: int) -> Logits | None:
        """The logits after `token`, if it is the next guess."""
        if not self._guesses or self._guesses[0][0] != token:
            return None
        _, logits = self._guesses.popleft()
        if not self._guesses:
            self.resume = None
        return logits

    def drop_guesses(self) -> None:
        self._guesses.clear()

    def clear(self) -> None:
        """For when the program's state has been replaced."""
        self.drop_guesses()
        self.resume = None
