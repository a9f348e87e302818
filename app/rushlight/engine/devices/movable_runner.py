"""A runner that can change devices between any two calls, and keep its tokens."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from threading import Event

from rushlight.engine.devices.choice import Device
from rushlight.engine.devices.loading import gpu_fault, require_finite
from rushlight.engine.devices.placement import DeviceWeights, Placement
from rushlight.engine.method import CallStopped
from rushlight.engine.runtime.gpu.failures import GpuFailure
from rushlight.engine.runtime.runner import DecodeSampler, Drafter, Ending, SequenceRunner


class MovableRunner(SequenceRunner):
    """After a move the new cache is empty, and the next call first reads `tokens` into it.

    So when the GPU fails under `auto`, the loops above go on as if one call had been slow.
    """

    def __init__(self, placement: Placement) -> None:
        self.placement, self._weights = placement, placement.usual
        super().__init__(self._weights.program.new_sequence())
        self.saved = self._weights.saved
        self._unread = False
        """Whether the cache has yet to read `tokens`."""
        self._foreign_media = False
        """Whether the ids of its pictures and clips are those of the device that it left."""
        self._guarding = False
        self._stop = Event()
        """That of the loop which is running."""

    @property
    def device(self) -> Device:
        return self._weights.device

    @property
    def takes_drafts(self) -> bool:
        return super().takes_drafts and self.program.most_rows <= self.placement.most_rows

    def place(self, *, exact: bool) -> None:
        """Goes to the model's usual device, or with `exact` to where results repeat bit for bit."""
        weights = self.placement.weights(exact=exact)
        if weights is not self._weights:
            self.save_cache()
            self._move_to(weights)
        self._drop_foreign_media()

    def encode(self, work: Callable[[], object]) -> None:
        """Runs `work` on the encoders, and again if the device has changed meanwhile."""
        weights = self._weights
        if not self._survives(work) or self._weights is not weights:
            self._drop_foreign_media()
            work()

    def _survives(self, step: Callable[[], object]) -> bool:
        """Runs `step`. False says that the GPU failed in it, and that the CPU has taken over."""
        if self.device == "cpu" or self._guarding:
            step()
            return True
        held, self._guarding = list(self.tokens), True
        try:
            step()
            return True
        except Exception as error:
            if not (reason := gpu_fault(error)):
                raise
        finally:
            self._guarding = False
        self._exact = 0  # Nothing in the cache may be reused or saved.
        if self.placement.choice == "gpu":
            self._move_to(self._weights)
            raise GpuFailure(reason)
        self.tokens[:], self._unread = held, bool(held)
        self.placement.give_up_gpu(reason)
        # The others go too, or they would keep the GPU's weights in memory.
        for runner in self.group or [self]:
            if isinstance(runner, MovableRunner) and runner.device == "gpu":
                runner._move_to(self.placement.usual)
        return False

    def reuse(self, prompt: Sequence[int]) -> int:
        if not self._survives(partial(super().reuse, prompt)):
            super().reuse(prompt)
        return len(self.tokens)

    def save_cache(self) -> None:
        """A cache that cannot be read is not saved. It is no reason to load the CPU's weights."""
        guarding, self._guarding = self._guarding, True
        try:
            super().save_cache()
        except Exception as error:
            if self.device == "cpu" or not gpu_fault(error):
                raise
        finally:
            self._guarding = guarding

    def rewind(self, position: int) -> None:
        if not self._survives(partial(super().rewind, position)):
            super().rewind(position)

    def reset(self) -> None:
        with self._lock:
            super().reset()
            self._unread = False

    def prefill(self, tokens: Sequence[int], cancel: Event) -> Iterator[int]:
        self._stop = cancel
        return super().prefill(tokens, cancel)

    def force(self, token: int) -> None:
        self._stop = Event()
        super().force(token)

    def generate(
        self,
        sampler: DecodeSampler,
        end_ids: Container[int],
        cancel: Event,
        max_tokens: int | None,
        drafter: Drafter | None = None,
    ) -> Iterator[int | Ending]:
        self._stop = cancel
        try:
            yield from super().generate(sampler, end_ids, cancel, max_tokens, drafter)
        except CallStopped:
            yield "cancelled"

    def _forward(
        self, tokens: Sequence[int], cancel: Event | None = None, guesses: Sequence[int] = ()
    ) -> None:
        self._catch_up()
        guesses = guesses[: self.program.most_rows - 1]
        if not self._survives(partial(super()._forward, tokens, cancel, guesses)):
            self._forward(tokens, cancel)

    def _sample(self, sampler: DecodeSampler) -> int:
        if self.device == "gpu":
            self._survives(lambda: require_finite(self.logits))
        if self._logits is not None:
            self._catch_up()
        return super()._sample(sampler)

    def _take_snapshot(self, *, landmark: bool = False) -> None:
        if self.program.rewind == "snapshot":
            self._survives(partial(super()._take_snapshot, landmark=landmark))

    def _can_copy(self, other: SequenceRunner) -> bool:
        if not isinstance(other, MovableRunner) or other._weights is not self._weights:
            return False
        return not (self._foreign_media or other._foreign_media) and super()._can_copy(other)

    def _drop_foreign_media(self) -> None:
        if self._foreign_media:
            self._move_to(self._weights, keep_media=False)
            if any(token < 0 for token in self.tokens):
                self.reset()

    def _catch_up(self) -> None:
        if not self._unread:
            return
        held = list(self.tokens)
        self.reset()
        try:
            list(super().prefill(held, self._stop))
        finally:
            if cut_short := len(self.tokens) < len(held):
                self.reset()
                self.tokens[:], self._unread = held, True
        if cut_short:
            raise CallStopped

    def _move_to(self, weights: DeviceWeights, *, keep_media: bool = True) -> None:
        with self._lock:
            program = weights.program.new_sequence()
            # The prompt that is under way names its pictures by the ids that it was given.
            held = self.program.media
            if keep_media and held and held.memory:
                self._foreign_media |= weights is not self._weights
                program.media = held
            else:
                self._foreign_media = False
            self._weights, self.saved = weights, self.saved and weights.saved
            self._take_program(program)
            self._unread = bool(self.tokens)
