"""What a `.pte` file is made of. Nothing is loaded or run, so this takes a moment at any size."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from rushlight.engine.pte.program_file import ProgramFile, ProgramMethod
from rushlight.engine.pte.records import TensorSpec, Value
from rushlight.engine.pte.state import find_state
from rushlight.engine.pte.summary import read_summary
from rushlight.engine.runtime.gpu.support import why_untranslatable


@dataclass(frozen=True)
class MethodFacts:
    name: str
    inputs: tuple[str, ...]
    """Such as `int64 up to [1, 2047]`."""
    outputs: tuple[str, ...]
    operators: dict[str, int]
    """How often each is called outside the backends, most often first."""
    backends: dict[str, int]
    """How many parts of the graph each runs."""
    planned_bytes: int
    why_cpu: str | None
    """Why it cannot run on a GPU. Empty if it can, and None if that was not asked."""


@dataclass(frozen=True)
class Memory:
    """Bytes as the file plans them, with the context full.

    A cache takes memory only as far as it is used, and half of that where it is kept in 16 bits.
    """

    file: int
    cache: int
    carried: int
    """State that a change of position does not rewind: convolutions, or a ring."""
    activations: int


@dataclass(frozen=True)
class Anatomy:
    kind: str
    modalities: tuple[str, ...]
    context: int
    chunk: int
    vocabulary: int
    metadata: dict[str, str]
    """What each method without inputs returns."""
    methods: tuple[MethodFacts, ...]
    memory: Memory


def describe_model(program: Path, *, for_gpu: bool = False) -> Anatomy:
    """`for_gpu` also reads every graph, which for a large model takes a second."""
    file = ProgramFile(program)
    summary = read_summary(file)
    methods = [method for method in file.methods.values() if method.input_indices]
    metadata = {
        name: ", ".join(map(_described, file.constants(name) or ()))
        for name, method in sorted(file.methods.items())
        if not method.input_indices
    }
    cache = carried = 0
    if summary.decoder:
        state = find_state(file, file.methods[summary.decoder])
        cache = sum(cache.placement.size for cache in state.caches)
        cache += sum(cache.placement.size for cache in state.planned_caches)
        carried = sum(place.size for place in state.carried)
    planned = sum(sum(method.arena_sizes) for method in methods)
    return Anatomy(
        kind=summary.runner,
        modalities=summary.modalities,
        context=summary.context,
        chunk=summary.chunk,
        vocabulary=summary.vocabulary,
        metadata=metadata,
        methods=tuple(
            _facts(m, why_untranslatable(file, m.name) if for_gpu else None) for m in methods
        ),
        memory=Memory(file.total_size, cache, carried, planned - cache - carried),
    )


def _facts(method: ProgramMethod, why_cpu: str | None) -> MethodFacts:
    def calls(kind: str) -> dict[str, int]:
        return dict(Counter(s.name for s in method.instructions if s.kind == kind).most_common())

    return MethodFacts(
        name=method.name,
        inputs=tuple(map(_described, method.inputs)),
        outputs=tuple(map(_described, method.outputs)),
        operators=calls("kernel"),
        backends=calls("delegate"),
        planned_bytes=sum(method.arena_sizes),
        why_cpu=why_cpu,
    )


def _described(value: Value) -> str:
    if not isinstance(value, TensorSpec):
        return str(value)
    return f"{value.dtype} {'up to ' if value.dynamic else ''}{list(value.shape)}"
