"""The `Program` that runs on MLX."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from pathlib import Path
from threading import Event
from typing import Self

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from rushlight.engine import _native
from rushlight.engine.method import Snapshot
from rushlight.engine.multimodal.encoders import Encoders
from rushlight.engine.multimodal.input_embedding import InputEmbedding
from rushlight.engine.multimodal.media_rows import MediaRows
from rushlight.engine.pte.contract import HEAD, Contract, read_contract
from rushlight.engine.pte.head_split import split_head
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import TensorSpec
from rushlight.engine.runtime.draft_support import why_no_drafts
from rushlight.engine.runtime.gpu.executable import Executable
from rushlight.engine.runtime.gpu.method import load_on_gpu
from rushlight.engine.runtime.gpu.patterns import Patterns
from rushlight.engine.runtime.gpu.reading import MethodTerms, read_method
from rushlight.engine.runtime.gpu.state import DeviceState
from rushlight.engine.runtime.gpu.stream import device, on_device, start_on_device
from rushlight.engine.runtime.gpu.terms import Term, TermGraph
from rushlight.engine.runtime.head import Head
from rushlight.engine.runtime.program import MOST_ROWS, Logits, call_inputs, cheapest_rewind
from rushlight.engine.runtime.weights import id_limit

_BETWEEN_REPORTS_S = 0.05


def load_gpu_program(
    path: Path, on_progress: Callable[[float], None] | None = None
) -> "GpuProgram":
    """Raises `Untranslatable` before it reads a weight. `on_progress` is called on this thread."""
    return GpuProgram(GpuWeights(ProgramFile(path), on_progress or (lambda _share: None)))


def translate_decoder(file: ProgramFile, contract: Contract) -> tuple[MethodTerms, Term, bool]:
    """With the logits of a call's last rows, and whether the head could be parted from the rest."""
    graph, split = TermGraph(Patterns(file)), split_head(file, contract)
    decoder = read_method(split.decoder if split else file, contract.decoder, graph)
    output = decoder.outputs[0]
    last = graph.add("last_rows", output, graph.add("rows", 0), shape=output.shape)
    if not split:
        return decoder, last, False
    taken = split.head.methods[HEAD].inputs[0]
    assert isinstance(taken, TensorSpec)
    sizes = *taken.shape[:-2], -1, taken.shape[-1]
    hidden = graph.add("reshape", last, sizes, shape=taken.shape)
    return decoder, read_method(split.head, HEAD, graph, [hidden]).outputs[0], True


class GpuWeights:
    """The part of a translated file that all its sequences share."""

    def __init__(self, file: ProgramFile, on_progress: Callable[[float], None]) -> None:
        opened = [part.open() for part in file.parts]  # Each read would otherwise open it again.
        self.contract = contract = read_contract(file)
        decoder, logits, has_head = translate_decoder(file, contract)
        self.state, self.layout, shares = decoder.state, decoder.layout, [0.0]
        results = [logits, *decoder.carried]
        loading = start_on_device(lambda: Executable(file, results, shares.append))
        while not wait([loading], _BETWEEN_REPORTS_S).done:
            on_progress(shares[-1])
        self.decoder = loading.result()
        takes_embeddings = contract.kind != "text"
        self.embedding = InputEmbedding(file, load_on_gpu) if takes_embeddings else None
        self.encoders = Encoders(file, contract, load_on_gpu) if takes_embeddings else None
        self.why_no_drafts = why_no_drafts(file, contract, self.state, has_head=has_head)
        self.id_limit = id_limit(file, contract)
        self.memory = max(self.decoder.memory, file.total_size)
        version = getattr(mx, "__version__", "")  # Its type stubs lack this.
        origin = (each for part in opened for each in (part.path.resolve(), *part.version))
        self.identity = repr((*origin, "MLX", version, str(device()), _native.BUILD))


class GpuProgram:
    """Only the last bits of its logits depend on the chunks, so the runner may cut anywhere."""

    def __init__(self, weights: GpuWeights) -> None:
        self._weights = weights
        self.contract = contract = weights.contract
        self.identity, self.weights_memory = weights.identity, weights.memory
        self.media = MediaRows(weights.encoders, contract.context) if weights.encoders else None
        self.head: Head | None = None
        self.cancel: Event | None = None
        """A call is one evaluation, which cannot be stopped."""
        self.rewind, self.depends_on_chunks = cheapest_rewind(weights.state), False
        self.most_rows = 1 if weights.why_no_drafts else min(contract.chunk, MOST_ROWS)
        self.id_limit, self.is_quantized = weights.id_limit, weights.decoder.is_quantized
        self.allow_half_cache(True)
        self.reset()

    @property
    def memory(self) -> int:
        return self._state.memory

    def new_sequence(self) -> Self:
        return type(self)(self._weights)

    def copy_from(self, other: Self, positions: int) -> None:
        on_device(lambda: self._state.copy_from(other._state, positions))

    def forward(self, tokens: Sequence[int], position: int) -> Logits:
        return self.forward_rows(tokens, position, 1).reshape(-1)

    def forward_rows(self, tokens: Sequence[int], position: int, rows: int) -> Logits:
        weights, state = self._weights, self._state
        inputs = call_inputs(self, weights.embedding, tokens, position)
        (logits,) = on_device(lambda: state.call(weights.decoder, inputs, rows))
        return logits.reshape(rows, self.contract.vocabulary)

    def reset(self) -> None:
        self._state = DeviceState(self._weights.layout, half_caches=self._half_cache)

    def allow_half_cache(self, allowed: bool) -> None:
        self._half_cache = allowed and self.is_quantized

    def cache_memory(self, positions: int) -> list[NDArray[np.uint8]]:
        return on_device(lambda: self._state.cache_memory(positions))

    def save(self) -> Snapshot:
        return on_device(self._state.save)

    def restore(self, snapshot: Snapshot) -> None:
        on_device(lambda: self._state.restore(snapshot))
