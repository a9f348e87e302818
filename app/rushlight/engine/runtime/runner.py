"""The one prefill loop and the one decode loop, over a cache that is reused by token ids."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import takewhile
from threading import Event, Lock, RLock
from time import perf_counter
from typing import Literal, Protocol
from weakref import WeakSet

from rushlight.engine.method import CallStopped
from rushlight.engine.runtime.program import Logits, Program
from rushlight.engine.runtime.read_ahead import ReadAhead
from rushlight.engine.runtime.saved_caches import SavedCache, SavedCaches
from rushlight.engine.runtime.snapshots import Snapshots
from rushlight.errors import RushlightError

Ending = Literal["stop", "length", "cancelled"]

# Chunks are sized to take this long, since more urgent work waits for the one under way. So does a
# stop, where state that no position rewinds would be left half written.
_CHUNK_S, _UNSTOPPABLE_CHUNK_S = 0.5, 0.1
# Chunks are multiples of the unit, which fills the kernels' tiles. Larger ones gain nothing.
_CHUNK_UNIT, _SMALLEST_CHUNK, _FIRST_CHUNK, _LARGEST_CHUNK = 16, 12, 32, 240
# Where the logits depend on the chunks, each one ends at a multiple of this.
_FIXED_CHUNK = 48
# Fewer tokens than this are prefilled about as fast as they are saved and restored.
_WORTH_SAVING = 384
# Copying from another runner must save the prefill of this many tokens, and of one more for each
# `_COPIED_PER_PREFILLED` that it copies.
_WORTH_COPYING, _COPIED_PER_PREFILLED = 8, 100
# The next prompt usually diverges from this one inside the closing assistant header, so a snapshot
# is taken this many tokens before the end.
_HEADER_TOKENS = 12


class DecodeSampler(Protocol):
    def sample(self, logits: Logits) -> int: ...


class Drafter(Protocol):
    """Guesses tokens for the decode loop, and hears how that goes."""

    def sampled(self, token: int) -> None: ...

    def propose(self, most: int, replayed: int | None) -> Sequence[int]:
        """Up to `most` tokens that may follow the last one sampled.

        The call also reads `replayed` earlier tokens again. None says that no call ever has to.
        """

    def called(self, rows: int, drafted: int, seconds: float) -> None: ...


class RunnerGroup:
    """The live runners of one model. Any thread may use it."""

    def __init__(self) -> None:
        self._runners, self._lock = WeakSet[SequenceRunner](), Lock()

    def add(self, runner: "SequenceRunner") -> None:
        with self._lock:
            self._runners.add(runner)
        runner.group = self

    def __iter__(self) -> Iterator["SequenceRunner"]:
        with self._lock:
            return iter(list(self._runners))


class SequenceRunner:
    """`tokens` is exactly what the cache holds, with negative ids for the rows of media.

    No method here clears a cancel flag. The runners of a model may take turns at any call.
    """

    def __init__(self, program: Program, chunk: int | None = None) -> None:
        """With no `chunk`, each is sized from the speed of the last."""
        self.program = program
        self.tokens: list[int] = []
        fixed = program.depends_on_chunks
        usual = _FIXED_CHUNK if fixed else _LARGEST_CHUNK
        self.chunk = min(chunk or usual, program.contract.chunk)
        """The most tokens in one call."""
        self.saved: SavedCaches | None = None
        self.group: RunnerGroup | None = None
        """The runners whose caches `reuse` may copy from."""
        self.owner = "user"
        """No cache is copied between owners: the count of reused tokens would reveal its text."""
        self._before_call: Callable[[], None] | None = None
        self._lock = RLock()
        """Held while the cache changes, and while another runner copies it."""
        self._paced_chunk = None if chunk or fixed else _FIRST_CHUNK
        self._grid = self.chunk if fixed else 1
        self._exact = 0
        """Up to here, the cache is what one prefill of a longer prompt would leave. Only with a
        grid can that be short of `tokens`: by a last, partial chunk, and by what was decoded."""
        self._as_stock = False
        self._snapshots = Snapshots(spacing=max(self.chunk, _SMALLEST_CHUNK))
        self._logits: Logits | None = None
        self._ahead = ReadAhead(program, self.chunk)

    @property
    def takes_drafts(self) -> bool:
        """Whether a call can check guesses, and a wrong one be taken back exactly and cheaply."""
        return self.program.most_rows > 1 and self.chunk > 1 and not self._as_stock

    @property
    def logits(self) -> Logits:
        """The logits after `tokens`. They are gone after sampling or rewinding."""
        if self._logits is None:
            raise RushlightError("There are no logits until a prompt has been read.")
        return self._logits

    @property
    def before_call(self) -> Callable[[], None] | None:
        """Called before each use of the shared model. It may block or raise."""
        return self._before_call

    @before_call.setter
    def before_call(self, hook: Callable[[], None] | None) -> None:
        self._before_call = hook
        if self.program.media:
            self.program.media.before_call = hook

    @property
    def memory(self) -> int:
        """The bytes that the cache, the snapshots and the rows of media hold now."""
        media = self.program.media
        return self.program.memory + self._snapshots.memory + (media.memory if media else 0)

    def reuse(self, prompt: Sequence[int]) -> int:
        """Keeps what the cache shares with `prompt`, and returns how many tokens that is.

        A longer prefix comes from another runner or from disk, if either has one. The prompt's
        last token is always left to prefill, since its logits are needed.
        """
        wanted = prompt[:-1]
        others = [other for other in self.group or () if self._can_copy(other)]
        if others:
            self.wait_for_model()  # Then none of them is in a call.
        with self._lock:
            shared = _common_prefix(self.tokens, wanted)
            if len(self.tokens) - shared >= _WORTH_SAVING:
                self.save_cache()
            self.rewind(shared)
            self._copy_prefix(others, wanted)
            if len(wanted) - len(self.tokens) >= _WORTH_SAVING:
                self._restore_cache(wanted)
            return len(self.tokens)

    def keep_as_stock(self, as_stock: bool) -> None:
        """Whether the cache is as ExecuTorch's own runner keeps it: float32, and never on disk."""
        with self._lock:
            if as_stock != self._as_stock:
                self.save_cache()
                self._as_stock = as_stock
                self.program.allow_half_cache(not as_stock)
                self.reset()

    def save_cache(self) -> None:
        """Saves the cache to disk, up to its first picture or clip, whose ids do not last."""
        with self._lock:
            tokens = list(takewhile(lambda token: token >= 0, self.tokens[: self._exact]))
            if self.saved is None or not self._can_save or len(tokens) < _WORTH_SAVING:
                return
            self._take_snapshot()
            positions = [at for at in self._snapshots if at <= len(tokens)]
            states = (part for at in positions for part in self._snapshots[at])
            self.saved.save(tokens, positions, [*self.program.cache_memory(len(tokens)), *states])

    def rewind(self, position: int) -> None:
        """Goes back to `position`, or further where only that is exact."""
        with self._lock:
            self._logits = None
            self._ahead.drop_guesses()
            if (position := self._exact_rewind(position)) == len(self.tokens):
                return
            if position <= 0:
                self.reset()
                return
            self._snapshots.drop_after(position)
            if self.program.rewind == "snapshot":
                self.program.restore(self._snapshots[position])
            self._ahead.clear()
            del self.tokens[position:]
            self._exact = position

    def move_position(self, position: int) -> None:
        """Goes back inexactly: any state but a positional cache keeps what the tokens left."""
        with self._lock:
            self._ahead.drop_guesses()
            del self.tokens[position:]
            self._exact = len(self.tokens)
            self._snapshots.clear()

    def wait_for_model(self) -> None:
        if self._before_call:
            self._before_call()

    def force(self, token: int) -> None:
        """One decode step whose token is given."""
        self.wait_for_model()
        self._forward([token])

    def reset(self) -> None:
        with self._lock:
            self.program.reset()
            self.tokens.clear()
            self._exact = 0
            self._snapshots.clear()
            self._ahead.clear()
            self._logits = None

    def close(self) -> None:
        """Frees the runner's memory, without saving its cache."""
        self.reset()
        if self.program.media:
            self.program.media.release()

    def prefill(self, tokens: Sequence[int], cancel: Event) -> Iterator[int]:
        """Appends `tokens` to the cache, yielding how many are done. Ends early if cancelled."""
        pause = len(tokens) - _HEADER_TOKENS if self.program.rewind == "snapshot" else 0
        done = 0
        while done < len(tokens) and not cancel.is_set():
            self.wait_for_model()
            size = min(self._paced_chunk or self.chunk, self.chunk) - len(self.tokens) % self._grid
            end = min(done + size, pause if done < pause and self._grid == 1 else len(tokens))
            if done == 0 or done <= pause < end:
                self._take_snapshot(landmark=True)
            elif self._since_snapshot >= _SMALLEST_CHUNK:
                self._take_snapshot()
            began = perf_counter()
            try:
                self._forward(tokens[done:end], cancel if self._stoppable else None)
            except CallStopped:
                return
            if self._paced_chunk and end - done >= _SMALLEST_CHUNK:
                seconds = _CHUNK_S if self._stoppable else _UNSTOPPABLE_CHUNK_S
                self._paced_chunk = _chunk_for((end - done) / (perf_counter() - began) * seconds)
            done = end
            yield done

    def generate(
        self,
        sampler: DecodeSampler,
        end_ids: Container[int],
        cancel: Event,
        max_tokens: int | None,
        drafter: Drafter | None = None,
    ) -> Iterator[int | Ending]:
        """Yields each token of the reply, and last why it ended. An end token is never yielded.

        A drafter changes only how many calls that takes. Every token is sampled in its turn, and a
        guess joins `tokens` only once it has been sampled, so the caller may leave at any step.
        """
        room = self.program.contract.context - len(self.tokens)
        token = None
        for later in reversed(range(room if max_tokens is None else min(room, max_tokens))):
            if token is not None and not cancel.is_set() and not self._take_checked(token):
                self._decode(token, drafter, later, end_ids)
            if cancel.is_set():
                yield "cancelled"
                return
            token = self._sample(sampler)
            if drafter:
                drafter.sampled(token)
            if token in end_ids:
                self._ahead.drop_guesses()
                yield "stop"
                return
            yield token
        yield "length"

    @property
    def _stoppable(self) -> bool:
        """Whether a call may end midway: what it wrote then lies past the position."""
        return self.program.rewind == "position" and self._grid == 1

    @property
    def _can_save(self) -> bool:
        return not self._as_stock and self.program.rewind != "replay"

    @property
    def _since_snapshot(self) -> int:
        return len(self.tokens) - self._snapshots.latest(len(self.tokens))

    def _take_program(self, program: Program) -> None:
        """In place of the present one, for the same file. Its cache holds none of `tokens` yet."""
        program.allow_half_cache(not self._as_stock)
        program.reset()
        self.program, self._exact = program, 0
        self.before_call = self._before_call
        self._snapshots.clear()
        self._ahead = ReadAhead(program, self.chunk)
        self._grid = self.chunk if program.depends_on_chunks else 1
        self._paced_chunk = _FIRST_CHUNK if self._paced_chunk and self._grid == 1 else None

    def _exact_rewind(self, position: int) -> int:
        """The highest position, up to `position`, that the cache can go back to exactly."""
        position = min(position, self._exact)
        if position == len(self.tokens):
            return position
        if self.program.rewind == "position":
            return position - position % self._grid
        return self._snapshots.latest(position)

    def _can_copy(self, other: "SequenceRunner") -> bool:
        if other is self or other.owner != self.owner or not other.tokens:
            return False
        if (other._as_stock, other._grid) != (self._as_stock, self._grid):
            return False
        # Match phone leaves carried state behind that does not follow from the tokens.
        return not self._as_stock or self.program.rewind == "position"

    def _copy_prefix(self, others: Sequence["SequenceRunner"], wanted: Sequence[int]) -> None:
        """Copies the cache that covers most of `wanted`, if that is clearly more than now."""

        def covered(other: SequenceRunner) -> int:
            return other._exact_rewind(_common_prefix(other.tokens, wanted))

        for other in sorted(others, key=covered, reverse=True):
            # One that is busy is being saved or dropped.
            if not other._lock.acquire(blocking=False):
                continue
            try:
                position = covered(other) if self._can_copy(other) else 0
                least_gain = _WORTH_COPYING + position // _COPIED_PER_PREFILLED
                if position - len(self.tokens) >= least_gain:
                    self.reset()
                    self.program.copy_from(other.program, position)
                    self.tokens += other.tokens
                    self._exact, self._ahead.resume = other._exact, other._ahead.resume
                    self._snapshots.copy_from(other._snapshots)
                    self.rewind(position)
                    return
            finally:
                other._lock.release()

    def _restore_cache(self, wanted: Sequence[int]) -> None:
        """Restores the saved cache that covers most of `wanted`, if that is much more than now."""

        def covered(saved: SavedCache) -> int:
            shared = _common_prefix(saved.tokens, wanted)
            if self.program.rewind == "position":
                return shared - shared % self._grid
            return max((at for at in saved.snapshots if at <= shared), default=0)

        best = max(self.saved or () if self._can_save else (), key=covered, default=None)
        if not best or covered(best) - len(self.tokens) < _WORTH_SAVING // 2:
            return
        self.reset()
        if len(best.tokens) > self.program.contract.context:
            return
        most = self._snapshots.most(self.program.contract.context, self.program.save())
        snapshots = {at: self.program.save() for at in best.snapshots[:most]}
        states = (part for snapshot in snapshots.values() for part in snapshot)
        if not best.read_into([*self.program.cache_memory(len(best.tokens)), *states]):
            self.reset()
            return
        position = covered(best)
        self.tokens += best.tokens[:position]
        self._exact = position
        for at, snapshot in snapshots.items():
            if at <= position:
                self._snapshots.add(at, snapshot)
        if snapshots:
            self.program.restore(snapshots[position])

    def _sample(self, sampler: DecodeSampler) -> int:
        logits, self._logits = self.logits, None
        try:
            return sampler.sample(logits)
        except RuntimeError as error:
            raise RushlightError(f"Cannot choose a token: {error}.") from error

    def _take_checked(self, token: int) -> bool:
        """Moves over `token` without a call, if the last one has read it as a guess."""
        with self._lock:
            self._logits = self._ahead.take(token)
            if self._logits is not None:
                self._append([token])
            return self._logits is not None

    def _decode(
        self, token: int, drafter: Drafter | None, most: int, end_ids: Container[int]
    ) -> None:
        """One call, which also checks up to `most` guesses at what follows `token`."""
        self.wait_for_model()
        if not drafter or not self.takes_drafts:
            self._forward([token])
            return
        program, replayed = self.program, self._ahead.to_replay(len(self.tokens))
        most = min(most, min(program.most_rows, self.chunk) - replayed - 1)
        proposed = drafter.propose(most, replayed if program.rewind == "snapshot" else None)
        guesses = list(takewhile(lambda t: t < program.id_limit and t not in end_ids, proposed))
        began = perf_counter()
        self._forward([token], guesses=guesses)
        drafter.called(replayed + 1 + len(guesses), len(guesses), perf_counter() - began)

    def _forward(
        self, tokens: Sequence[int], cancel: Event | None = None, guesses: Sequence[int] = ()
    ) -> None:
        with self._lock:
            if self._grid > 1 or self._since_snapshot >= self._snapshots.spacing:
                self._take_snapshot()
            self._logits, self.program.cancel = None, cancel
            try:
                self._logits = self._ahead.call(self.tokens, tokens, guesses)
            except CallStopped:
                raise
            except BaseException:
                # The call may have changed some layers' state and not others'.
                self.reset()
                raise
            finally:
                self.program.cancel = None
            self._append(tokens)

    def _append(self, tokens: Sequence[int]) -> None:
        start = len(self.tokens)
        self.tokens.extend(tokens)
        if start == self._exact and len(self.tokens) % self._grid == 0:
            self._exact = len(self.tokens)

    def _take_snapshot(self, *, landmark: bool = False) -> None:
        """If the model needs them, and this is a position that a rewind may return to."""
        with self._lock:
            position = len(self.tokens)
            if self._ahead.resume:
                self._snapshots.add(*self._ahead.resume, landmark=landmark)
            elif self.program.rewind == "snapshot" and 0 < position == self._exact:
                taken = self._snapshots.latest(position) == position
                snapshot = self._snapshots[position] if taken else self.program.save()
                self._snapshots.add(position, snapshot, landmark=landmark)


def _common_prefix(one: Sequence[int], other: Sequence[int]) -> int:
    """The length of their common prefix."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _chunk_for(fitting: float) -> int:
    return max(int(fitting) // _CHUNK_UNIT * _CHUNK_UNIT, _SMALLEST_CHUNK)
