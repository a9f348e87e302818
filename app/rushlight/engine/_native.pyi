from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.pte.data_files import DataEntry
from rushlight.engine.pte.delegates import DelegatePlan
from rushlight.engine.sampling import SamplingOptions

BUILD: str
"""A hash of the native sources and of ExecuTorch's libraries."""

def operators() -> set[str]: ...
def backends() -> set[str]: ...
def vector_paths() -> list[str]:
    """The kernels that this CPU can run, fastest first."""

def file_stamp(descriptor: int) -> list[int]:
    """Changes with the file's contents or metadata. Unlike `os.fstat`, it keeps the GIL."""

def rotate(
    rows: NDArray[np.float32], factors: NDArray[np.float32], block: int
) -> NDArray[np.float32]:
    """Multiplies each column by its factor, and Hadamard-transforms each block of a row."""

def round_int4(
    rows: NDArray[np.float32], directions: NDArray[np.float32], gains: NDArray[np.float32]
) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """The packed values and their scales: see `kernels/rounding.h`."""

class Progress:
    """Follows a load from another thread, so that packing never waits for the GIL."""

    @property
    def share(self) -> float:
        """Of the weights that have been packed."""

class CacheSet:
    """The keys and values of one sequence."""

    def clear(self, half: bool) -> None:
        """Empties the caches and frees their pages. From then on they hold int16 if `half`."""

    def memory(self, positions: int) -> list[NDArray[np.uint8]]:
        """Writable views of the first `positions` of every head of every cache."""

    def bytes(self, positions: int) -> int: ...
    def copy_from(self, other: CacheSet, positions: int) -> None: ...

class NativeMethod:
    def __init__(
        self,
        files: Sequence[tuple[int, int]],
        pinned: Sequence[tuple[int, bytes]],
        external: Sequence[DataEntry],
        name: str,
        caches: Sequence[tuple[int, int, int, bool, int, int, int]],
        window: int,
        plans: Sequence[DelegatePlan],
        half: bool,
        threads: int,
        sibling: NativeMethod | None,
        progress: Progress | None = None,
    ) -> None:
        """`files` holds the descriptor and size of the `.pte`, and then of each `.ptd`. Offsets
        count through them all. `pinned` holds offsets, and the bytes that must stay there.

        Each cache is: arena, offset, size, holds keys, capacity, heads, head size.
        """

    def new_caches(self) -> CacheSet: ...
    def run(
        self,
        inputs: Sequence[NDArray[Any]],
        caches: CacheSet,
        should_stop: Callable[[], bool] | None = None,
    ) -> list[NDArray[Any]] | None:
        """The results are views, valid until the next call. bfloat16 travels as uint16.

        A long call asks `should_stop` now and then, and has no results if it stops.
        """

    def clear_memory(self) -> None: ...
    def memory(self, arena: int, offset: int, size: int) -> NDArray[np.uint8]:
        """A writable view of planned memory."""

    @property
    def faulted(self) -> bool:
        """Whether some page of the file could not be read, and was taken as zeros."""

    @property
    def vector_path(self) -> str: ...

class Sampler:
    def __init__(
        self,
        options: SamplingOptions,
        seed: int,
        dry_breakers: Sequence[Sequence[int]],
        vocabulary: int,
        capacity: int,
    ) -> None: ...
    def accept(self, tokens: Sequence[int]) -> None: ...
    def sample(self, logits: NDArray[np.float32], allowed: NDArray[np.uint32] | None = None) -> int:
        """Overwrites `logits`, and adds its choice to the history.

        Token t may be chosen if bit t % 32 of `allowed[t // 32]` is set.
        """

    def candidates(self) -> list[tuple[int, float]]:
        """The tokens and logits that the last token was drawn from."""
