"""One sequence of a loaded model, as the runner sees it: tokens and a position in, logits out."""

from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rushlight.engine import _native
from rushlight.engine.method import Snapshot
from rushlight.engine.multimodal.input_embedding import InputEmbedding
from rushlight.engine.multimodal.media_rows import MediaRows
from rushlight.engine.pte.contract import Contract, read_contract
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.state import MethodState
from rushlight.engine.runtime import snapshots
from rushlight.engine.runtime.head import Head
from rushlight.engine.runtime.sequence_state import SequenceState
from rushlight.engine.runtime.weights import Weights
from rushlight.errors import RushlightError

Logits = NDArray[np.float32]
Rewind = Literal["position", "snapshot", "replay"]

# Beyond this, a call costs about as much for each token as prefill does.
MOST_ROWS = 16


class Program(Protocol):
    contract: Contract
    rewind: Rewind
    """The cheapest way to rewind that is known to be exact."""
    depends_on_chunks: bool
    """Whether the logits depend on where the tokens were cut into calls."""
    is_quantized: bool
    media: MediaRows | None
    """Gives the negative ids that stand for pictures and sound among the tokens."""
    head: Head | None
    """Gives the logits after any token of the last call, if the file allows that."""
    most_rows: int
    """The most tokens that `forward_rows` takes. With one, the model cannot check drafts."""
    id_limit: int
    """A call takes the ids below this."""
    weights_memory: int
    """In bytes, shared with the model's other sequences."""
    cancel: Event | None
    """Once this is set, a long call may end early, with `CallStopped`."""

    @property
    def memory(self) -> int:
        """The bytes that this sequence's cache holds."""

    def new_sequence(self) -> Self:
        """A program with the same weights and an empty cache of its own."""

    def copy_from(self, other: Self, positions: int) -> None:
        """Takes the state of another sequence, enough of it to rewind to `positions`."""

    def forward(self, tokens: Sequence[int], position: int) -> Logits:
        """The logits after the last token. The caller may overwrite them; the next call does."""

    def forward_rows(self, tokens: Sequence[int], position: int, rows: int) -> Logits:
        """The logits after each of the last `rows` tokens, in an array of the caller's own."""

    def reset(self) -> None: ...

    def allow_half_cache(self, allowed: bool) -> None:
        """Whether a quantized model keeps keys and values in int16, from the next reset on."""

    def cache_memory(self, positions: int) -> list[NDArray[np.uint8]]:
        """Writable views of the keys and values of the first `positions`."""

    def save(self) -> Snapshot: ...

    def restore(self, snapshot: Snapshot) -> None: ...


def load_program(path: Path, progress: _native.Progress | None = None) -> "LoadedProgram":
    file = ProgramFile(path)
    return LoadedProgram(Weights(file, read_contract(file), progress))


class LoadedProgram:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.contract = contract = weights.contract
        self.head, self.identity = weights.head, weights.identity
        self.weights_memory, self.is_quantized = weights.memory, weights.is_quantized
        self.media = MediaRows(weights.encoders, contract.context) if weights.encoders else None
        self.cancel: Event | None = None
        self._state = SequenceState(weights.decoder)
        self._logits = np.empty(contract.vocabulary, np.float32)
        state = weights.decoder.method.state
        self.rewind = cheapest_rewind(state)
        self.depends_on_chunks = state.rounds_cache
        self.most_rows = 1 if weights.why_no_drafts else min(contract.chunk, MOST_ROWS)
        self.id_limit = weights.id_limit
        self.allow_half_cache(True)
        self.reset()

    @property
    def memory(self) -> int:
        return self._state.memory

    def new_sequence(self) -> Self:
        return type(self)(self._weights)

    def copy_from(self, other: Self, positions: int) -> None:
        self._state.copy_from(other._state, positions)

    def forward(self, tokens: Sequence[int], position: int) -> Logits:
        with self._weights.decoder.lock:
            _widen(self._last_logits(tokens, position, 1)[0], self._logits)
        return self._logits

    def forward_rows(self, tokens: Sequence[int], position: int, rows: int) -> Logits:
        logits = np.empty((rows, self.contract.vocabulary), np.float32)
        with self._weights.decoder.lock:
            _widen(self._last_logits(tokens, position, rows), logits)
        return logits

    def _last_logits(self, tokens: Sequence[int], position: int, rows: int) -> NDArray[Any]:
        """A view of the method's own memory. Needs the decoder's lock."""
        decoder = self._weights.decoder
        inputs = call_inputs(self, self._weights.embedding, tokens, position)
        self._state.switch_in(position + len(tokens))
        output, *_ = decoder.method.run(inputs, self.cancel)
        last = output.reshape(-1, output.shape[-1])[-rows:]
        return self.head.run(last) if self.head else last

    def reset(self) -> None:
        self._state.reset(half_caches=self._half_cache)

    def allow_half_cache(self, allowed: bool) -> None:
        # A quantized model rounds its activations to int8 anyway, which is far coarser.
        self._half_cache = allowed and self._weights.is_quantized

    def cache_memory(self, positions: int) -> list[NDArray[np.uint8]]:
        return self._state.cache_memory(positions)

    def save(self) -> Snapshot:
        return self._state.save()

    def restore(self, snapshot: Snapshot) -> None:
        self._state.restore(snapshot)


def cheapest_rewind(state: MethodState) -> Rewind:
    if state.rewinds_by_position:
        return "position"
    return "snapshot" if snapshots.can_hold(state) else "replay"


def call_inputs(
    program: Program, embedding: InputEmbedding | None, tokens: Sequence[int], position: int
) -> list[NDArray[Any]]:
    """What the decoder takes for these tokens."""
    _check(program, tokens, position)
    ids = np.array([tokens], np.int64)
    count = len(tokens) if program.contract.position_per_token else 1
    taken = embedding.embed(ids, program.media) if embedding and program.media else [ids]
    return [*taken, np.arange(position, position + count, dtype=np.int64)]


def _check(program: Program, tokens: Sequence[int], position: int) -> None:
    """ExecuTorch aborts the whole process on some bad input, so none may reach it."""
    chunk, context = program.contract.chunk, program.contract.context
    if not 1 <= len(tokens) <= chunk:
        raise RushlightError(f"A call takes 1 to {chunk} tokens, not {len(tokens)}.")
    if not 0 <= position <= context - len(tokens):
        raise RushlightError(
            f"{len(tokens)} tokens at position {position} do not fit a context of {context}."
        )
    limit = program.id_limit
    for token in (min(tokens), max(tokens)):
        if token >= limit or (token < 0 and not program.media):
            raise RushlightError(f"The model has no token {token}: it has {limit}.")


def _widen(row: NDArray[Any], into: Logits) -> None:
    if row.dtype == np.uint16:  # bfloat16: the upper half of a float32.
        np.left_shift(row, 16, out=into.view(np.uint32), dtype=np.uint32)
    else:
        np.copyto(into, row)
